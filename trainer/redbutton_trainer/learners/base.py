"""What every learner offers."""

import abc
import io
import zipfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, BinaryIO, Literal, NamedTuple

import gymnasium as gym
import msgspec
import numpy as np

from redbutton_data.episodes import Trajectory
from redbutton_data.errors import RedbuttonError
from redbutton_data.files import write_atomically
from redbutton_supervisor.stops.monitor import Monitor
from redbutton_supervisor.stops.wrapper import StopWrapper
from redbutton_supervisor.triggers.trigger import Trigger
from redbutton_trainer.tasks.recipe import EnvRecipe

ABOUT = "redbutton.json"

Tick = Callable[[int], object]
"""Hears the number of steps done, at moments when the learner can be evaluated or saved."""


class Setup(NamedTuple):
    algo: str
    env: gym.Env
    """For its spaces. It is not stepped."""
    hyperparameters: dict[str, Any]
    seed: int
    recipe: EnvRecipe | None = None
    """For a learner that opens more copies of the task. None if it is only to act."""
    demonstrations: Sequence[Trajectory] = ()
    ray: str | None = None


class Learner(abc.ABC):
    """A subclass is made from a `Setup`, and named in `registry.LEARNERS`."""

    gamma: float
    hyperparameters: dict[str, Any]
    """With its defaults filled in."""
    suffix = ".npz"
    """Of its policy file."""
    network_settings: tuple[str, ...] = ()
    """The hyperparameters that a saved policy needs to load and act. No others are trusted."""
    copies = 1
    """How many of the task it runs, with the one that it is given."""
    loop: Literal["compiled", "stable-baselines3"] | None = None
    """What runs its updates, where there is a choice."""
    loop_reason: str | None = None
    """Why it is not the compiled one."""

    def learn(self, env: gym.Env, steps: int, tick: Tick | None = None, done: int = 0) -> None:
        """Take the steps after the first `done` of a run of `steps`."""
        monitor = env.monitor if isinstance(env, StopWrapper) else Monitor()
        known = monitor.triggers
        self.triggers_changed(known)

        def after_steps(done: int) -> None:
            nonlocal known
            if monitor.triggers is not known:
                known = monitor.triggers
                self.triggers_changed(known)
            if tick is not None:
                tick(done)

        self.train(env, steps, after_steps, done)

    @abc.abstractmethod
    def train(self, env: gym.Env, steps: int, tick: Tick, done: int) -> None:
        """The loop of `learn`. If `env` is a `StopWrapper`, it has each step's `transition`."""

    def triggers_changed(self, triggers: tuple[Trigger, ...]) -> None:
        """Hears what is in force: at the start, and at the first tick after each change."""
        return

    def start_episode(self) -> None:
        """Have `act` forget the episode before."""
        return

    @abc.abstractmethod
    def act(self, observation: Any, reward: float = 0.0) -> Any:
        """The action that it thinks best, with no exploration. `reward` is the last step's."""

    @abc.abstractmethod
    def state(self) -> dict[str, Any]:
        """Arrays and numbers from which `restore` can carry training on."""

    @abc.abstractmethod
    def restore(self, state: dict[str, Any]) -> None: ...

    def save(self, path: Path, about: bytes) -> None:
        """Write a zip archive that also holds `about`, as the member `ABOUT`."""
        archive = io.BytesIO()
        self.write_policy(archive)
        with zipfile.ZipFile(archive, "a") as members:
            members.writestr(ABOUT, about)
        write_atomically(path, archive.getvalue())

    def write_policy(self, archive: io.BytesIO) -> None:
        np.savez(archive, **self.state())

    def load(self, archive: BinaryIO) -> None:
        """Take over a saved policy's numbers. Nothing is unpickled."""
        with np.load(archive, allow_pickle=False) as file:
            self.restore(dict(file))


def settings_of[S: msgspec.Struct](algo: str, hyperparameters: dict[str, Any], kind: type[S]) -> S:
    try:
        return msgspec.convert(hyperparameters, kind)
    except msgspec.ValidationError as error:
        known = ", ".join(kind.__struct_fields__)
        raise RedbuttonError(f"bad hyperparameter: {error}; {algo} has {known}") from error
