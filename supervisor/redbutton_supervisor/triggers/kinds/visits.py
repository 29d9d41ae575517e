"""Stops when a discrete state is visited more often in one episode than its cap."""

import math
from collections import Counter
from typing import Any, Self

import numpy as np
from msgspec.structs import replace

from redbutton_data.spaces import Space
from redbutton_supervisor.triggers.judging import Floats, Past, Plain, RuleJudge
from redbutton_supervisor.triggers.kinds.table import Table
from redbutton_supervisor.triggers.masks import Masks
from redbutton_supervisor.triggers.rule import (
    Arrival,
    Natural,
    Rule,
    State,
    require,
    state_in_words,
)


class VisitsJudge(RuleJudge):
    def __init__(self, rule: Plain) -> None:
        self._caps = dict(zip(map(tuple, rule["states"]), rule["caps"], strict=True))

    def scores(self, states: Floats, past: Past) -> Any:
        visits, scores = past.visits.setdefault(id(self), Counter()), []
        for state in map(tuple, states.tolist()):
            visits[state] += 1
            scores.append(visits[state] - self._caps.get(state, 0) - 0.5)
        return np.array(scores)


class Visits(Rule, frozen=True):
    states: tuple[State, ...]
    caps: tuple[Natural, ...]
    remembers = True

    def check(self, size: int) -> None:
        Table(self.states).check(size)
        require(len(self.caps) == len(self.states), "it needs one cap for each state")

    def loosened(self, share: float) -> Self:
        return replace(self, caps=tuple(math.ceil(cap / (1 - share)) for cap in self.caps))

    def words(self, space: Space) -> list[str]:
        return [f"outside {len(self.states)} known states, or on too many visits to one"]

    def explain(self, values: list[float], arrival: Arrival) -> str | None:
        visits = arrival.past.visits[id(arrival.judge)][tuple(values)]
        caps: dict[tuple[float, ...], int] = dict(zip(self.states, self.caps, strict=True))
        stops = visits > caps.get(tuple(values), 0)
        return f"visit {visits} to {state_in_words(values, arrival.space)}" if stops else None

    def mask(self, blank: Masks) -> Masks:
        listed = dict(zip(self.states, self.caps, strict=True))
        return blank._replace(caps=np.array([listed.get((s,), 0) for s in range(len(blank.moves))]))
