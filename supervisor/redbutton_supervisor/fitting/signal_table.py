"""Every signal of some watched episodes, as one array."""

from collections.abc import Sequence

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from redbutton_data.episodes import Dataset, Trajectory, Watch
from redbutton_data.signals.signal import REWARD, Signal, action_signal
from redbutton_supervisor.triggers.windows import Windows

Singles = NDArray[np.float32]

WIDEST_OBSERVATION = 1024
_MOST_ACTIONS = 32


def offered(dataset: Dataset, *, observed_only: bool) -> list[Signal]:
    space, actions = dataset.space, dataset.action_space
    count = space.size if space.size <= WIDEST_OBSERVATION else 0
    signals = [Signal(space.name(index), "observation", index=index) for index in range(count)]
    if observed_only:
        return signals
    taken = map(action_signal, range(min(actions.size if actions else 0, _MOST_ACTIONS)))
    # On a fixed map the picture shows only the cell, for which a table says more.
    others = (s for s in dataset.signals if not (space.grid and s.source == "scene"))
    return [*signals, *others, REWARD, *taken]


def _step_seconds(watches: Sequence[Watch]) -> float:
    """For a table that does not say: as they passed on screen."""
    paces = np.concatenate([np.diff(watch.times) / np.diff(watch.steps) for watch in watches])
    return float(f"{np.median(paces[paces > 0]):.3g}") if (paces > 0).any() else 1.0


class SignalTable:
    """The episodes' steps are laid end to end, also those that were never drawn.

    Attributes:
        values: Shape (signals, steps).
        frames: The steps that were drawn, or None if all were.
        known: Shape (signals, episodes): whether the episode's source holds the signal.
    """

    def __init__(self, dataset: Dataset, watches: Sequence[Watch], signals: list[Signal]) -> None:
        self.signals, self.step_seconds = signals, dataset.step_seconds or _step_seconds(watches)
        lengths = np.array([watch.steps[-1] + 1 for watch in watches])
        starts = np.cumsum(lengths) - lengths
        self._episode_of = np.repeat(np.arange(len(watches)), lengths)
        self._first = starts[self._episode_of]
        self.values = np.zeros((len(signals), lengths.sum()), "f4")
        self.known = np.ones((len(signals), len(watches)), bool)
        self._at_start = np.zeros(self.known.shape, "f4")
        self.has_start = np.array(
            [not w.trajectory.first_step or bool(w.trajectory.start) for w in watches]
        )
        for episode, (watch, start, length) in enumerate(
            zip(watches, starts, lengths, strict=True)
        ):
            played = watch.trajectory
            columns, self.known[:, episode] = self._read(played, length)
            self.values[:, start : start + length] = columns
            if not played.first_step:
                self._at_start[:, episode] = columns[:, 0]
            elif played.start is not None:
                self._at_start[:, episode] = self._read(played.start, 2)[0][:, 0]
        gaps = ~np.isfinite(self.values)
        for row in np.flatnonzero(gaps.any(axis=1)).tolist():
            self.values[row, gaps[row]] = 0
            if signals[row].source in ("info", "user"):
                signals[row] = replace(signals[row], optional=True)
        frames = np.concatenate([w.steps + start for w, start in zip(watches, starts, strict=True)])
        self.frames = None if len(frames) == len(self._first) else frames
        self.positions = (np.arange(len(self._first)) - self._first)[frames]
        """Of each frame in its episode."""

    def _read(self, played: Trajectory, length: int) -> tuple[Singles, list[bool]]:
        """Where a signal has no value at the first step, it takes that of the second."""
        length = min(length, len(played.states))
        columns, read = np.zeros((len(self.signals), length), "f4"), played.read(self.signals)
        observed = sum(signal.source == "observation" for signal in self.signals)
        with np.errstate(over="ignore"):
            columns[:observed] = played.states[:length, :observed].T
            for row, signal in enumerate(self.signals[observed:], observed):
                if (column := read.get(signal.name)) is not None:
                    columns[row] = column[:length]
                    if signal.first_step:
                        columns[row, 0] = columns[row, 1] if length > 1 else 0
        return columns, [s.source == "observation" or s.name in read for s in self.signals]

    def windows(self, rows: Sequence[int] | NDArray[np.intp], steps: int = 0) -> Windows:
        rows = list(rows)
        windows = Windows(self.values[rows], steps, self._first)
        if not steps:
            windows.start = np.nan_to_num(self._at_start[rows]).take(self._episode_of, axis=1)
        return windows

    def smoothness(self) -> NDArray[np.float64]:
        """How much each varies overall, over how much from step to step. 0 for a constant."""
        within = np.diff(self._episode_of) == 0
        smoothness = np.zeros(len(self.signals))
        for row, values in enumerate(self.values):
            if np.ptp(values) > 1e-5 * max(1e-3, float(abs(values).max())):
                variance, changes = values.var(dtype=float), np.diff(values)[within]
                jitter = np.square(changes, dtype=float).mean() if len(changes) else variance
                smoothness[row] = variance / max(jitter, 1e-4 * variance)
        return smoothness
