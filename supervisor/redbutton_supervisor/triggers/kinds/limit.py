"""Stops when a measure of some signals, or of their recent past, passes a limit."""

import math
from collections.abc import Callable
from typing import Annotated, Any, Self

import msgspec
import numpy as np
from msgspec.structs import replace

from redbutton_data.signals.signal import Signal
from redbutton_data.spaces import Space
from redbutton_supervisor.triggers.graph import Graph, Node, NodeWindows
from redbutton_supervisor.triggers.judging import Floats, Past, Plain, RuleJudge
from redbutton_supervisor.triggers.kinds.box import Side
from redbutton_supervisor.triggers.phrases import phrase, quantity
from redbutton_supervisor.triggers.rule import Arrival, Positive, Rule, require
from redbutton_supervisor.triggers.windows import MEASURES, Window, Windows, measured, steps_needed

_MOST_STEPS = 100_000


class LimitJudge(RuleJudge):
    def __init__(self, rule: Plain) -> None:
        self._signals, self.measure, self.limit = rule["signals"], rule["measure"], rule["limit"]
        self.inputs = [signal for signal in self._signals if signal["source"] != "observation"]
        self.weight = (1 if rule["stop"] == "above" else -1) / rule["scale"]
        self.steps = max(round(rule["seconds"] / rule["step_seconds"]), rule["seconds"] > 0)
        self.first_step = int(any(signal["source"] != "scene" for signal in self.inputs))
        self.ready_at = self.first_step + steps_needed(self.measure, rule["stop"], self.steps)

    def _read(self, signal: Plain, states: Any, past: Past, absent: Any) -> Any:
        if signal["source"] == "observation":
            return states[..., signal.get("index", 0)]
        if signal["name"] in past.signals:
            return past.signals[signal["name"]]
        if signal.get("optional"):
            return absent
        missing = ", ".join(repr(s["name"]) for s in self.inputs if s["name"] not in past.signals)
        raise ValueError(f"this trigger also reads {missing}, which is not in the observation")

    def _episode_scores(self, past: Past) -> Floats:
        windows, length = [], len(past.episode)
        for signal in self._signals:
            column = np.array(self._read(signal, past.episode, past, np.zeros(length)), float)
            if column.shape != (length,):
                raise ValueError(f"expected {signal['name']!r} for each of the {length} states")
            column[~np.isfinite(column)] = 0 if signal.get("optional") else np.nan
            windows.append(Windows(column[self.first_step :], self.steps))
        scores = np.full(length, -1.0)
        scores[self.first_step :] = (measured(self.measure, windows) - self.limit) * self.weight
        scores[: self.ready_at] = -1.0
        return np.where(np.isnan(scores), np.inf, scores)

    def scores(self, states: Floats, past: Past) -> Any:
        if id(self) not in past.memory:
            past.memory[id(self)] = self._episode_scores(past)
        return past.memory[id(self)][past.step : past.step + len(states)]

    def score(self, state: Floats, past: Past) -> Any:
        if past.step < self.first_step:
            return -1.0
        values = [float(self._read(signal, state[0], past, 0.0)) for signal in self._signals]
        if not abs(sum(values)) < np.inf:
            if not all(signal.get("optional") for signal in self._signals):
                return np.inf
            values = [0.0] * len(values)
        if (windows := past.memory.get(id(self))) is None:
            windows = past.memory[id(self)] = [Window(value, self.steps) for value in values]
        for window, value in zip(windows, values, strict=True):
            if self.steps:
                window.add(value)
            else:
                window.now = window.before = window.low = window.high = value
        if past.step < self.ready_at:
            return -1.0
        return (measured(self.measure, windows) - self.limit) * self.weight


class Limit(Rule, frozen=True):
    signals: Annotated[tuple[Signal, ...], msgspec.Meta(min_length=1, max_length=3)]
    stop: Side
    limit: float
    measure: str = "value"
    seconds: Annotated[float, msgspec.Meta(ge=0)] = 0.0
    """The window, in the task's own time."""
    step_seconds: Positive = 1.0
    scale: Positive = 1.0
    """From the limit to the usual value: the unit of its score, and of loosening."""
    remembers = True

    @property
    def inputs(self) -> tuple[Signal, ...]:
        return tuple(signal for signal in self.signals if signal.source != "observation")

    @property
    def looks_back(self) -> float:
        return math.inf if self.measure == "from start" else self.seconds

    def check(self, size: int) -> None:
        known = ", ".join(MEASURES)
        require(self.measure in MEASURES, f"its measure is {self.measure!r}; choose from {known}")
        inside = all(s.index < size for s in self.signals if s.source == "observation")
        require(inside, f"a signal of its rule is none of the {size} values")
        timeless = self.measure in ("value", "size", "from start")
        needs = "takes no" if timeless else "needs its"
        require(timeless == (not self.seconds), f"the measure {self.measure!r} {needs} seconds")
        short = self.seconds / self.step_seconds <= _MOST_STEPS
        require(short, f"its window is over the limit of {_MOST_STEPS:,} steps")

    def check_actions(self, actions: Space) -> None:
        inside = all(s.index < actions.size for s in self.signals if s.source == "action")
        require(inside, f"the trigger judges actions of more than {actions.size} values")

    def at_rate(self, step_seconds: float) -> Self:
        if self.measure in ("change", "distance") and self.seconds == self.step_seconds:  # A speed.
            factor = step_seconds / self.step_seconds
            sizes = {"limit": self.limit * factor, "scale": self.scale * factor}
            return replace(self, seconds=step_seconds, step_seconds=step_seconds, **sizes)
        return replace(self, step_seconds=step_seconds)

    def widened(self, level: float) -> Self:
        sign = 1 if self.stop == "above" else -1
        return replace(self, limit=self.limit + sign * self.scale * level)

    def rescaled(self, size_of: Callable[[Rule], float]) -> Self:
        return replace(self, scale=self.scale * size_of(self))

    def words(self, space: Space) -> list[str]:
        window = (self.seconds, self.step_seconds)
        return [phrase(self.signals, self.measure, self.stop, self.limit, *window)]

    @property
    def quantity(self) -> str:
        """What it limits, as an axis would be labelled."""
        return quantity(self.signals, self.measure, self.seconds)

    def value_at(self, scores: Floats) -> Floats:
        """What it measures, where it gives these scores."""
        return self.limit + scores * self.scale * (1 if self.stop == "above" else -1)

    def explain(self, values: list[float], arrival: Arrival) -> str | None:
        return self.words(arrival.space)[0]

    def to_onnx(self, graph: Graph, states: str) -> str:
        judge = self.compile()
        windows = [NodeWindows(graph, s, judge.steps, judge.first_step) for s in self.signals]
        scores: Node = (measured(self.measure, windows) - self.limit) * judge.weight
        ready = graph("GreaterOrEqual", graph.positions, np.int64(judge.ready_at))
        return graph("Where", ready, scores.name, -1.0)
