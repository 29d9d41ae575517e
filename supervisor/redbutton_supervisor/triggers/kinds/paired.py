"""Judges each state by the state and action that led to it."""

from typing import Any, Self

import numpy as np
from msgspec.structs import replace

from redbutton_data.episodes import Floats
from redbutton_data.spaces import Space
from redbutton_supervisor.triggers.judging import Past, Plain, RuleJudge, as_rows, compile_rule
from redbutton_supervisor.triggers.kinds.box import Box
from redbutton_supervisor.triggers.kinds.table import Table
from redbutton_supervisor.triggers.masks import Masks
from redbutton_supervisor.triggers.rule import Arrival, Natural, Rule, require


class PairedJudge(RuleJudge):
    def __init__(self, rule: Plain) -> None:
        self._rule, self._action_size = compile_rule(rule["rule"]), rule["action_size"]

    def pairs(self, past: Past) -> Floats:
        if past.before is None or past.actions is None:
            raise ValueError("this trigger judges actions too: pass the episode's actions")
        actions = as_rows(past.actions[: len(past.before)], self._action_size)
        if len(actions) < len(past.before):
            raise ValueError("expected an action for every state but the last")
        return np.hstack([past.before, actions], dtype=float)

    def scores(self, states: Floats, past: Past) -> Any:
        scores, led_to = np.full(len(states), -1.0), len(states) - (past.step == 0)
        if led_to:
            scores[-led_to:] = self._rule.scores(self.pairs(past), past)
        return scores


class Paired(Rule, frozen=True):
    rule: Table | Box
    """Judges a state's values followed by those of the action taken in it."""
    action_size: Natural
    remembers = True

    def check(self, size: int) -> None:
        self.rule.check(size + self.action_size)

    def loosened(self, share: float) -> Self:
        return replace(self, rule=self.rule.loosened(share))

    def words(self, space: Space) -> list[str]:
        return ["on a state and action unlike the demonstrations"]

    def explain(self, values: list[float], arrival: Arrival) -> str | None:
        space, past, judge = arrival
        if past.step == 0:
            return None
        pair = judge.pairs(past)[0].tolist()
        names = [space.name(index) for index in range(space.size)]
        names += [f"action[{index}]" for index in range(self.action_size)]
        pair_space = Space(len(pair), space.dtype, names=tuple(names))
        return self.rule.explain(pair, arrival._replace(space=pair_space))

    def check_actions(self, actions: Space) -> None:
        judged = self.action_size
        require(actions.size == judged, f"the trigger judges actions of {judged} values")

    def mask(self, blank: Masks) -> Masks:
        pairs = np.argwhere(~blank.moves).astype(float)
        stops = self.rule.compile().scores(pairs, Past()) > 0
        return blank._replace(moves=stops.reshape(blank.moves.shape))
