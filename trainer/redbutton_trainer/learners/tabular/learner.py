"""Tabular Q-learning and actor-critic, on any environment whose observations are whole numbers."""

import random
from typing import Annotated, Any

import gymnasium as gym
import msgspec
import numpy as np

from redbutton_data.errors import RedbuttonError
from redbutton_supervisor.signals.spaces import describe_space
from redbutton_supervisor.triggers.judging import flatten
from redbutton_trainer.learners.base import Learner, Setup, Tick, settings_of
from redbutton_trainer.learners.tabular import rules

Share = Annotated[float, msgspec.Meta(ge=0, le=1)]


class _ActorCriticSettings(msgspec.Struct, forbid_unknown_fields=True):
    """The defaults are the e-stop paper's."""

    learning_rate: Share = 1e-3
    gamma: Share = 0.99
    anneal: Share = 0.0


class _QLearningSettings(_ActorCriticSettings):
    """With `anneal` at 0, the defaults are the e-stop paper's."""

    learning_rate: Share = 0.1
    epsilon: Share = 0.1
    anneal: Share = 0.5
    """The last share of the run, over which the learning rate and epsilon fall to 0.

    A late press lands on an innocent move, and at a fixed rate one such press near the end of
    the run would leave the final policy avoiding that move.
    """


def _key(observation: Any) -> tuple[int, ...]:
    return (observation,) if type(observation) is int else tuple(flatten(observation).tolist())


class TabularLearner(Learner):
    """The table grows as states are met."""

    def __init__(self, setup: Setup) -> None:
        algo, env, hyperparameters, seed, *_ = setup
        whole_numbers = np.dtype(describe_space(env.observation_space).dtype).kind in "iub"
        if not (whole_numbers and isinstance(env.action_space, gym.spaces.Discrete)):
            raise RedbuttonError(f"{algo} needs discrete observations and actions")
        self._critic = algo == "actor-critic"
        kind = _ActorCriticSettings if self._critic else _QLearningSettings
        self._settings = settings_of(algo, hyperparameters, kind)
        self.hyperparameters = msgspec.structs.asdict(self._settings)
        self.gamma = self._settings.gamma
        self.table: list[float] = []
        self._rows: dict[tuple[int, ...], int] = {}
        self._actions = int(env.action_space.n)
        self._first_action = int(env.action_space.start)
        self._seed = seed
        self._random = random.Random(seed)

    def rule(self, steps: int) -> rules.UpdateRule:
        settings, epsilon = self._settings, self.hyperparameters.get("epsilon", 0)
        rates = float(settings.learning_rate), float(epsilon), float(settings.gamma)
        annealed = float(settings.anneal * steps)
        return rules.UpdateRule(self._critic, self._actions, *rates, steps, annealed)

    def _row(self, observation: Any) -> int:
        if (row := self._rows.get(key := _key(observation))) is None:
            row = self._rows[key] = len(self.table)
            draws = [self._random.random() for _ in range(self._actions)]
            self.table += rules.first_row(self._critic, draws)
        return row

    def train(self, env: gym.Env, steps: int, tick: Tick, done: int) -> None:
        rule, table, chances = self.rule(steps), self.table, [0.0] * self._actions
        seed: int | None = self._seed + done
        at, discount = -1, 1.0
        for step in range(done, steps):
            if at < 0:
                at, discount, seed = self._row(env.reset(seed=seed)[0]), 1.0, None
            action = rules.choose(table, at, rule, step, self._random.random(), chances)
            observation, reward, ends, truncated, _ = env.step(self._first_action + action)
            after, reward = self._row(observation), float(reward)
            rules.update(table, at, rule, step, action, reward, after, ends, discount, chances)
            at = -1 if ends or truncated else after
            discount = rules.discounted(discount, rule.gamma)
            tick(step + 1)

    def act(self, observation: Any, reward: float = 0.0) -> int:
        at = self._rows.get(_key(observation))
        best = 0 if at is None else rules.greedy(self.table, at, self._actions)
        return self._first_action + best

    def state(self) -> dict[str, Any]:
        states = sorted(self._rows)
        width = len(self.table) // max(1, len(states))
        rows = [self.table[at : at + width] for at in map(self._rows.__getitem__, states)]
        return {"states": np.array(states), "table" if self._critic else "q": np.array(rows)}

    def restore(self, state: dict[str, Any]) -> None:
        rows = state["table" if self._critic else "q"]
        self.table = rows.ravel().tolist()
        keys = map(tuple, state["states"].tolist())
        self._rows = {key: number * rows.shape[1] for number, key in enumerate(keys)}
