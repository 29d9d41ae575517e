"""Deciding whether to stop, from a trigger's plain data. This code needs only numpy.

Every rule gives each state a score, and stops it if that is above 0. The Python export is this
file and `windows.py`, followed by every `RuleJudge`, so those may use no other name.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Plain = Mapping[str, Any]

_BATCH, _BATCH_VALUES = 2048, 1 << 21
NOT_FINITE = "a value is not a finite number"
JUDGES: dict[str, Any] = {}
"""By the kind of rule."""


def flatten(value: Any) -> np.ndarray:
    """An observation or action as one vector: dictionaries by sorted key, with text left out."""
    if isinstance(value, np.ndarray):
        return value.ravel()
    if isinstance(value, dict):
        value = tuple(value[key] for key in sorted(value))
    if isinstance(value, tuple):
        parts = [part for part in map(flatten, value) if part.size and part.dtype.kind not in "US"]
        return np.concatenate(parts) if parts else np.empty(0)
    return np.asarray(value).ravel()


class Past:
    """What some rules need to know of the episode besides the states that they are judging."""

    __slots__ = ("actions", "before", "episode", "memory", "signals", "step", "visits")

    def __init__(self) -> None:
        self.step = 0
        """Of the first of those states."""
        self.before: Floats | None = None
        self.actions: Any = None
        """For each state but the episode's first: the state before it, and the action taken."""
        self.visits: dict[int, Counter[tuple[float, ...]]] = {}
        self.episode: Any = None
        """All its states, if they are judged in batches."""
        self.signals: Mapping[str, Any] = {}
        """By name: a column for the whole episode, or a step at a time, the latest value."""
        self.memory: dict[int, Any] = {}


class RuleJudge:
    """Made from a rule's plain data."""

    inputs: Sequence[Plain] = ()
    """The signals that it reads besides the observation."""

    def __init_subclass__(cls) -> None:
        JUDGES[cls.__name__.removesuffix("Judge").lower()] = cls

    def scores(self, states: Floats, past: Past) -> Any:
        """Takes the shape (n, values), and gives (n,)."""
        raise NotImplementedError

    def score(self, state: Floats, past: Past) -> Any:
        """For the shape (1, values), where a kind can be quicker without numpy."""
        return self.scores(state, past)[0]


class Standardiser:
    """Standardises states, after averaging an image down over blocks of pixels."""

    def __init__(self, features: Plain) -> None:
        self._mean, self._scale = np.array(features["mean"]), np.array(features["scale"])
        self._blocks = features["blocks"]

    def __call__(self, states: Floats) -> Any:
        if self._blocks:
            states = states.reshape(len(states), *self._blocks)
            for within_blocks in range(2, 2 + len(self._blocks) // 2):  # Faster than all at once.
                states = states.mean(axis=within_blocks)
            states = states.reshape(len(states), -1)
        return (states - self._mean) / self._scale


class MeasuredJudge(RuleJudge):
    """Stops when some measure of the standardised state passes a threshold."""

    def __init__(self, rule: Plain) -> None:
        self.features = Standardiser(rule["features"])
        self._threshold, self._spread = rule["threshold"], rule["spread"]

    def measure(self, features: Floats) -> Any:
        raise NotImplementedError

    def scores(self, states: Floats, past: Past) -> Any:
        return (self.measure(self.features(states)) - self._threshold) / self._spread


def minus_log_sum_exp(exponents: Floats) -> Any:
    top = exponents.max(axis=1)
    return -top - np.log(np.exp(exponents - top[:, None]).sum(axis=1))


def compile_rule(rule: Plain) -> Any:
    return JUDGES[rule["kind"]](rule)


def as_rows(values: Any, size: int) -> Any:
    """A sequence of observations or actions, in any of the usual forms, as one row each."""
    if not isinstance(values, np.ndarray) or values.dtype.hasobject:
        values = [flatten(value) for value in values]
    rows = values if isinstance(values, np.ndarray) else np.asarray(values, dtype=np.float64)
    if rows.ndim == 0 or rows.size != len(rows) * size:
        raise ValueError(f"expected a sequence of {size} values each, not the shape {rows.shape}")
    return rows.reshape(len(rows), size)


class Judge:
    """Rules that are ready to judge. A state stops if any of them says so, or it is not finite.

    `signals` are the values of `inputs`: by name, or in that order along the last axis.
    """

    def __init__(self, size: int, rules: list[Plain], reasons: Sequence[str] = ()) -> None:
        self.size = size
        self.rules = [compile_rule(rule) for rule in rules]
        self.inputs = list({s["name"]: s for rule in self.rules for s in rule.inputs}.values())
        self._reasons = [*reasons, NOT_FINITE]

    def _named(self, signals: Any, actions: Any, whole: bool) -> Mapping[str, Any]:
        """`whole` is for an episode, and otherwise it is for one step."""
        names = [signal["name"] for signal in self.inputs]
        if signals is not None and not isinstance(signals, Mapping):
            columns = as_rows(np.asarray(signals, float).reshape(-1, len(names)), len(names)).T
            return dict(zip(names, columns if whole else columns[:, 0], strict=True))
        named = dict(signals or {})
        for signal in self.inputs if actions is not None else ():
            if signal["source"] == "action" and signal["name"] not in named:
                taken = [
                    flatten(a)[signal.get("index", 0)] for a in (actions if whole else [actions])
                ]
                named[signal["name"]] = [0.0, *taken] if whole else taken[0]
        return named

    def _each_rule(self, states: Any, actions: Any, signals: Any) -> Floats:
        """Shape (rules + 1, states). The last row is for states that are not finite."""
        rows, past = as_rows(states, self.size), Past()
        past.episode, past.signals = (
            rows,
            self._named(signals, actions, True) if self.inputs else {},
        )
        scores = np.full((len(self.rules) + 1, len(rows)), -np.inf if self.rules else -1.0)
        length = min(_BATCH, 1 + _BATCH_VALUES // self.size)
        for start in range(0, len(rows), length):
            batch, first_led_to = np.asarray(rows[start : start + length], float), max(0, start - 1)
            past.step, past.before = start, rows[first_led_to : start + len(batch) - 1]
            past.actions = None if actions is None else actions[first_led_to:]
            if not (finite := np.isfinite(batch)).all():
                batch = np.where(finite, batch, 0)
                scores[-1, start + np.flatnonzero(~finite.all(axis=1))] = np.inf
            for row, rule in zip(scores, self.rules, strict=False):
                row[start : start + length] = rule.scores(batch, past)
        return scores

    def scores(self, states: Any, actions: Any = None, signals: Any = None) -> Any:
        """For one episode's states, in order, how far each is past the boundary (above 0)."""
        return self._each_rule(states, actions, signals).max(axis=0)

    def stops(self, states: Any, actions: Any = None, signals: Any = None) -> Any:
        """For one episode's states, in order, whether each is a stop.

        `actions[t]` is the action taken in `states[t]`; only a rule on actions needs it.
        """
        return ~(self.scores(states, actions, signals) <= 0)

    def reasons(self, states: Any, actions: Any = None, signals: Any = None) -> list[str | None]:
        """For one episode's states, in order, why each is a stop, or None."""
        return [self.reason(scores) for scores in self._each_rule(states, actions, signals).T]

    def reason(self, scores: Any) -> str | None:
        """From the score of each rule."""
        worst = int(np.argmax(scores))
        if scores[worst] <= 0:
            return None
        return self._reasons[worst if np.isfinite(scores[worst]) else -1]

    def follow(self, first_state: Any, signals: Any = None) -> "Follower":
        """Start judging an episode a step at a time."""
        return Follower(self, first_state, signals)


class Follower:
    """It keeps the episode's history."""

    def __init__(self, judge: Judge, first_state: Any, signals: Any = None) -> None:
        self.judge, self.past = judge, Past()
        self.past.step = -1
        self.state: Any = None
        self.score(first_state, None, signals)

    def score(self, state: Any, action: Any = None, signals: Any = None) -> float:
        """Of arriving in `state` by `action`."""
        judge, past = self.judge, self.past
        past.step += 1
        past.before, past.actions = self.state, None if action is None else [action]
        if judge.inputs:
            complete = type(signals) is dict and len(signals) == len(judge.inputs)
            past.signals = signals if complete else judge._named(signals, action, False)
        row = self.state = np.array(flatten(state), np.float64).reshape(1, judge.size)
        if np.vdot(row, row) < np.inf or np.isfinite(row).all():
            self.scores = [rule.score(row, past) for rule in judge.rules] or [-1.0]
        else:
            self.scores = [np.inf]
        total = sum(self.scores)
        return float(max(self.scores) if total == total else np.inf)

    def stops(self, state: Any, action: Any = None, signals: Any = None) -> bool:
        """Whether arriving in `state` by `action` is a stop."""
        return self.score(state, action, signals) > 0

    @property
    def reason(self) -> str | None:
        """Why the latest step is a stop, or None."""
        return self.judge.reason(self.scores)
