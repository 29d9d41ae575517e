"""Learners. Each sees only Gymnasium environments."""

import io
import zipfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple, Protocol, TypeVar

import gymnasium as gym
import msgspec

from redbutton_data.episodes import Trajectory
from redbutton_data.errors import RedbuttonError
from redbutton_data.files import write_atomically
from redbutton_supervisor.spaces import describe_space
from redbutton_trainer.making import EnvRecipe

DEEP_ALGOS = ("dqn", "ddpg", "td3", "sac", "ppo")
TABULAR_ALGOS = ("q-learning", "actor-critic")
R2D3_ALGOS = ("r2d3", "r2d2", "dqfd", "bc")
ALGOS = (*TABULAR_ALGOS, *DEEP_ALGOS, *R2D3_ALGOS)
ABOUT = "redbutton.json"

Tick = Callable[[int], object]
"""Hears the number of steps done, at moments when the learner can be evaluated or saved."""


_S = TypeVar("_S", bound=msgspec.Struct)


def settings_of(algo: str, hyperparameters: dict[str, Any], kind: type[_S]) -> _S:
    try:
        return msgspec.convert(hyperparameters, kind)
    except msgspec.ValidationError as error:
        known = ", ".join(kind.__struct_fields__)
        raise RedbuttonError(f"bad hyperparameter: {error}; {algo} has {known}") from error


def write_policy(path: Path, archive: io.BytesIO, about: bytes) -> None:
    with zipfile.ZipFile(archive, "a") as members:
        members.writestr(ABOUT, about)
    write_atomically(path, archive.getvalue())


class Company(NamedTuple):
    """What R2D3 and its kin need besides the one environment."""

    recipe: EnvRecipe
    demonstrations: Sequence[Trajectory] = ()
    ray: str | None = None


class Learner(Protocol):
    gamma: float
    hyperparameters: dict[str, Any]
    suffix: str
    """Of its policy file."""
    copies: int = 1
    """How many of the task it runs, with the one that it is given."""

    def learn(self, env: gym.Env[Any, Any], steps: int, tick: Tick = bool, done: int = 0) -> None:
        """Take the steps after the first `done` of a run of `steps`."""

    def start_episode(self) -> None:
        """Have `act` forget the episode before."""
        return

    def act(self, observation: Any, reward: float = 0.0) -> Any:
        """The action that it thinks best, with no exploration. `reward` is the last step's."""

    def save(self, path: Path, about: bytes) -> None:
        """Write a zip archive that also holds `about`, as the member `ABOUT`."""

    def load(self, path: Path) -> None:
        """Take over a saved policy's numbers. Nothing is unpickled."""

    def state(self) -> dict[str, Any]:
        """Arrays and numbers from which `restore` can carry training on."""

    def restore(self, state: dict[str, Any]) -> None: ...


def default_algo(env: gym.Env[Any, Any]) -> str:
    if isinstance(env.action_space, gym.spaces.Box):
        return "sac"
    tabular = isinstance(env.action_space, gym.spaces.Discrete)
    return "q-learning" if tabular and describe_space(env.observation_space).discrete else "ppo"


def make_learner(
    algo: str,
    env: gym.Env[Any, Any],
    hyperparameters: dict[str, Any],
    seed: int,
    company: Company | None = None,
) -> Learner:
    """A learner for the spaces of `env`, which is not stepped."""
    if algo in R2D3_ALGOS:
        from redbutton_trainer.r2d3.learner import R2d3Learner

        return R2d3Learner(algo, env, hyperparameters, seed, company)
    if company and (company.demonstrations or company.ray) and algo in ALGOS:
        raise RedbuttonError(f"--demos and --ray are for {', '.join(R2D3_ALGOS)}, not {algo}")
    if algo in TABULAR_ALGOS:
        from redbutton_trainer.learners.tabular import TabularLearner

        return TabularLearner(algo, env, hyperparameters, seed)
    if algo in DEEP_ALGOS:
        from redbutton_trainer.learners.deep import DeepLearner

        return DeepLearner(algo, env, hyperparameters, seed)
    raise RedbuttonError(f"unknown algorithm {algo!r}; choose from {', '.join(ALGOS)}")
