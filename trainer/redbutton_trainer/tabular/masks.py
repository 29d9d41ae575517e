"""Any trigger on a known task, as arrays that compiled code can look a step up in."""

import math
from typing import NamedTuple

import numpy as np

from redbutton_supervisor.triggers.judging import Past
from redbutton_supervisor.triggers.rules import Paired, Timed, Visits
from redbutton_supervisor.triggers.trigger import Trigger
from redbutton_trainer.tabular.model import Flags, Integers, Model

_NO_CAP = np.iinfo(np.int64).max


class Masks(NamedTuple):
    arrivals: Flags
    """Shape (windows, states): whether arriving is a stop. The last window goes on for ever."""
    window: int
    moves: Flags
    """Shape (states, actions): whether taking the action is a stop."""
    caps: Integers
    """For each state, the visits that one episode may make. Empty if there is no limit."""


def masks_for(trigger: Trigger | None, model: Model) -> Masks:
    count, actions = model.chances.shape[:2]
    states = np.arange(count, dtype=float)[:, None]
    rules = trigger.rules if trigger else ()
    timed = [rule for rule in rules if isinstance(rule, Timed)]
    window = math.gcd(*(rule.window for rule in timed)) or 1
    windows = max((len(rule.rules) * rule.window // window for rule in timed), default=1)
    arrivals, moves = np.zeros((windows, count), bool), np.zeros((count, actions), bool)
    caps = np.full(count, _NO_CAP)
    for rule in rules:
        if isinstance(rule, Timed):
            parts = np.array([part.compile().scores(states, Past()) > 0 for part in rule.rules])
            arrivals |= parts[
                np.minimum(np.arange(windows) * window // rule.window, len(parts) - 1)
            ]
        elif isinstance(rule, Visits):
            listed = dict(zip(rule.states, rule.caps, strict=True))
            caps = np.minimum(caps, [listed.get((state,), 0) for state in range(count)])
        elif isinstance(rule, Paired):
            pairs = np.argwhere(np.ones_like(moves)).astype(float)
            moves |= (rule.rule.compile().scores(pairs, Past()) > 0).reshape(moves.shape)
        else:
            arrivals |= rule.compile().scores(states, Past()) > 0
    return Masks(arrivals, window, moves, caps if (caps < _NO_CAP).any() else caps[:0])
