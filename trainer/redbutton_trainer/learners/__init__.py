"""Learners. Each sees only a Gymnasium environment."""

import io
import zipfile
from pathlib import Path
from typing import Any, Protocol

import gymnasium as gym

from redbutton_data.errors import RedbuttonError
from redbutton_data.files import write_atomically
from redbutton_supervisor.spaces import describe_space

DEEP_ALGOS = ("dqn", "ddpg", "td3", "sac", "ppo")
ALGOS = ("q-learning", *DEEP_ALGOS)
ABOUT = "redbutton.json"


def write_policy(path: Path, archive: io.BytesIO, about: bytes) -> None:
    with zipfile.ZipFile(archive, "a") as members:
        members.writestr(ABOUT, about)
    write_atomically(path, archive.getvalue())


class Learner(Protocol):
    gamma: float
    hyperparameters: dict[str, Any]
    suffix: str
    """Of its policy file."""

    def learn(self, env: gym.Env[Any, Any], steps: int) -> None: ...

    def act(self, observation: Any) -> Any:
        """The action that it thinks best, with no exploration."""

    def save(self, path: Path, about: bytes) -> None:
        """Write a zip archive that also holds `about`, as the member `ABOUT`."""

    def load(self, path: Path) -> None:
        """Take over a saved policy's numbers. Nothing is unpickled."""


def default_algo(env: gym.Env[Any, Any]) -> str:
    if isinstance(env.action_space, gym.spaces.Box):
        return "sac"
    tabular = isinstance(env.action_space, gym.spaces.Discrete)
    return "q-learning" if tabular and describe_space(env.observation_space).discrete else "ppo"


def make_learner(
    algo: str, env: gym.Env[Any, Any], hyperparameters: dict[str, Any], seed: int
) -> Learner:
    """A learner for the spaces of `env`, which is not stepped."""
    if algo == "q-learning":
        from redbutton_trainer.learners.q_learning import QLearning

        return QLearning(env, hyperparameters, seed)
    if algo in DEEP_ALGOS:
        from redbutton_trainer.learners.deep import DeepLearner

        return DeepLearner(algo, env, hyperparameters, seed)
    raise RedbuttonError(f"unknown algorithm {algo!r}; choose from {', '.join(ALGOS)}")
