"""Deciding whether to stop, from a trigger's plain data. This file needs only numpy."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Plain = Mapping[str, Any]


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


class Table:
    """Stops in the listed discrete states."""

    def __init__(self, rule: Plain) -> None:
        self._listed = set(map(tuple, rule["states"]))

    def scores(self, states: Floats) -> Floats:
        return np.array([1.0 if tuple(row) in self._listed else -1.0 for row in states.tolist()])


class Box:
    """Stops when any value passes a face."""

    def __init__(self, rule: Plain) -> None:
        faces = rule["faces"]
        self._indices = np.array([face["index"] for face in faces], dtype=np.intp)
        self._signs = np.array([1.0 if face["stop"] == "above" else -1.0 for face in faces])
        self._limits = np.array([face["limit"] for face in faces])

    def margins(self, states: Floats) -> Floats:
        """How far each state is past each face."""
        margins: Floats = (states.take(self._indices, axis=1) - self._limits) * self._signs
        return margins

    def scores(self, states: Floats) -> Floats:
        scores: Floats = np.maximum.reduce(self.margins(states), axis=1, initial=-np.inf)
        return scores


KINDS = {"table": Table, "box": Box}


class Judge:
    """A trigger's rules, ready to judge. A state stops if any rule scores it above 0."""

    def __init__(self, document: Plain) -> None:
        self.size: int = document["observation_space"]["size"]
        self.rules: list[Any] = [KINDS[rule["kind"]](rule) for rule in document["rules"]]

    def matrix(self, states: Any) -> Floats:
        """States in any of the usual forms, as one row each."""
        if not isinstance(states, np.ndarray) or states.dtype == object:
            states = [flatten(state) for state in states]
        rows = np.asarray(states, dtype=np.float64)
        if rows.size != len(rows) * self.size:
            raise ValueError(
                f"expected a sequence of states with {self.size} values each, "
                f"not an array of shape {rows.shape}"
            )
        return rows.reshape(len(rows), self.size)

    def stops(self, states: Any) -> NDArray[np.bool_]:
        """For one episode's states, in order, whether each is a stop. NaN and infinity are."""
        rows = self.matrix(states)
        allowed: NDArray[np.bool_] = np.logical_and.reduce(np.isfinite(rows), axis=1)
        for rule in self.rules:
            allowed &= rule.scores(rows) <= 0
        return ~allowed


class Follower:
    """Judges one episode a step at a time."""

    def __init__(self, judge: Judge, state: Any) -> None:
        self._judge = judge
        self.state = flatten(state)

    def stops(self, state: Any, action: Any = None) -> bool:
        self.state = flatten(state)
        return bool(self._judge.stops(self.state[None])[0])
