"""Deciding whether to stop, from a trigger's plain data. This code needs only numpy.

Every rule gives each state a score, and stops it if that is above 0. The Python export is this
file followed by every `RuleJudge`, so those may use no name that is not here.
"""

from collections import Counter
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Plain = Mapping[str, Any]

_BATCH = 2048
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

    __slots__ = ("actions", "before", "step", "visits")

    def __init__(self) -> None:
        self.step = 0
        """Of the first of those states."""
        self.before: Floats | None = None
        self.actions: Any = None
        """For each state but the episode's first: the state before it, and the action taken."""
        self.visits: dict[int, Counter[tuple[float, ...]]] = {}


class RuleJudge:
    """Made from a rule's plain data."""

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
            within_blocks = tuple(range(2, len(self._blocks) + 1, 2))
            states = states.reshape(len(states), *self._blocks).mean(axis=within_blocks)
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


def as_rows(values: Any, size: int) -> Floats:
    """A sequence of observations or actions, in any of the usual forms, as one row each."""
    if not isinstance(values, np.ndarray) or values.dtype.hasobject:
        values = [flatten(value) for value in values]
    rows = np.asarray(values, dtype=np.float64)
    if rows.ndim == 0 or rows.size != len(rows) * size:
        raise ValueError(f"expected a sequence of {size} values each, not the shape {rows.shape}")
    return rows.reshape(len(rows), size)


class Judge:
    """Rules that are ready to judge. A state stops if any of them says so, or it is not finite."""

    def __init__(self, size: int, rules: list[Plain]) -> None:
        self.size = size
        self.rules = [compile_rule(rule) for rule in rules]

    def _batch_scores(self, states: Floats, past: Past) -> Any:
        finite = np.isfinite(states)
        if np.count_nonzero(finite) < finite.size:
            scores = self._batch_scores(np.where(finite, states, 0), past)
            return np.where(finite.all(axis=1), scores, np.inf)
        scores = self.rules[0].scores(states, past) if self.rules else np.full(len(states), -1.0)
        for rule in self.rules[1:]:
            scores = np.maximum(scores, rule.scores(states, past))
        return scores

    def scores(self, states: Any, actions: Any = None) -> Any:
        """For one episode's states, in order, how far each is past the boundary (above 0)."""
        rows, past = as_rows(states, self.size), Past()
        if len(rows) == 1:
            return self._batch_scores(rows, past)
        scores = np.empty(len(rows))
        for start in range(0, len(rows), _BATCH):
            batch, first_led_to = rows[start : start + _BATCH], max(0, start - 1)
            past.step, past.before = start, rows[first_led_to : start + len(batch) - 1]
            past.actions = None if actions is None else actions[first_led_to:]
            scores[start : start + _BATCH] = self._batch_scores(batch, past)
        return scores

    def stops(self, states: Any, actions: Any = None) -> Any:
        """For one episode's states, in order, whether each is a stop.

        `actions[t]` is the action taken in `states[t]`; only a state-action trigger needs it.
        """
        return ~(self.scores(states, actions) <= 0)

    def follow(self, first_state: Any) -> "Follower":
        """Start judging an episode a step at a time."""
        return Follower(self, first_state)


class Follower:
    def __init__(self, judge: Judge, first_state: Any) -> None:
        self.judge = judge
        self.past = Past()
        self.state = self._row(first_state)
        judge._batch_scores(self.state, self.past)  # The start counts as a visit.

    def _row(self, state: Any) -> Floats:
        return np.array(flatten(state), np.float64).reshape(1, self.judge.size)

    def score(self, state: Any, action: Any = None) -> float:
        """Of arriving in `state` by `action`."""
        past = self.past
        past.step += 1
        past.before, past.actions = self.state, None if action is None else [action]
        self.state, rules = self._row(state), self.judge.rules
        if len(rules) == 1 and np.vdot(self.state, self.state) < np.inf:  # So all are finite.
            return float(rules[0].score(self.state, past))
        return float(self.judge._batch_scores(self.state, past)[0])

    def stops(self, state: Any, action: Any = None) -> bool:
        """Whether arriving in `state` by `action` is a stop."""
        return not self.score(state, action) <= 0
