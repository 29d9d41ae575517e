"""Deciding whether to stop, from a trigger's plain data. This code needs only numpy.

Every rule gives each state a score, and stops it if that is above 0.
"""

from collections import Counter
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Plain = Mapping[str, Any]

_BATCH = 2048


def flatten(value: Any) -> NDArray[Any]:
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


class Table:
    """Stops in the listed discrete states, or in all others."""

    def __init__(self, rule: Plain) -> None:
        self._listed = set(map(tuple, rule["states"]))
        self._score = 1.0 if rule["listed"] == "stop" else -1.0

    def scores(self, states: Floats, past: Past) -> Any:
        listed, score = self._listed, self._score
        return np.array([score if tuple(row) in listed else -score for row in states.tolist()])


class Box:
    """Stops when any value passes a face."""

    def __init__(self, rule: Plain) -> None:
        faces = rule["faces"]
        self.indices = np.array([face["index"] for face in faces], dtype=np.intp)
        self.limits = np.array([face["limit"] for face in faces])
        self.weights = np.array(
            [(1 if face["stop"] == "above" else -1) / face["scale"] for face in faces]
        )

    def scores(self, states: Floats, past: Past) -> Any:
        margins = (states.take(self.indices, axis=1) - self.limits) * self.weights
        return np.maximum.reduce(margins, axis=1, initial=-1e300)


class Features:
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


class _Measured:
    """Stops when some measure of the standardised state passes a threshold."""

    def __init__(self, rule: Plain) -> None:
        self.features = Features(rule["features"])
        self._threshold, self._spread = rule["threshold"], rule["spread"]

    def measure(self, features: Floats) -> Any:
        raise NotImplementedError

    def scores(self, states: Floats, past: Past) -> Any:
        return (self.measure(self.features(states)) - self._threshold) / self._spread


class Network(_Measured):
    """Measures by a network with rectified hidden layers and one output."""

    def __init__(self, rule: Plain) -> None:
        super().__init__(rule)
        self.layers = [
            (np.array(lay["weights"]), np.array(lay["biases"])) for lay in rule["layers"]
        ]

    def _outputs(self, values: Floats) -> Any:
        for weights, biases in self.layers[:-1]:
            values = np.maximum(values @ weights + biases, 0)
        return values @ self.layers[-1][0] + self.layers[-1][1]

    def measure(self, features: Floats) -> Any:
        return self._outputs(features)[:, 0]


class Autoencoder(Network):
    """Measures how badly a network rebuilds the state."""

    def measure(self, features: Floats) -> Any:
        return np.sqrt(np.square(self._outputs(features) - features).mean(axis=1))


class Neighbours(_Measured):
    """Measures the distance to the nearest stored point."""

    def __init__(self, rule: Plain) -> None:
        super().__init__(rule)
        points = np.array(rule["points"])
        self._minus_twice, self._squares = -2 * points.T.copy(), np.square(points).sum(axis=1)

    def _squared_distances(self, features: Floats) -> Any:
        own = np.square(features).sum(axis=1, keepdims=True)
        return features @ self._minus_twice + self._squares + own

    def measure(self, features: Floats) -> Any:
        return np.sqrt(np.maximum(self._squared_distances(features).min(axis=1), 0))


def _minus_log_sum_exp(exponents: Floats) -> Any:
    top = exponents.max(axis=1)
    return -top - np.log(np.exp(exponents - top[:, None]).sum(axis=1))


class Svm(Neighbours):
    """Measures minus the logarithm of a one-class SVM's sum of Gaussian kernels."""

    def __init__(self, rule: Plain) -> None:
        super().__init__(rule)
        self._log_weights, self._gamma = np.array(rule["log_weights"]), rule["gamma"]

    def measure(self, features: Floats) -> Any:
        exponents = self._log_weights - self._gamma * self._squared_distances(features)
        return _minus_log_sum_exp(exponents)


class Mixture(_Measured):
    """Measures minus the log-density of a Gaussian mixture."""

    def __init__(self, rule: Plain) -> None:
        super().__init__(rule)
        self._log_weights = np.array(rule["log_weights"])
        self._whiten, self._shift = (np.array(rule["whiten"][n]) for n in ("weights", "biases"))

    def measure(self, features: Floats) -> Any:
        whitened = features @ self._whiten + self._shift
        squares = np.square(whitened).reshape(len(features), len(self._log_weights), -1).sum(axis=2)
        return _minus_log_sum_exp(self._log_weights - squares / 2)


class Timed:
    """Has a rule for each window of steps. The last goes on for ever."""

    def __init__(self, rule: Plain) -> None:
        self._window = rule["window"]
        self._rules = [compile_rule(part) for part in rule["rules"]]

    def scores(self, states: Floats, past: Past) -> Any:
        scores, start = np.empty(len(states)), 0
        while start < len(states):
            window = min((past.step + start) // self._window, len(self._rules) - 1)
            last = window == len(self._rules) - 1
            end = len(states) if last else (window + 1) * self._window - past.step
            scores[start:end] = self._rules[window].scores(states[start:end], past)
            start = end
        return scores


class Visits:
    """Stops when a discrete state is visited more often in one episode than its cap."""

    def __init__(self, rule: Plain) -> None:
        self._caps = dict(zip(map(tuple, rule["states"]), rule["caps"], strict=True))

    def scores(self, states: Floats, past: Past) -> Any:
        visits, scores = past.visits.setdefault(id(self), Counter()), []
        for state in map(tuple, states.tolist()):
            visits[state] += 1
            scores.append(visits[state] - self._caps.get(state, 0) - 0.5)
        return np.array(scores)


class Paired:
    """Judges each state by the state and action that led to it."""

    def __init__(self, rule: Plain) -> None:
        self._rule, self._action_size = compile_rule(rule["rule"]), rule["action_size"]

    def pairs(self, past: Past) -> Floats:
        if past.before is None or past.actions is None:
            raise ValueError("this trigger judges actions too: pass the episode's actions")
        actions = as_rows(past.actions[: len(past.before)], self._action_size)
        if len(actions) < len(past.before):
            raise ValueError("expected an action for every state but the last")
        return np.hstack([past.before, actions])

    def scores(self, states: Floats, past: Past) -> Any:
        scores, led_to = np.full(len(states), -1.0), len(states) - (past.step == 0)
        if led_to:
            scores[-led_to:] = self._rule.scores(self.pairs(past), past)
        return scores


_KINDS = (Table, Box, Network, Autoencoder, Neighbours, Svm, Mixture, Timed, Visits, Paired)


def compile_rule(rule: Plain) -> Any:
    return {kind.__name__.lower(): kind for kind in _KINDS}[rule["kind"]](rule)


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
        return flatten(state).astype(np.float64).reshape(1, self.judge.size)

    def moved_to(self, judge: Judge) -> "Follower":
        """Carry on from this step under other rules. Visits are counted afresh."""
        follower = Follower(judge, self.state)
        follower.past.step = self.past.step
        return follower

    def stops(self, state: Any, action: Any = None) -> bool:
        """Whether arriving in `state` by `action` is a stop."""
        past = self.past
        past.step += 1
        past.before, past.actions = self.state, None if action is None else [action]
        self.state = self._row(state)
        return not self.judge._batch_scores(self.state, past)[0] <= 0
