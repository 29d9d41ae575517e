"""What a press of the button means: whether it is a new one, and which frame it was meant for."""

import math
from typing import NamedTuple

LATE_PRESS_SECONDS = 0.15
"""Nobody reacts this fast, so a press this early in an episode was meant for the one before."""
BURST_SECONDS = 0.3
"""Presses closer together than this are one press."""


class Seen(NamedTuple):
    episode: int
    step: int


class PressReader:
    def __init__(self) -> None:
        self.on_screen: Seen | None = None
        self._before: Seen | None = None
        self._episode_shown_at = self._quiet_at = -math.inf
        self._held: set[str] = set()

    def drew(self, seen: Seen, now: float) -> None:
        if self.on_screen is not None and seen.episode != self.on_screen.episode:
            self._before, self._episode_shown_at = self.on_screen, now
        self.on_screen = seen

    def engaged(self, now: float) -> bool:
        """Whether it is held or being hammered. Training waits meanwhile, as with a real e-stop."""
        return bool(self._held) or now < self._quiet_at

    def down(self, control: str, now: float) -> bool:
        """False if this only repeats a press."""
        repeat = self.engaged(now)
        self._held.add(control)
        return not repeat

    def up(self, control: str, now: float) -> None:
        if control in self._held:
            self._held.remove(control)
            self._quiet_at = now + BURST_SECONDS

    def meant(self, now: float) -> Seen | None:
        return self._before if now - self._episode_shown_at < LATE_PRESS_SECONDS else self.on_screen
