"""What npz and Minari exports carry besides their arrays, so that they fit as their log does."""

import msgspec
import numpy as np

from redbutton_data.episodes import Dataset, Trajectory, Watch
from redbutton_data.errors import RedbuttonError
from redbutton_data.spaces import Space

NAME = "redbutton"


class StoredWatch(msgspec.Struct, frozen=True):
    episode: int
    """Its position among the exported episodes."""
    operator: str
    steps: list[int]
    times: list[float]
    until: float
    pressed: bool
    exact: bool

    @classmethod
    def of(cls, episode: int, watch: Watch) -> "StoredWatch":
        frames = watch.steps.tolist(), watch.times.tolist()
        return cls(episode, watch.operator, *frames, watch.until, watch.pressed, watch.exact)

    def of_episode(self, episode: Trajectory) -> Watch:
        frames = np.array(self.steps), np.array(self.times)
        return Watch(self.operator, episode, *frames, self.until, self.pressed, self.exact)


class Sidecar(msgspec.Struct):
    env_id: str | None
    observation_space: Space
    action_space: Space | None
    reaction_checks: dict[str, list[float]]
    watches: list[StoredWatch] = []
    demonstrations: list[int] = []
    """The positions of the episodes that are whole, ended by themselves and drew no press."""


def with_sidecar(plain: Dataset, encoded: bytes) -> Dataset:
    """`plain` has every exported episode, in order, as a demonstration."""
    sidecar, episodes = msgspec.json.decode(encoded, type=Sidecar), plain.demonstrations
    try:
        watches = [stored.of_episode(episodes[stored.episode]) for stored in sidecar.watches]
        fits = all(len(watch.states) == len(watch.times) > 0 for watch in watches)
        whole = [episodes[position] for position in sidecar.demonstrations]
    except IndexError:
        fits = False
    if not fits or sidecar.observation_space.size != plain.space.size:
        raise RedbuttonError("its record of presses no longer matches its episodes")
    spaces = (sidecar.observation_space, plain.env_id or sidecar.env_id, sidecar.action_space)
    return Dataset(*spaces, watches, whole, sidecar.reaction_checks)
