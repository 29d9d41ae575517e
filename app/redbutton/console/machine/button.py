"""Making presses and undos, and seeing that they arrive."""

import math
import uuid
from dataclasses import dataclass
from typing import Literal

from redbutton.console.machine.presses import PressReader
from redbutton_supervisor.link.protocol import NotSaved, Press, Saved, Undo

_RESEND_SECONDS = 0.2
_KEEP_AFTER_SECONDS = 0.3


@dataclass
class Delivery:
    """A press or an undo, and what has become of it."""

    message: Press | Undo
    made_at: float
    send_at: float = -math.inf
    state: Literal["sent", "kept", "saved"] = "sent"
    on_disk: bool = False
    stopped: bool = False
    seconds_to_save: float = 0.0
    problem: str | None = None

    @property
    def is_press(self) -> bool:
        return isinstance(self.message, Press)


class Button(PressReader):
    def __init__(self, console: str, operator: str) -> None:
        super().__init__()
        self._console, self._operator = console, operator
        self._labels: list[Press] = []
        self.unsaved: dict[str, Delivery] = {}
        self.latest: Delivery | None = None

    def press(
        self,
        device: str,
        session: str,
        now: float,
        lag: float,
        is_label: bool,
        reason: str | None = None,
    ) -> bool:
        """False if that episode has been pressed on already."""
        episode, step = (self.meant(now) if is_label else self.on_screen) or (0, 0)
        if is_label and self._labels and self._labels[-1].episode == episode:
            return False
        who = (session, self._console, self._operator, device)
        press = Press(
            str(uuid.uuid4()), *who, episode, step, now, is_label, lag, reason if is_label else None
        )
        if is_label:
            self._labels.append(press)
        self._deliver(press, now)
        return True

    def undo(self, now: float) -> bool:
        """Retract the latest press that still stands. False if there is none."""
        if not self._labels:
            return False
        press = self._labels.pop()
        self._deliver(Undo(str(uuid.uuid4()), press.session, press.id, self._operator), now)
        return True

    def adopt(self, message: Press | Undo) -> None:
        """Take over one that an earlier console left on disk."""
        self.unsaved[message.id] = Delivery(message, -math.inf, state="kept", on_disk=True)

    def _deliver(self, message: Press | Undo, now: float) -> None:
        self.latest = self.unsaved[message.id] = Delivery(message, now)

    def to_send(self, now: float) -> list[Press | Undo]:
        due = [delivery for delivery in self.unsaved.values() if now >= delivery.send_at]
        for delivery in due:
            delivery.send_at = now + _RESEND_SECONDS
        return [delivery.message for delivery in due]

    def overdue(self, now: float) -> list[Delivery]:
        """Those that have waited long enough to be made safe from a power cut, and are not yet."""
        sent = (delivery for delivery in self.unsaved.values() if delivery.state == "sent")
        return [delivery for delivery in sent if now - delivery.made_at >= _KEEP_AFTER_SECONDS]

    def answered(self, answer: Saved | NotSaved, now: float) -> Delivery | None:
        """Take the trainer's answer, and return the delivery if that completes it."""
        delivery = self.unsaved.get(answer.id)
        if delivery is None:
            return None
        if isinstance(answer, NotSaved):
            delivery.problem = answer.reason
            return None
        del self.unsaved[answer.id]
        delivery.state, delivery.stopped, delivery.problem = "saved", answer.stopped, None
        delivery.seconds_to_save = now - delivery.made_at
        return delivery
