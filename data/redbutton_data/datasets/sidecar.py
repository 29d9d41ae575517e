"""What npz and Minari exports carry besides their arrays, so that they fit as their log does."""

from dataclasses import replace
from typing import Annotated, Any

import msgspec
import numpy as np

from redbutton_data.episodes import Dataset, Trajectory, Watch
from redbutton_data.errors import RedbuttonError
from redbutton_data.signals.signal import Signal
from redbutton_data.signals.stored import StoredSignals
from redbutton_data.spaces import Space

NAME = "redbutton"
SIGNALS = "watched_signals"
"""The array with a row for each state of each episode that has a watch."""


class StoredWatch(msgspec.Struct, frozen=True):
    episode: int
    """Its position among the exported episodes."""
    operator: str
    steps: list[int]
    times: list[float]
    until: float
    pressed: bool
    exact: bool
    reason: str | None = None
    session: str = ""
    first_step: int = 0

    @classmethod
    def of(cls, episode: int, watch: Watch) -> StoredWatch:
        seen = (watch.operator, watch.steps.tolist(), watch.times.tolist())
        outcome = (watch.until, watch.pressed, watch.exact, watch.reason, watch.session)
        fields: tuple[Any, ...] = (*seen, *outcome, watch.trajectory.first_step)
        return cls(episode, *fields)

    def of_episode(self, episode: Trajectory) -> Watch:
        played, steps = replace(episode, first_step=self.first_step), np.array(self.steps)
        outcome = (self.until, self.pressed, self.exact, self.reason, self.session)
        return Watch(self.operator, played, steps, np.array(self.times), *outcome)


class Sidecar(msgspec.Struct):
    env_id: str | None
    observation_space: Space
    action_space: Space | None
    reaction_checks: dict[str, list[float]]
    watches: list[StoredWatch] = []
    demonstrations: list[int] = []
    """The positions of the episodes that are whole, ended by themselves and drew no press."""
    signals: tuple[Signal, ...] = ()
    step_seconds: Annotated[float, msgspec.Meta(gt=0)] | None = None


def with_sidecar(plain: Dataset, encoded: bytes, signals: np.ndarray | None) -> Dataset:
    """`plain` has every exported episode, in order, as a demonstration."""
    sidecar, episodes = msgspec.json.decode(encoded, type=Sidecar), plain.demonstrations
    try:
        start, names = 0, [signal.name for signal in sidecar.signals]
        for position in sorted({stored.episode for stored in sidecar.watches}) if names else ():
            rows = np.arange(len(episodes[position].states)) + start
            columns = dict(zip(names, np.asarray(signals, "f4")[rows].T, strict=True))
            episodes[position] = replace(episodes[position], signals=StoredSignals(columns))
            start += len(rows)
        watches = [stored.of_episode(episodes[stored.episode]) for stored in sidecar.watches]
        fits = all(len(watch.states) == len(watch.times) > 0 for watch in watches)
        whole = [episodes[position] for position in sidecar.demonstrations]
    except IndexError, ValueError:
        fits = False
    if not fits or sidecar.observation_space.size != plain.space.size:
        raise RedbuttonError("its record of presses no longer matches its episodes")
    spaces = (sidecar.observation_space, plain.env_id or sidecar.env_id, sidecar.action_space)
    about: dict[str, Any] = {"signals": sidecar.signals, "step_seconds": sidecar.step_seconds}
    return replace(Dataset(*spaces, watches, whole, sidecar.reaction_checks), **about)
