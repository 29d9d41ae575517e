"""Measuring a policy on the task as it is, with no stops."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import gymnasium as gym

STEP_CAP = 1000
"""For a task with no time limit."""


class RollOut(NamedTuple):
    observations: list[Any]
    actions: list[Any]
    task_return: float
    terminated: bool


def roll_outs(
    env: gym.Env[Any, Any], act: Callable[[Any], Any], episodes: int, seed: int
) -> Iterator[RollOut]:
    cap = (env.spec and env.spec.max_episode_steps) or STEP_CAP
    for episode in range(episodes):
        observations = [env.reset(seed=None if episode else seed)[0]]
        actions: list[Any] = []
        total, terminated, truncated = 0.0, False, False
        while not (terminated or truncated or len(actions) == cap):
            actions.append(act(observations[-1]))
            observation, reward, terminated, truncated, _ = env.step(actions[-1])
            observations.append(observation)
            total += float(reward)
        yield RollOut(observations, actions, total, bool(terminated))
