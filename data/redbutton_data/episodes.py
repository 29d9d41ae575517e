"""Episodes in the form that triggers are fitted from."""

import hashlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain, compress

import numpy as np
from numpy.typing import NDArray

from redbutton_data.signals.signal import Signal
from redbutton_data.signals.stored import StoredSignals
from redbutton_data.spaces import Space

Floats = NDArray[np.float64]

_BATCH_VALUES = 1 << 21
EXACT_DELAY = 0.3
"""A mark on a paused frame is treated as a press that came this long after it, every time."""


def in_batches(states: np.ndarray, rows: NDArray[np.intp] | None = None) -> Iterator[np.ndarray]:
    """All of them, or these rows, a few megabytes at a time: they may be camera frames."""
    length = 1 + _BATCH_VALUES // max(1, states.shape[1])
    for start in range(0, len(states if rows is None else rows), length):
        yield (
            states[start : start + length] if rows is None else states[rows[start : start + length]]
        )


def _fingerprint(arrays: Iterable[np.ndarray]) -> str:
    digest = hashlib.blake2b(digest_size=6)
    for array in arrays:
        digest.update(np.ascontiguousarray(array, np.float32).data)
    return digest.hexdigest()


@dataclass(frozen=True)
class Trajectory:
    """One episode, or a stretch of one, with every state."""

    states: np.ndarray
    """Shape (steps + 1, values)."""
    actions: np.ndarray | None = None
    """Shape (steps, values): `actions[t]` was taken in `states[t]`."""
    rewards: Floats | None = None
    terminated: bool = False
    """Whether it reached an end of the task, rather than a time limit or the end of the data."""
    closing: Floats | None = None
    """Where the data lack the state that ended it: that last step's action, then its reward."""
    lacks_end: bool = False
    """Whether the data lack that state."""
    signals: StoredSignals = field(default_factory=StoredSignals)
    first_step: int = 0
    start: Trajectory | None = None
    """For one from the middle of an episode: the state after the reset, if that was kept."""

    def read(self, signals: Sequence[Signal]) -> dict[str, np.ndarray]:
        """A column for each of these that it has, with a value for each state."""
        columns = self.signals.read(s.name for s in signals if s.source != "observation")
        for signal in signals:
            if signal.source == "user" and signal.name not in columns:  # Given through `info`.
                for column in self.signals.read([f"info.{signal.name}"]).values():
                    columns[signal.name] = column
            elif signal.source == "action" and self.actions is not None:
                taken = self.actions[:, signal.index : signal.index + 1]
                columns |= {signal.name: np.append(0.0, taken)} if taken.shape[1] else {}
            elif signal.source == "reward" and self.rewards is not None:
                columns[signal.name] = np.append(0.0, self.rewards)
        return columns

    @property
    def finite(self) -> NDArray[np.bool_]:
        """For each state, whether all its values are."""
        if self.states.dtype.kind != "f":
            return np.ones(len(self.states), bool)
        return np.concatenate([np.isfinite(some).all(axis=1) for some in in_batches(self.states)])

    @cached_property
    def fingerprint(self) -> str:
        """Tells whether a trigger was fitted on this episode, whatever file it comes from."""
        return _fingerprint(in_batches(self.states))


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
    reason: str | None = None
    """The name that the press gave to its objection."""
    session: str = ""

    @cached_property
    def states(self) -> np.ndarray:
        """Shape (frames, values)."""
        states = self.trajectory.states
        return states if len(self.steps) == len(states) else states[self.steps]

    def batches(self) -> Iterator[np.ndarray]:
        """`states`, a part at a time."""
        return in_batches(self.trajectory.states, self.steps)

    @property
    def lags(self) -> Floats:
        """From each frame to `until`."""
        return self.until - self.times

    @cached_property
    def fingerprint(self) -> str:
        return _fingerprint(chain(self.batches(), [self.times.round(3)]))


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
    signals: tuple[Signal, ...] = ()
    """Those of the scene, and those that the task reported."""
    step_seconds: float | None = None
    unread: tuple[int, int] = (0, 0)
    """The watched episodes, and the presses, that a large log's sample left out."""

    @property
    def presses(self) -> int:
        return sum(watch.pressed for watch in self.watches)

    def only(self, watches: Iterable[bool], demonstrations: Iterable[bool]) -> Dataset:
        """With the episodes that these flags keep."""
        kept, shown = compress(self.watches, watches), compress(self.demonstrations, demonstrations)
        return replace(self, watches=list(kept), demonstrations=list(shown))


def joined(datasets: Sequence[Dataset], model: Dataset) -> Dataset:
    """All their episodes, under the task and the spaces of `model`."""
    merged = Dataset(model.space, model.env_id, model.action_space)
    for dataset in datasets:
        merged.watches += dataset.watches
        merged.demonstrations += dataset.demonstrations
        merged.sources += dataset.sources
        merged.notes += dataset.notes
        merged.unread = (merged.unread[0] + dataset.unread[0], merged.unread[1] + dataset.unread[1])
        for operator, seconds in dataset.reaction_checks.items():
            merged.reaction_checks.setdefault(operator, []).extend(seconds)
    merged.signals = tuple({s.name: s for dataset in datasets for s in dataset.signals}.values())
    merged.step_seconds = next((d.step_seconds for d in (model, *datasets) if d.step_seconds), None)
    return merged
