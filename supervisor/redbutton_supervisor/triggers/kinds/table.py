"""Stops in the listed discrete states, or in all others."""

import math
from typing import Any, Literal, Self

import numpy as np
from msgspec.structs import replace

from redbutton_data.spaces import Space
from redbutton_supervisor.triggers.graph import Graph
from redbutton_supervisor.triggers.judging import Floats, Past, Plain, RuleJudge
from redbutton_supervisor.triggers.rule import Arrival, Rule, State, require, state_in_words


class TableJudge(RuleJudge):
    def __init__(self, rule: Plain) -> None:
        self._listed = set(map(tuple, rule["states"]))
        self._score = 1.0 if rule["listed"] == "stop" else -1.0

    def scores(self, states: Floats, past: Past) -> Any:
        listed, score = self._listed, self._score
        return np.array([score if tuple(row) in listed else -score for row in states.tolist()])


class Table(Rule, frozen=True):
    states: tuple[State, ...]
    listed: Literal["stop", "allow"] = "stop"
    spare: tuple[State, ...] = ()
    """Stopped states in the order that loosening lets them back in."""

    def check(self, size: int) -> None:
        widths = {len(state) for state in (*self.states, *self.spare)}
        require(widths <= {size}, f"a state in its table does not have {size} values")

    def loosened(self, share: float) -> Self:
        freed = self.spare[: math.ceil(share * len(self.spare))]
        if self.listed == "allow":
            return replace(self, states=self.states + freed)
        return replace(self, states=tuple(set(self.states).difference(freed)))

    def words(self, space: Space) -> list[str]:
        things = "cells" if space.grid else "states"
        if self.listed == "allow":
            return [f"outside {len(self.states)} known {things}"]
        if len(self.states) <= 3:
            return [f"at {state_in_words(state, space)}" for state in self.states]
        return [f"in any of {len(self.states)} {things}"]

    def explain(self, values: list[float], arrival: Arrival) -> str | None:
        stops = (tuple(values) in self.states) == (self.listed == "stop")
        return f"at {state_in_words(values, arrival.space)}" if stops else None

    def to_onnx(self, graph: Graph, states: str) -> str:
        listed = np.array(self.states or [[np.nan]], float)
        equal = graph("Equal", graph("Unsqueeze", states, np.array([1])), listed)
        found = graph.reduce("ReduceMax", graph.reduce("ReduceMin", equal, 2), 1)
        score = 1.0 if self.listed == "stop" else -1.0
        return graph("Where", found, score, -score)
