"""Triggers on a task of numbered states, as arrays that compiled code can look a step up in."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray


class Masks(NamedTuple):
    arrivals: NDArray[np.bool_]
    """Shape (windows, states): whether arriving is a stop. The last window goes on for ever."""
    moves: NDArray[np.bool_]
    """Shape (states, actions): whether taking the action is a stop."""
    caps: NDArray[np.int64]
    """For each state, the visits that one episode may make. Empty if there is no limit."""
    window: int = 0
    """Its length in steps, or 0 if there is only one."""
    exact: bool = True
    """If not, a compiled loop cannot stand in for the triggers."""


def blank_masks(states: int, actions: int) -> Masks:
    return Masks(np.zeros((1, states), bool), np.zeros((states, actions), bool), np.zeros(0, int))


def joined_masks(parts: Sequence[Masks]) -> Masks:
    """Stops wherever any of them does."""
    window = math.gcd(*(part.window for part in parts))
    starts = np.arange(0, max(len(part.arrivals) * part.window for part in parts) or 1, window or 1)
    arrivals = [part.arrivals.take(starts // (part.window or 1), 0, mode="clip") for part in parts]
    caps = [part.caps for part in parts if len(part.caps)]
    moves, exact = np.any([part.moves for part in parts], axis=0), all(part.exact for part in parts)
    lowest = np.min(caps, axis=0) if caps else parts[0].caps
    return Masks(np.any(arrivals, axis=0), moves, lowest, window, exact)
