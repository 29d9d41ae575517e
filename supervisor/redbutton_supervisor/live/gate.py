"""When training may take its next step."""

import threading
import time
from collections.abc import Callable

from redbutton_data.errors import RedbuttonError
from redbutton_supervisor.link.protocol import Mode

_LONGEST_SLEEP = 0.1
_MOST_CATCH_UP = 0.02


class TrainingEnded(KeyboardInterrupt):
    """Raised from `step` or `reset` once the run has been asked to end."""


class Gate:
    """Holds the training thread to a person's pace, and holds it up when nobody is watching.

    Permission is a lease that must be renewed, so a hung or dead link stops training too.
    `lock` also guards the session's state.
    """

    def __init__(self, mode: Mode, step_seconds: float, speed: float, *, real_time: bool) -> None:
        self.lock = threading.RLock()
        self._changed = threading.Condition(self.lock)
        self.mode = mode
        self.speed = speed
        self._step_seconds = step_seconds
        self.real_time = real_time
        self._lease = 0.0
        self._due = 0.0
        self.ending: BaseException | None = None
        """What the training thread is to raise."""

    @property
    def period(self) -> float:
        """How long a frame stays up."""
        return self._step_seconds / self.speed

    def set_mode(self, mode: Mode) -> None:
        with self.lock:
            self.mode = mode
            self._changed.notify_all()

    def lease_until(self, moment: float) -> None:
        with self.lock:
            self._lease = moment
            self._changed.notify_all()

    def wake(self) -> None:
        with self.lock:
            self._changed.notify_all()

    def end(self, fault: RedbuttonError | None = None) -> None:
        """Make the training thread raise `fault` or `TrainingEnded`. Safe in a signal handler."""
        self.ending = self.ending or fault or TrainingEnded()

    def check(self) -> None:
        if self.ending:
            raise self.ending

    def schedule_step(self) -> None:
        """Set the next step one period after the last, so that the learner's time counts."""
        now = time.monotonic()
        on_time = self._due + self.period > now - _MOST_CATCH_UP
        self._due = (min(self._due, now) if on_time else now) + self.period

    def hold(self, seconds: float) -> None:
        self._due = time.monotonic() + seconds

    def wait(self, cancelled: Callable[[], bool] = bool) -> None:
        """With `lock` held, block until the next step is allowed or `cancelled` says so."""
        while True:
            self.check()
            if self.mode == "automatic" or cancelled():
                return
            now = time.monotonic()
            if self.mode == "watching" and (not self.real_time or self._due <= now < self._lease):
                return
            early = self._due - now
            self._changed.wait(early if 0 < early < _LONGEST_SLEEP else _LONGEST_SLEEP)
