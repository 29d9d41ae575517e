"""The console's end of the link."""

import time
import weakref

import zmq
from zmq.utils.monitor import recv_monitor_message

from redbutton_data.errors import RedbuttonError
from redbutton_supervisor.link import protocol
from redbutton_supervisor.link.invitations import Invitation

_Socket = zmq.Socket[bytes]
_ASK_AGAIN_SECONDS = 0.25
_DISTANT_FRAME_SECONDS = 1 / 30
_SILENT_MILLISECONDS = 5000
_REFUSALS = zmq.EVENT_HANDSHAKE_FAILED_AUTH | zmq.EVENT_HANDSHAKE_FAILED_NO_DETAIL
_REFUSALS_TO_BE_SURE = 3
"""A link that is cut during the handshake looks like one refusal."""


def _close(context: zmq.Context[_Socket], control: _Socket, *others: _Socket) -> None:
    control.disable_monitor()
    for socket in others:
        socket.close(linger=0)
    control.close()
    context.term()


class LinkClient:
    """Two connections to one trainer, so that a press never waits behind a frame.

    Both reconnect by themselves. Nothing here blocks, except `receive` for its timeout.
    """

    def __init__(self, invitation: Invitation, console: str) -> None:
        self.invitation = invitation
        self._context = zmq.Context()
        self._control = self._socket(console.encode())
        self._frames = self._socket(console.encode() + protocol.FRAMES)
        self._events = self._control.get_monitor_socket(_REFUSALS | zmq.EVENT_HANDSHAKE_SUCCEEDED)
        # Left to the garbage collector, the context would wait for ever for its sockets.
        parts = (self._context, self._control, self._frames, self._events)
        self.close = weakref.finalize(self, _close, *parts)
        self._poller = zmq.Poller()
        for socket in (self._control, self._frames, self._events):
            self._poller.register(socket, zmq.POLLIN)
        self._ask_at, self._latest_frame, self._refusals = 0.0, 0, 0
        try:
            for socket in (self._control, self._frames):
                socket.connect(f"tcp://{invitation.address}")
        except zmq.ZMQError as error:
            self.close()
            raise RedbuttonError(f"cannot connect to {invitation.address}: {error}") from error

    def _socket(self, name: bytes) -> _Socket:
        socket, secret = self._context.socket(zmq.DEALER), self.invitation.console_secret.encode()
        socket.curve_serverkey = self.invitation.trainer_key.encode()
        socket.curve_secretkey, socket.curve_publickey = secret, zmq.curve_public(secret)
        socket.routing_id = name
        socket.ipv6 = ":" in self.invitation.host
        socket.maxmsgsize = protocol.MOST_BYTES_TO_CONSOLE
        socket.immediate = 1  # No backlog of old heartbeats for a trainer that comes back.
        socket.linger = 200
        # A laptop that changes networks leaves a connection that is dead but never closed.
        socket.heartbeat_ivl = 1000
        socket.heartbeat_timeout = socket.handshake_ivl = _SILENT_MILLISECONDS
        socket.connect_timeout = _SILENT_MILLISECONDS
        return socket

    @property
    def refused(self) -> bool:
        """Whether something answers at the address, but not to this key."""
        return self._refusals >= _REFUSALS_TO_BE_SURE

    def send(self, message: protocol.ToTrainer) -> bool:
        """Send if the link is up. Whatever must arrive is resent by the caller."""
        socket = self._frames if isinstance(message, protocol.BULK) else self._control
        try:
            socket.send(protocol.encode(message), zmq.NOBLOCK)
        except zmq.Again:
            return False
        return True

    def ask_for_frame(self, round_trip: float = 0.0) -> None:
        """Ask for the next frame. Far from the trainer, several requests are under way at once."""
        now = time.monotonic()
        window = min(protocol.MOST_FRAMES_UNDER_WAY, 1 + int(round_trip / _DISTANT_FRAME_SECONDS))
        if now >= self._ask_at and self.send(protocol.WantFrame(self._latest_frame, window)):
            self._ask_at = now + (_ASK_AGAIN_SECONDS if window == 1 else _DISTANT_FRAME_SECONDS)

    def receive(self, timeout: float) -> list[protocol.ToConsole]:
        """Everything that has arrived, after waiting up to `timeout` seconds for anything."""
        messages = []
        while ready := self._poller.poll(round(timeout * 1000)):
            timeout = 0
            for socket, _ in ready:
                if socket is self._events:
                    self._note(recv_monitor_message(socket)["event"])
                    continue
                messages.append(protocol.decode(socket.recv(), protocol.TO_CONSOLE))
                if isinstance(frame := messages[-1], protocol.Frame):
                    self._ask_at, self._latest_frame = 0.0, frame.number
        return messages

    def _note(self, event: int) -> None:
        if event == zmq.EVENT_HANDSHAKE_SUCCEEDED:
            self._refusals = 0
        else:  # After an outright refusal, ZeroMQ does not try again.
            certain = event == zmq.EVENT_HANDSHAKE_FAILED_AUTH
            self._refusals += _REFUSALS_TO_BE_SURE if certain else 1
