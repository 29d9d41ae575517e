"""A log's episodes with their stop flags, for export in any format."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from redbutton_data.datasets.arrays import Array
from redbutton_data.datasets.sidecar import Sidecar, StoredWatch
from redbutton_data.episodes import EXACT_DELAY, Watch, joined
from redbutton_data.errors import RedbuttonError
from redbutton_data.log.reading import SessionReader, Stretch
from redbutton_data.signals.signal import Signal


class Exported(NamedTuple):
    """One stored stretch of an episode."""

    session: str
    episode: int
    stretch: Stretch
    ending: str
    """The episode's, if the stretch reaches it."""
    watches: list[Watch]
    is_demonstration: bool

    def signals(self, signals: Sequence[Signal]) -> Array:
        """Shape (states, signals). NaN is for what was not reported, or not watched."""
        trajectory = self.stretch.trajectory
        columns = trajectory.read(signals) if self.watches else {}
        values = np.full((len(signals), len(trajectory.states)), np.nan, "f4")
        for row, signal in zip(values, signals, strict=True):
            row[:] = columns.get(signal.name, np.nan)
        return values.T

    def flag(self, ending: str) -> Array:
        """For each state, whether the episode ended there in that way."""
        flags = np.zeros(len(self.stretch.trajectory.states), bool)
        flags[-1] = self.ending == ending
        return flags

    def pressed(self, watches: Sequence[Watch] | None = None) -> Array:
        """For each state, whether a press came while it was on screen, or a mark was put on it."""
        flags = np.zeros(len(self.stretch.trajectory.states), bool)
        for watch in self.watches if watches is None else watches:
            frame = abs(watch.lags - EXACT_DELAY).argmin() if watch.exact else -1
            flags[watch.steps[frame]] |= watch.pressed
        return flags


class Export:
    """Iterating gives the episodes, one at a time, and fills in `sidecar`."""

    def __init__(self, readers: Sequence[SessionReader], *, signals: bool = True) -> None:
        kinds = {(r.info.env_id, r.info.observation_space.size) for r in readers}
        if len(kinds) > 1:
            names = " and ".join(sorted(env_id for env_id, _ in kinds))
            raise RedbuttonError(f"the sessions mix {names}; choose with --env or --session")
        self._readers, info = readers, readers[0].info
        self.env_id, self.space = info.env_id, info.observation_space
        self.actions = info.action_space
        each = [reader.empty_dataset() for reader in readers]
        about = joined(each, each[0])
        self.sidecar = Sidecar(self.env_id, self.space, self.actions, about.reaction_checks)
        wanted = signals and any(reader.judged() for reader in readers)
        distinct = {signal.name.lower(): signal for signal in about.signals if wanted}
        self.sidecar.signals, self.sidecar.step_seconds = (*distinct.values(),), about.step_seconds
        self.episodes = self.steps = 0

    def __iter__(self) -> Iterator[Exported]:
        for reader in self._readers:
            for episode, row in reader.episodes.items():
                stretches = reader.stretches(episode)
                watches = reader.watches(episode, stretches)
                if row.evaluation and not watches:
                    continue
                for stretch in (stretch for stretch in stretches if len(stretch.rewards)):
                    ending = row.ending if stretch.last_step == row.steps else "unfinished"
                    own = [watch for watch in watches if watch.trajectory is stretch.trajectory]
                    whole = reader.is_demonstration(episode, stretch)
                    self._count(stretch, own, whole)
                    yield Exported(reader.info.uuid, episode, stretch, ending, own, whole)
        if not self.episodes:
            raise RedbuttonError("no steps are stored in those sessions; see --keep-all")

    def _count(self, stretch: Stretch, watches: list[Watch], whole: bool) -> None:
        self.sidecar.watches += [StoredWatch.of(self.episodes, watch) for watch in watches]
        self.sidecar.demonstrations += [self.episodes] if whole else []
        self.episodes += 1
        self.steps += len(stretch.rewards)
