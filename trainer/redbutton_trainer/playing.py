"""An episode as it is played."""

from typing import Any

import gymnasium as gym
import numpy as np

from redbutton_data import scenes
from redbutton_data.episodes import Trajectory
from redbutton_data.log.rows import Ending
from redbutton_supervisor.capture import Capture
from redbutton_supervisor.stop_wrapper import ending_of
from redbutton_supervisor.triggers.judging import flatten

STEP_CAP = 1000
"""For a task with no time limit."""


class Play:
    """One episode, from its reset. With a `capture`, it keeps a snapshot of each state."""

    def __init__(
        self, env: gym.Env[Any, Any], seed: int | None, capture: Capture | None = None
    ) -> None:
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
