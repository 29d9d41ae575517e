"""Episodes in the form that triggers are fitted from."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import compress

import numpy as np
from numpy.typing import NDArray

from redbutton_data.spaces import Space

Floats = NDArray[np.float64]

EXACT_DELAY = 0.3
"""A mark on a paused frame is treated as a press that came this long after it, every time."""


def _fingerprint(*arrays: np.ndarray) -> str:
    digest = hashlib.blake2b(digest_size=6)
    for array in arrays:
        digest.update(array.astype(np.float32).tobytes())
    return digest.hexdigest()


@dataclass(frozen=True)
class Trajectory:
    """One episode from its start, with every state."""

    states: np.ndarray
    """Shape (steps + 1, values)."""
    actions: np.ndarray | None = None
    """Shape (steps, values): `actions[t]` was taken in `states[t]`."""
    rewards: Floats | None = None
    terminated: bool = False
    """Whether it reached an end of the task, rather than a time limit or the end of the data."""
    closing: Floats | None = None
    """Where the data lack the state that ended it: that last step's action, then its reward."""

    @property
    def fingerprint(self) -> str:
        """Tells whether a trigger was fitted on this episode, whatever file it comes from."""
        return _fingerprint(self.states)


@dataclass(frozen=True)
class Watch:
    """What one operator saw of one episode, and whether they pressed.

    Only frames that were drawn while they watched count: a state that nobody saw is no evidence
    either way. Times are seconds by the operator's own clock.
    """

    operator: str
    trajectory: Trajectory
    steps: NDArray[np.intp]
    """The step that each frame showed, rising."""
    times: Floats
    """When each frame appeared."""
    until: float
    """The time of the press, or else the last moment at which one could have come."""
    pressed: bool
    exact: bool = False
    """Whether this is a mark rather than a press."""

    @cached_property
    def states(self) -> np.ndarray:
        """Shape (frames, values)."""
        states = self.trajectory.states
        return states if len(self.steps) == len(states) else states[self.steps]

    @property
    def lags(self) -> Floats:
        """From each frame to `until`."""
        return self.until - self.times

    @property
    def fingerprint(self) -> str:
        return _fingerprint(self.states, self.times.round(3))


@dataclass
class Dataset:
    """Episodes of one environment: watched ones, demonstrations, or both."""

    space: Space
    env_id: str | None = None
    action_space: Space | None = None
    watches: list[Watch] = field(default_factory=list)
    demonstrations: list[Trajectory] = field(default_factory=list)
    reaction_checks: dict[str, list[float]] = field(default_factory=dict)
    """For each operator who took the check, their reaction times in seconds."""
    sources: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    """What was assumed in reading it."""

    @property
    def presses(self) -> int:
        return sum(watch.pressed for watch in self.watches)

    def only(self, watches: Iterable[bool], demonstrations: Iterable[bool]) -> "Dataset":
        """With the episodes that these flags keep."""
        kept, shown = compress(self.watches, watches), compress(self.demonstrations, demonstrations)
        return replace(self, watches=list(kept), demonstrations=list(shown))
