"""The console's end of the link."""

import time

import zmq

from redbutton_supervisor.link import protocol
from redbutton_supervisor.link.invitations import Invitation

_ASK_AGAIN_SECONDS = 0.25


class LinkClient:
    """Two sockets to one trainer. Nothing here blocks, except `receive` for its timeout."""

    def __init__(self, invitation: Invitation, console: str) -> None:
        self._context = zmq.Context()
        self._control = self._connect(invitation, invitation.port, console)
        self._frames = self._connect(invitation, invitation.frame_port, console)
        self._poller = zmq.Poller()
        self._poller.register(self._control, zmq.POLLIN)
        self._poller.register(self._frames, zmq.POLLIN)
        self._ask_at = 0.0

    def _connect(self, invitation: Invitation, port: int, console: str) -> zmq.Socket[bytes]:
        socket = self._context.socket(zmq.DEALER)
        socket.curve_serverkey = invitation.trainer_key.encode()
        socket.curve_secretkey = invitation.console_secret.encode()
        socket.curve_publickey = zmq.curve_public(invitation.console_secret.encode())
        socket.routing_id = console.encode()
        socket.maxmsgsize = protocol.MOST_BYTES_TO_CONSOLE
        socket.immediate = 1  # No backlog of old heartbeats for a trainer that comes back.
        socket.linger = 200
        socket.connect(f"tcp://{invitation.host}:{port}")
        return socket

    def send(self, message: protocol.ToTrainer) -> None:
        """Send if the link is up. Whatever must arrive is resent by the caller."""
        self._try(self._control, protocol.encode(message))

    @staticmethod
    def _try(socket: zmq.Socket[bytes], data: bytes) -> bool:
        try:
            socket.send(data, zmq.NOBLOCK)
        except zmq.Again:
            return False
        return True

    def ask_for_frame(self) -> None:
        """Ask for the next frame, unless a request is still open."""
        now = time.monotonic()
        if now >= self._ask_at and self._try(self._frames, b""):
            self._ask_at = now + _ASK_AGAIN_SECONDS

    def receive(self, timeout: float) -> list[protocol.ToConsole]:
        """Everything that has arrived, after waiting up to `timeout` seconds for anything."""
        messages = []
        while ready := self._poller.poll(round(timeout * 1000)):
            timeout = 0
            for socket, _ in ready:
                messages.append(protocol.decode(socket.recv(), protocol.TO_CONSOLE))
                if socket is self._frames:
                    self._ask_at = 0.0
        return messages

    def close(self) -> None:
        self._frames.close(linger=0)
        self._control.close()
        self._context.term()
