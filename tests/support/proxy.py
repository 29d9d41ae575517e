"""A loopback TCP proxy that delays and cuts a link, and can keep what passes through it."""

import asyncio
import contextlib
import math
import socket
import threading
import time

from msgspec.structs import replace


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


class Proxy:
    """`delay` is in seconds, and `rate` in bytes a second for all connections, each way."""

    def __init__(self, to_port, delay=0.0, record=False, rate=math.inf):
        self._rate, self._free_at = rate, {"up": 0.0, "down": 0.0}
        self.delay, self.down, self.traffic = delay, False, bytearray()
        self._to_port, self._record, self._writers = to_port, record, set()
        self._loop = asyncio.new_event_loop()
        self._server = self._loop.run_until_complete(
            asyncio.start_server(self._serve, "127.0.0.1", 0)
        )
        self.port = self._server.sockets[0].getsockname()[1]
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()

    def route(self, invitation):
        return replace(invitation, port=self.port)

    def cut(self):
        """Drop every connection, with whatever is under way on it."""
        self._loop.call_soon_threadsafe(self._abort)

    def _abort(self):
        for writer in list(self._writers):
            writer.transport.abort()

    async def _serve(self, reader, writer):
        writers = [writer]
        try:
            with contextlib.suppress(OSError, asyncio.CancelledError):
                if self.down:
                    return
                far_reader, far_writer = await asyncio.open_connection("127.0.0.1", self._to_port)
                writers.append(far_writer)
                self._writers.update(writers)
                await asyncio.gather(
                    self._pump(reader, far_writer, "up"), self._pump(far_reader, writer, "down")
                )
        finally:
            self._writers.difference_update(writers)
            for end in writers:
                end.transport.abort()

    async def _pump(self, reader, writer, way):
        due = 0.0
        while data := await reader.read(1 << 16):
            self.traffic += data if self._record else b""
            self._free_at[way] = max(self._free_at[way], time.monotonic()) + len(data) / self._rate
            due = max(due + 1e-6, self._free_at[way] + self.delay)  # Never out of order.
            self._loop.call_at(due, lambda data=data: writer.is_closing() or writer.write(data))
        await asyncio.sleep(due - time.monotonic() + 0.001)
        raise ConnectionError

    async def _shut(self):
        self._server.close()
        self._abort()
        others = asyncio.all_tasks() - {asyncio.current_task()}
        for task in others:
            task.cancel()
        await asyncio.gather(*others, return_exceptions=True)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        asyncio.run_coroutine_threadsafe(self._shut(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()
