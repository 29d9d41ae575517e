"""What a press of the button means, and seeing that it arrives."""

import math
import uuid
from dataclasses import dataclass
from typing import Literal

from redbutton_supervisor.link.protocol import Frame, NotSaved, Press, Saved, Undo

LATE_PRESS_SECONDS = 0.15
"""Nobody reacts this fast, so a press this early in an episode was meant for the one before."""
BURST_SECONDS = 0.3
"""Presses closer together than this are one press."""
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


class Button:
    def __init__(self, console: str, operator: str) -> None:
        self._console = console
        self._operator = operator
        self._held: set[str] = set()
        self._quiet_at = -math.inf
        self._on_screen: Frame | None = None
        self._before: Frame | None = None
        self._episode_shown_at = -math.inf
        self._labels: list[Press] = []
        self.unsaved: dict[str, Delivery] = {}
        self.latest: Delivery | None = None

    def drew(self, frame: Frame, now: float) -> None:
        if self._on_screen is not None and frame.episode != self._on_screen.episode:
            self._before, self._episode_shown_at = self._on_screen, now
        self._on_screen = frame

    def engaged(self, now: float) -> bool:
        """Whether it is held or being hammered. Training waits meanwhile, as with a real e-stop."""
        return bool(self._held) or now < self._quiet_at

    def down(
        self,
        control: str,
        device: str,
        session: str,
        now: float,
        round_trip: float | None = None,
        *,
        handed_over: bool = False,
    ) -> bool:
        """Make a press of the frame on screen. False if this only repeats one.

        After a hand-over it stops whatever is running, even with an old picture up or none.
        """
        repeat = self.engaged(now)
        self._held.add(control)
        frame = self._on_screen
        if repeat or (frame is None and not handed_over):
            return False
        is_label = frame is not None and frame.paced and not handed_over
        if is_label and self._before and now - self._episode_shown_at < LATE_PRESS_SECONDS:
            frame = self._before
        episode, step = (frame.episode, frame.step) if frame else (0, 0)
        if is_label and self._labels and self._labels[-1].episode == episode:
            return False
        who = (session, self._console, self._operator, device)
        press = Press(str(uuid.uuid4()), *who, episode, step, now, is_label, round_trip)
        if press.is_label:
            self._labels.append(press)
        self._deliver(press, now)
        return True

    def up(self, control: str, now: float) -> None:
        if control in self._held:
            self._held.remove(control)
            self._quiet_at = now + BURST_SECONDS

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
        return [
            delivery
            for delivery in self.unsaved.values()
            if delivery.state == "sent" and now - delivery.made_at >= _KEEP_AFTER_SECONDS
        ]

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
