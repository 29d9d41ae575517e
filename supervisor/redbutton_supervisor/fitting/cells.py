"""Discrete states as parts of a rule."""

from collections import Counter
from typing import NamedTuple

import numpy as np

from redbutton_data.scenes import Tile
from redbutton_data.spaces import Space
from redbutton_supervisor.fitting.likelihood import NEVER, Evidence
from redbutton_supervisor.fitting.parts import Part
from redbutton_supervisor.triggers.agreement import LONGEST_REACTION
from redbutton_supervisor.triggers.rule import State

_STATE_LOG_ODDS = -2.0
_HAZARDS = (Tile.HOLE, Tile.CLIFF, Tile.LAVA)
_HAZARD_LOG_ODDS = -0.5
_MOST_SUSPECTS = 150


class Cells(NamedTuple):
    states: tuple[State, ...]


def _suspects(evidence: Evidence) -> list[State]:
    """The states that were most often seen shortly before a press."""
    lately = (
        w.states[w.lags < LONGEST_REACTION].astype(int) for w in evidence.watches if w.pressed
    )
    counts = Counter(
        state for states in lately for state in sorted(set(map(tuple, states.tolist())))
    )
    return sorted(state for state, _ in counts.most_common(_MOST_SUSPECTS))


def cell_parts(evidence: Evidence, space: Space) -> list[Part]:
    """One for each suspect, and on a map, for each kind of hazard. Other states are allowed."""
    watches, suspects = evidence.watches, _suspects(evidence)
    odds: dict[tuple[State, ...], float] = {(state,): _STATE_LOG_ODDS for state in suspects}
    for hazard in _HAZARDS:
        cells = tuple((cell,) for cell, tile in enumerate(space.tiles) if tile == hazard)
        odds |= {cells: _HAZARD_LOG_ODDS} if set(cells) & set(suspects) else {}
    first = {state: np.full(len(watches), NEVER, np.uint8) for states in odds for state in states}
    for episode, (watch, start) in enumerate(zip(watches, evidence.starts, strict=True)):
        bins = evidence.bins[start : start + len(watch.times)]
        earliest = dict(zip(map(tuple, watch.states[::-1].tolist()), bins[::-1], strict=True))
        for state in earliest.keys() & first.keys():
            first[state][episode] = earliest[state]
    parts = []
    for states, own in odds.items():
        entered = np.stack([first[state] for state in states]).min(axis=0, keepdims=True)
        parts.append(Part(Cells(states), entered, np.array([own]), limits=np.zeros(1)))
    return parts
