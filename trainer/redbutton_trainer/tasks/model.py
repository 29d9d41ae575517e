"""A task's exact model, and what can be worked out from it."""

import itertools
from collections.abc import Iterator
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np
from gymnasium.envs import toy_text
from numpy.typing import NDArray

from redbutton_data.episodes import Floats
from redbutton_trainer.tasks.checked import PLAIN_WRAPPERS
from redbutton_trainer.tasks.envs.lake import EscapeLake

Integers = NDArray[np.int64]
Flags = NDArray[np.bool_]

# By exact type: a subclass may step otherwise than its `P` says.
_KNOWN = (EscapeLake, toy_text.FrozenLakeEnv, toy_text.CliffWalkingEnv, toy_text.TaxiEnv)
_TOLERANCE = 1e-9


class Model(NamedTuple):
    """The first four have the shape (states, actions, outcomes)."""

    chances: Floats
    arrivals: Integers
    rewards: Floats
    ends: Flags
    starts: Floats
    """The chance of starting in each state."""
    time_limit: int = 0
    """0 for none."""

    def stopped(self, stops: Flags, stop_reward: float = 0.0) -> Model:
        """The e-stop variant, in which arriving in any of these states ends the episode."""
        stopping = stops[self.arrivals]
        rewards = np.where(stopping, stop_reward, self.rewards)
        return self._replace(rewards=rewards, ends=self.ends | stopping)


def model_of(env: gym.Env) -> Model | None:
    """None unless the model is sure to describe `env`, wrappers and all."""
    core: Any = env
    while type(core) in PLAIN_WRAPPERS:
        core = core.env
    if type(core) not in _KNOWN or getattr(core, "fickle_passenger", False):
        return None
    most = max(len(outcomes) for actions in core.P.values() for outcomes in actions.values())
    table = np.zeros((4, len(core.P), len(core.P[0]), most))
    for state, actions in core.P.items():
        for action, outcomes in actions.items():
            table[:, state, action, : len(outcomes)] = np.transpose(outcomes)
    chances, arrivals, rewards, ends = table
    starts = np.asarray(core.initial_state_distrib, float)
    time_limit = (env.spec and env.spec.max_episode_steps) or 0
    return Model(chances, arrivals.astype(np.int64), rewards, ends > 0, starts, time_limit)


def sweeps(model: Model, gamma: float) -> Iterator[Floats]:
    """Value iteration: the best action values with 1, 2, 3 and more steps to go."""
    expected, carried = (model.chances * model.rewards).sum(axis=2), gamma * model.chances
    carried, values = carried * ~model.ends, np.zeros(len(expected))
    while True:
        action_values = expected + np.einsum("sak,sak->sa", carried, values[model.arrivals])
        yield action_values
        values = action_values.max(axis=1)


def best_action_values(model: Model, gamma: float) -> Floats:
    """For a gamma below 1."""
    pairs = itertools.pairwise(itertools.islice(sweeps(model, gamma), 0, None, 50))
    return next(new for old, new in pairs if abs(new - old).max() < _TOLERANCE)


def best_value(model: Model, gamma: float) -> float:
    return float(model.starts @ best_action_values(model, gamma).max(axis=1))


def _moves(model: Model, policy: Integers, weights: Floats) -> Floats:
    """Shape (states, states): the sum of `weights` over the outcomes that lead between them."""
    states = np.arange(len(policy))
    pairs = states[:, None] * len(policy) + model.arrivals[states, policy]
    sums = np.bincount(pairs.ravel(), weights[states, policy].ravel(), len(policy) ** 2)
    return np.asarray(sums, float).reshape(len(policy), -1)


def value_of(model: Model, policy: Integers, gamma: float) -> float:
    """The discounted value at the start of taking `policy[state]`, with no time limit."""
    states = np.arange(len(policy))
    rewards = (model.chances[states, policy] * model.rewards[states, policy]).sum(axis=1)
    moves = _moves(model, policy, model.chances * ~model.ends)
    return float(model.starts @ np.linalg.solve(np.eye(len(policy)) - gamma * moves, rewards))


def hitting_chances(model: Model, policy: Integers) -> Floats:
    """For each state, the chance that an episode ever visits it."""
    size = len(policy)
    # A discount just below 1 keeps the visits finite where the policy goes round for ever.
    moves = (1 - 1e-11) * _moves(model, policy, model.chances * ~model.ends)
    visits = np.linalg.inv(np.eye(size) - moves)
    from_start = model.starts @ visits
    as_the_end = from_start @ _moves(model, policy, model.chances * model.ends)
    chances: Floats = np.clip(from_start / visits.diagonal() + as_the_end, 0, 1)
    return chances
