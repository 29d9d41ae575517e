"""An episode as it is played."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, Protocol

import gymnasium as gym
import numpy as np

from redbutton_data import scenes
from redbutton_data.episodes import Dataset, Trajectory
from redbutton_data.log.rows import Ending
from redbutton_supervisor.signals.capture import Capture, state_space_of
from redbutton_supervisor.signals.spaces import describe_space, env_id_of
from redbutton_supervisor.stops.transition import ending_of
from redbutton_supervisor.triggers.judging import flatten
from redbutton_trainer.tasks.catalogue import profile_for

STEP_CAP = 1000
"""For a task with no time limit."""


class Play:
    """One episode, from its reset. With a `capture`, it keeps a snapshot of each state."""

    def __init__(self, env: gym.Env, seed: int | None, capture: Capture | None = None) -> None:
        self._env, self._capture = env, capture
        self.states: list[Any] = []
        self.actions: list[Any] = []
        self.rewards: list[float] = []
        self.snapshots: list[scenes.Snapshot] = []
        self.ending: Ending | None = None
        self._observe(env.reset(seed=seed)[0])

    def _observe(self, observation: Any) -> None:
        self.observation = observation
        self.states.append(flatten(observation).copy())
        if capture := self._capture:
            picture = capture.picture
            self.snapshots.append(picture() if picture else capture.snapshot(self.states[-1]))

    def step(self, action: Any) -> float:
        """Returns the reward."""
        observation, reward, terminated, truncated, _ = self._env.step(action)
        self.actions.append(flatten(action).copy())
        self.rewards.append(float(reward))
        self.ending = ending_of(terminated, truncated)
        self._observe(observation)
        return self.rewards[-1]

    @property
    def task_return(self) -> float:
        return sum(self.rewards)

    def trajectory(self) -> Trajectory:
        arrays = np.array(self.states), np.array(self.actions), np.array(self.rewards)
        return Trajectory(*arrays, self.ending == "terminated")


class Policy(Protocol):
    def start_episode(self) -> None: ...

    def act(self, observation: Any, reward: float = 0.0) -> Any: ...


def step_limit(env: gym.Env) -> int:
    return (env.spec and env.spec.max_episode_steps) or STEP_CAP


def roll_outs(
    env: gym.Env, policy: Policy | Callable[[Any], Any], episodes: int, seed: int
) -> Iterator[Play]:
    cap = step_limit(env)
    for episode in range(episodes):
        play, reward = Play(env, None if episode else seed), 0.0
        if not callable(policy):
            policy.start_episode()
        while play.ending is None and len(play.actions) < cap:
            seen = play.observation
            reward = play.step(policy(seen) if callable(policy) else policy.act(seen, reward))
        yield play


def dataset_of(plays: Iterable[Play], env: gym.Env) -> Dataset:
    demonstrations = [play.trajectory() for play in plays]
    spaces = state_space_of(env, profile_for(env)), env_id_of(env), describe_space(env.action_space)
    return Dataset(*spaces, demonstrations=demonstrations)
