"""Signals that are worked out from a snapshot, alike in training and from a log."""

from collections.abc import Callable, Sequence
from typing import Any

from redbutton_data.signals.signal import Signal

PLACE = ("x", "y", "height")
TILT, GAP, BETWEEN = "tilt", "gap from", " to "
"""A name is a thing and one of `PLACE` or `TILT`, or else `GAP` one thing `BETWEEN` another."""
TOUCHES = " touching "
"""Between two things, for a signal that is 1 or 0."""


class SceneSignals:
    """With none of its own, it stands for a scene that is only a picture."""

    def __init__(self) -> None:
        self.signals: dict[str, Signal] = {}
        self.getters: dict[str, Callable[[], float]] = {}

    def offer(self, name: str, unit: str, getter: Callable[[], float]) -> None:
        self.signals.setdefault(name, Signal(name, "scene", unit))
        self.getters.setdefault(name, getter)

    def load(self, snapshot: Any) -> None:
        """Make it the one that `getters` read."""

    def read(self, snapshot: Any, names: Sequence[str]) -> list[float]:
        self.load(snapshot)
        return [self.getters[name]() for name in names]
