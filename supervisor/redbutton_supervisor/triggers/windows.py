"""Measures of a signal and its recent past. This code needs only numpy, and is in the export.

A measure is written once, for a window of one step, of a whole episode, or of ONNX nodes.
"""

import functools
from collections import deque
from collections.abc import Callable
from typing import Any

import numpy as np

MEASURES: dict[str, Callable[[Any], Any]] = {
    "value": lambda window: window.now,
    "size": lambda window: abs(window.now),
    "from start": lambda window: abs(window.now - window.start),
    "least": lambda window: window.low,
    "most": lambda window: window.high,
    "least size": lambda window: (abs(window.low + window.high) - (window.high - window.low)) * 0.5,
    "range": lambda window: window.high - window.low,
    "rise": lambda window: window.now - window.low,
    "fall": lambda window: window.high - window.now,
    "change": lambda window: window.now - window.before,
    "distance": lambda window: abs(window.now - window.before),
}


def measured(measure: str, windows: list[Any]) -> Any:
    """Several signals, such as a place's, count by the length of their measures."""
    each = MEASURES[measure]
    total = each(windows[0])
    for window in windows[1:]:
        total = (total**2 + each(window) ** 2) ** 0.5
    return total


def steps_needed(measure: str, stop: str, steps: int) -> int:
    """A large change shows as soon as it happens. Anything else takes the whole window."""
    return 0 if stop == "above" and measure in ("range", "rise", "fall") else steps


class Windows:
    """One for each step, which is the last axis. `first` is where each step's episode starts."""

    def __init__(self, values: Any, steps: int, first: Any = 0) -> None:
        self.now, self._steps = values, steps
        self._at = np.arange(values.shape[-1])
        self._first: Any = np.broadcast_to(first, self._at.shape)

    def _earlier(self, values: Any, steps: int) -> Any:
        return values.take(np.maximum(self._at - steps, self._first), axis=-1)

    def longer(self, steps: int) -> "Windows":
        """It goes on from the work that these have done."""
        other = Windows(self.now, steps, self._first)
        other.low = other._sliding(np.minimum, self.low, self._steps)
        other.high = other._sliding(np.maximum, self.high, self._steps)
        return other

    def _sliding(self, reduce: Any, values: Any, covered: int = 0) -> Any:
        while covered < self._steps:
            shift = min(covered + 1, self._steps - covered)
            values, covered = reduce(values, self._earlier(values, shift)), covered + shift
        return values

    @functools.cached_property
    def start(self) -> Any:
        return self.now.take(self._first, axis=-1)

    @functools.cached_property
    def before(self) -> Any:
        return self._earlier(self.now, self._steps)

    @functools.cached_property
    def low(self) -> Any:
        return self._sliding(np.minimum, self.now)

    @functools.cached_property
    def high(self) -> Any:
        return self._sliding(np.maximum, self.now)


class Window:
    """The latest values of one signal. A step costs the same however long it is."""

    def __init__(self, start: float, steps: int) -> None:
        self.start = self.now = self.before = self.low = self.high = start
        self._values: deque[float] = deque(maxlen=steps + 1)
        self._lows: deque[float] = deque()
        self._highs: deque[float] = deque()

    def add(self, value: float) -> None:
        values, lows, highs = self._values, self._lows, self._highs
        if len(values) == values.maxlen:
            if lows[0] == values[0]:
                lows.popleft()
            if highs[0] == values[0]:
                highs.popleft()
        while lows and lows[-1] > value:
            lows.pop()
        while highs and highs[-1] < value:
            highs.pop()
        values.append(value)
        lows.append(value)
        highs.append(value)
        self.now, self.before, self.low, self.high = value, values[0], lows[0], highs[0]
