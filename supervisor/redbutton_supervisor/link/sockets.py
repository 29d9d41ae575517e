"""The trainer's socket, which admits only the holder of the invitation's key."""

import contextlib
import errno
import socket
from collections.abc import Iterator

import zmq
from msgspec.structs import replace
from zmq.utils import z85

from redbutton_data.errors import RedbuttonError
from redbutton_supervisor.link import keys, protocol
from redbutton_supervisor.link.invitations import LOOPBACK, Invitation, split_address

_MOST_MESSAGES_A_TURN = 100
_LINGER_MILLISECONDS = 500
_EVERYWHERE = {"0.0.0.0": LOOPBACK, "::": "::1"}
_CURES = {
    errno.EADDRINUSE: "the port is in use; choose another, or 0 for any free one",
    errno.EADDRNOTAVAIL: "that is not an address of this machine; 0.0.0.0 stands for all of them",
    errno.EACCES: "ports below 1024 need privileges; choose a higher one",
}


class TrainerSockets:
    """Owned by one thread, except for `wake`.

    Attributes:
        local: The invitation for a console on this machine.
        remote: The one for any other, if it was told where to listen.
    """

    def __init__(self, session: str, env_id: str, listen: str | None = None) -> None:
        host, port = split_address(listen) if listen else (LOOPBACK, 0)
        secrets = keys.lasting_keys(session) if listen else keys.new_keys()
        self._context = zmq.Context()
        self._allowed = z85.decode(zmq.curve_public(secrets.console_secret.encode()))
        # Each connection copies this when it is made, and by default would never give up closing.
        self._context.setsockopt(zmq.LINGER, _LINGER_MILLISECONDS)
        # CURVE alone would admit anyone who knows the trainer's public key.
        self._authenticator = self._context.socket(zmq.REP)
        self._authenticator.bind("inproc://zeromq.zap.01")
        router = self._router = self._context.socket(zmq.ROUTER)
        router.curve_secretkey = secrets.trainer_secret.encode()
        router.curve_server = True
        router.zap_domain = b"redbutton"
        router.router_handover = 1  # A console that reconnects replaces its old connection.
        router.maxmsgsize = protocol.MOST_BYTES_TO_TRAINER
        router.tcp_keepalive = 1
        try:
            bound, port = self._bind(host, port)
        except (OSError, UnicodeError, zmq.ZMQError) as error:
            self._context.destroy(linger=0)
            cause = _CURES.get(getattr(error, "errno", 0), error)
            raise RedbuttonError(f"cannot listen on {listen or LOOPBACK}: {cause}") from error
        self._wake_reader, self._wake_writer = socket.socketpair()
        self._wake_writer.setblocking(False)
        self._poller = zmq.Poller()
        for source in (self._authenticator, router, self._wake_reader.fileno()):
            self._poller.register(source, zmq.POLLIN)
        public = zmq.curve_public(secrets.trainer_secret.encode()).decode()
        here = _EVERYWHERE.get(bound, bound)
        self.local = Invitation(session, env_id, here, port, public, secrets.console_secret)
        name = socket.gethostname() if bound in _EVERYWHERE else host
        self.remote = replace(self.local, host=name) if listen else None

    def _bind(self, host: str, port: int) -> tuple[str, int]:
        six = ":" in host
        bound = host if six else socket.gethostbyname("0.0.0.0" if host == "*" else host)
        self._router.ipv6 = six
        self._router.bind(f"tcp://{f'[{bound}]' if six else bound}:{port or '*'}")
        return bound, int(self._router.getsockopt_string(zmq.LAST_ENDPOINT).rpartition(":")[2])

    def wake(self) -> None:
        """End `wait` from another thread."""
        with contextlib.suppress(OSError):
            self._wake_writer.send(b"!")

    def wait(self, seconds: float) -> None:
        ready = dict(self._poller.poll(round(seconds * 1000)))
        if self._wake_reader.fileno() in ready:
            self._wake_reader.recv(4096)
        if self._authenticator in ready:
            with contextlib.suppress(zmq.Again):  # The caller has hung up.
                self._authenticate()

    def _authenticate(self) -> None:
        version, request, *_, mechanism, key = self._authenticator.recv_multipart(zmq.NOBLOCK)
        code = b"200" if (mechanism, key) == (b"CURVE", self._allowed) else b"400"
        self._authenticator.send_multipart([version, request, code, b"", b"", b""])

    def messages(self) -> Iterator[tuple[str, protocol.ToTrainer]]:
        """Each waiting message with its console. Malformed ones are dropped."""
        for _ in range(_MOST_MESSAGES_A_TURN):
            if not int(self._router.getsockopt(zmq.EVENTS)) & zmq.POLLIN:
                return
            sender, data, *_rest = self._router.recv_multipart()
            try:
                message = protocol.decode(data, protocol.TO_TRAINER)
            except protocol.VersionError:  # A bare version byte lets it say who must upgrade.
                self._router.send_multipart([sender, bytes([protocol.VERSION])])
            except protocol.ProtocolError:
                continue
            else:
                yield sender.removesuffix(protocol.FRAMES).decode("latin-1"), message

    def send(self, console: str, message: protocol.ToConsole) -> None:
        name = console.encode("latin-1")
        connection = name + protocol.FRAMES if isinstance(message, protocol.BULK) else name
        self._router.send_multipart([connection, protocol.encode(message)])

    def close(self) -> None:
        self._router.close()
        self._authenticator.close(linger=0)
        self._context.term()
        self._wake_reader.close()
        self._wake_writer.close()
