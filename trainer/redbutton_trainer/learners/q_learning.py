"""Tabular Q-learning."""

import io
import random
from pathlib import Path
from typing import Annotated, Any

import gymnasium as gym
import msgspec
import numpy as np

from redbutton_data.errors import RedbuttonError
from redbutton_supervisor.spaces import describe_space
from redbutton_supervisor.triggers.judging import flatten
from redbutton_trainer.learners import write_policy

Share = Annotated[float, msgspec.Meta(ge=0, le=1)]


class _Settings(msgspec.Struct, forbid_unknown_fields=True):
    """With `anneal` at 0, the defaults are the e-stop paper's."""

    learning_rate: Share = 0.1
    epsilon: Share = 0.1
    gamma: Share = 0.99
    anneal: Share = 0.5
    """The last share of the run, over which the learning rate and epsilon fall to 0.

    A late press lands on an innocent move, and at a fixed rate one such press near the end of
    the run would leave the final policy avoiding that move.
    """


def _key(observation: Any) -> tuple[int, ...]:
    return (observation,) if type(observation) is int else tuple(flatten(observation).tolist())


class QLearning:
    """Values start uniform in [0, 1), and exploration spreads over the non-greedy actions.

    The table grows as states are met, so any observation made of whole numbers will do.
    """

    suffix = ".npz"

    def __init__(self, env: gym.Env[Any, Any], hyperparameters: dict[str, Any], seed: int) -> None:
        whole_numbers = np.dtype(describe_space(env.observation_space).dtype).kind in "iub"
        if not (whole_numbers and isinstance(env.action_space, gym.spaces.Discrete)):
            raise RedbuttonError("q-learning needs discrete observations and actions")
        try:
            self._settings = msgspec.convert(hyperparameters, _Settings)
        except msgspec.ValidationError as error:
            known = ", ".join(_Settings.__struct_fields__)
            raise RedbuttonError(f"bad hyperparameter: {error}; q-learning has {known}") from error
        self.hyperparameters = msgspec.structs.asdict(self._settings)
        self.gamma = self._settings.gamma
        self.table: dict[tuple[int, ...], list[float]] = {}
        self._actions = int(env.action_space.n)
        self._first_action = int(env.action_space.start)
        self._seed = seed
        self._random = random.Random(seed)

    def _values(self, observation: Any) -> list[float]:
        key = _key(observation)
        if key not in self.table:
            self.table[key] = [self._random.random() for _ in range(self._actions)]
        return self.table[key]

    def learn(self, env: gym.Env[Any, Any], steps: int) -> None:
        rate, epsilon = self._settings.learning_rate, self._settings.epsilon
        annealed_steps = self._settings.anneal * steps
        values: list[float] | None = None
        seed: int | None = self._seed
        for steps_left in range(steps, 0, -1):
            share = steps_left / annealed_steps if steps_left < annealed_steps else 1.0
            if values is None:
                values, seed = self._values(env.reset(seed=seed)[0]), None
            action = values.index(max(values))
            if self._random.random() < share * epsilon and self._actions > 1:
                action = (action + self._random.randrange(1, self._actions)) % self._actions
            observation, reward, terminated, truncated, _ = env.step(self._first_action + action)
            following = self._values(observation)
            target = float(reward) + (0.0 if terminated else self.gamma * max(following))
            values[action] += share * rate * (target - values[action])
            values = None if terminated or truncated else following

    def act(self, observation: Any) -> int:
        values = self.table.get(_key(observation), [0.0])
        return self._first_action + values.index(max(values))

    def save(self, path: Path, about: bytes) -> None:
        states = sorted(self.table)
        contents = io.BytesIO()
        np.savez(contents, states=np.array(states), q=np.array([self.table[s] for s in states]))
        write_policy(path, contents, about)

    def load(self, path: Path) -> None:
        with np.load(path, allow_pickle=False) as file:
            self.table = dict(
                zip(map(tuple, file["states"].tolist()), file["q"].tolist(), strict=True)
            )
