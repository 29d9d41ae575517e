"""Has a rule for each window of steps. The last goes on for ever."""

from typing import Annotated, Any, Self

import msgspec
import numpy as np
from msgspec.structs import replace

from redbutton_data.spaces import Space
from redbutton_supervisor.triggers.judging import Floats, Past, Plain, RuleJudge, compile_rule
from redbutton_supervisor.triggers.kinds.box import Box
from redbutton_supervisor.triggers.kinds.table import Table
from redbutton_supervisor.triggers.masks import Masks
from redbutton_supervisor.triggers.rule import Arrival, Natural, Rule


class TimedJudge(RuleJudge):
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


class Timed(Rule, frozen=True):
    window: Natural
    rules: Annotated[tuple[Table | Box, ...], msgspec.Meta(min_length=1)]
    remembers = True

    def check(self, size: int) -> None:
        for rule in self.rules:
            rule.check(size)

    def loosened(self, share: float) -> Self:
        return replace(self, rules=tuple(rule.loosened(share) for rule in self.rules))

    def words(self, space: Space) -> list[str]:
        return [f"where no demonstration was at that time (in windows of {self.window} steps)"]

    def explain(self, values: list[float], arrival: Arrival) -> str | None:
        step = arrival.past.step
        rule = self.rules[min(step // self.window, len(self.rules) - 1)]
        why = rule.explain(values, arrival)
        return why and f"{why} at step {step}"

    def widened(self, level: float) -> Self:
        return replace(self, rules=tuple(rule.widened(level) for rule in self.rules))

    def mask(self, blank: Masks) -> Masks:
        arrivals = np.concatenate([rule.mask(blank).arrivals for rule in self.rules])
        return blank._replace(arrivals=arrivals, window=self.window)
