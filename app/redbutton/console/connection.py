"""A console's hold on its trainer: finding it, finding it again, and keeping presses meanwhile."""

import contextlib
import math
import sqlite3
import time
import uuid

from redbutton.console.machine.button import Delivery
from redbutton.console.machine.state import ConsoleState, Pause
from redbutton_data.errors import RedbuttonError
from redbutton_data.log import Log
from redbutton_supervisor.link import invitations, spool
from redbutton_supervisor.link.client import LinkClient
from redbutton_supervisor.link.invitations import Invitation

_LOOK_SECONDS, _LOOK_AGAIN_SECONDS = 0.05, 0.5
_LAST_CHANCE_SECONDS = 0.5

Target = Invitation | str | None
"""An invitation; or for this machine, an address, a session's id, or the only trainer there is."""


class Connection:
    """It knows no pygame."""

    def __init__(self, target: Target, operator: str) -> None:
        self.id = str(uuid.uuid4())
        self.state = ConsoleState(self.id, operator)
        self.link: LinkClient | None = None
        self.presses_saved = 0
        self._target = target
        self._look_at = -math.inf
        if isinstance(target, Invitation):
            self._connect(target)

    def _connect(self, invitation: Invitation) -> None:
        if self.link is None:  # Presses that an earlier console was left with.
            for message in spool.kept(invitation.session):
                self.state.button.adopt(message)
        else:
            self.link.close()
        self.link, self.state.address = LinkClient(invitation, self.id), invitation.address

    def _look(self, now: float) -> None:
        """On this machine, a trainer that resumes has a new port and new keys."""
        if isinstance(self._target, Invitation) or now < self._look_at or self.state.linked(now):
            return
        known = self.link.invitation if self.link else None
        self._look_at = now + (_LOOK_AGAIN_SECONDS if known else _LOOK_SECONDS)
        found = invitations.find(known.session if known else self._target)
        if found and found != known:
            self._connect(found)

    def send(self) -> None:
        now = time.monotonic()
        for message in self.state.outgoing(now):
            if self.link is not None:
                self.link.send(message)
        for request in self.state.download.requests(now, self.state.least_round_trip):
            if self.link is None or not self.link.send(request):
                break
            self.state.download.sent(request, now)
        for delivery in self.state.button.unsaved.values():
            if delivery.state == "sent" and not delivery.on_disk:
                with contextlib.suppress(RedbuttonError):  # Quick, and enough to outlast a kill.
                    spool.keep(delivery.message, durable=False)
                    delivery.on_disk = True
        for delivery in self.state.button.overdue(now):
            self._keep(delivery)

    def receive(self, timeout: float) -> bool:
        """Gives whether a press or an undo has just been saved."""
        self._look(time.monotonic())
        if self.link is None:
            time.sleep(timeout)
            return False
        answers = [self.state.receive(one, time.monotonic()) for one in self.link.receive(timeout)]
        for delivery in filter(None, answers):
            self.presses_saved += delivery.is_press
            if delivery.on_disk:
                spool.forget(delivery.message)
        self.state.refused = self.link.refused
        return any(answers)

    def ask_for_frame(self) -> None:
        if self.link is not None:
            self.link.ask_for_frame(self.state.least_round_trip)

    @staticmethod
    def _keep(delivery: Delivery) -> None:
        delivery.state = "kept"
        try:
            spool.keep(delivery.message)
            delivery.on_disk = True
        except RedbuttonError as error:
            delivery.problem = str(error)

    def close(self) -> None:
        """Let no press go down with the window."""
        state = self.state
        state.pause, state.closing = Pause.ASKED, True
        deadline = time.monotonic() + _LAST_CHANCE_SECONDS + state.round_trip
        with contextlib.suppress(RedbuttonError):
            self.send()
            while state.button.unsaved and self.link is not None and time.monotonic() < deadline:
                self.receive(0.01)
                self.send()
        for delivery in state.button.overdue(math.inf):
            self._keep(delivery)
        if state.button.unsaved and state.welcome and not isinstance(self._target, Invitation):
            # If this fails, the next trainer to open that log takes them in.
            with contextlib.suppress(RedbuttonError, sqlite3.Error), Log(state.welcome.log) as log:
                spool.recover(log)
        if self.link is not None:
            self.link.close()
