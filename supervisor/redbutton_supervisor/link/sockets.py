"""The trainer's sockets, which admit only the holder of the invitation's key."""

import contextlib
import socket
from collections.abc import Iterator

import zmq
from zmq.utils import z85

from redbutton_supervisor.link import protocol
from redbutton_supervisor.link.invitations import Invitation

HOST = "127.0.0.1"
_MOST_MESSAGES_A_TURN = 100


class TrainerSockets:
    """Owned by one thread, except for `wake`."""

    def __init__(self, session: str, env_id: str) -> None:
        self._context = zmq.Context()
        trainer_public, trainer_secret = zmq.curve_keypair()
        console_public, console_secret = zmq.curve_keypair()
        self._allowed = z85.decode(console_public)
        # CURVE alone would admit anyone who knows the trainer's public key.
        self._doorman = self._context.socket(zmq.REP)
        self._doorman.bind("inproc://zeromq.zap.01")
        self._control, port = self._listen(trainer_secret)
        self._frames, frame_port = self._listen(trainer_secret)
        self._alarm, self._bell = socket.socketpair()
        self._bell.setblocking(False)
        self._poller = zmq.Poller()
        for source in (self._doorman, self._control, self._frames, self._alarm.fileno()):
            self._poller.register(source, zmq.POLLIN)
        self.invitation = Invitation(
            session,
            env_id,
            HOST,
            port,
            frame_port,
            trainer_public.decode(),
            console_secret.decode(),
        )

    def _listen(self, secret: bytes) -> tuple[zmq.Socket[bytes], int]:
        router = self._context.socket(zmq.ROUTER)
        router.curve_secretkey = secret
        router.curve_server = True
        router.zap_domain = b"redbutton"
        router.router_handover = 1  # A console that reconnects replaces its old connection.
        router.maxmsgsize = protocol.MOST_BYTES_TO_TRAINER
        router.bind(f"tcp://{HOST}:*")
        return router, int(router.getsockopt_string(zmq.LAST_ENDPOINT).rpartition(":")[2])

    def wake(self) -> None:
        """End `wait` from another thread."""
        with contextlib.suppress(OSError):
            self._bell.send(b"!")

    def wait(self, seconds: float) -> None:
        ready = dict(self._poller.poll(round(seconds * 1000)))
        if self._alarm.fileno() in ready:
            self._alarm.recv(4096)
        if self._doorman in ready:
            version, request, *_, mechanism, key = self._doorman.recv_multipart()
            code = b"200" if (mechanism, key) == (b"CURVE", self._allowed) else b"400"
            self._doorman.send_multipart([version, request, code, b"", b"", b""])

    @staticmethod
    def _drain(router: zmq.Socket[bytes]) -> Iterator[tuple[bytes, bytes]]:
        for _ in range(_MOST_MESSAGES_A_TURN):
            if not int(router.getsockopt(zmq.EVENTS)) & zmq.POLLIN:
                return
            console, data, *_rest = router.recv_multipart()
            yield console, data

    def messages(self) -> Iterator[tuple[bytes, protocol.ToTrainer]]:
        """Each waiting message with its console. Malformed ones are dropped."""
        for console, data in self._drain(self._control):
            try:
                message = protocol.decode(data, protocol.TO_TRAINER)
            except protocol.ProtocolError:
                continue
            yield console, message

    def frame_requests(self) -> set[bytes]:
        return {console for console, _ in self._drain(self._frames)}

    def send(self, console: bytes, message: protocol.ToConsole) -> None:
        router = self._frames if isinstance(message, protocol.Frame) else self._control
        router.send_multipart([console, protocol.encode(message)])

    def close(self) -> None:
        self._control.close(linger=500)
        self._frames.close(linger=0)
        self._doorman.close(linger=0)
        self._context.term()
        self._alarm.close()
        self._bell.close()
