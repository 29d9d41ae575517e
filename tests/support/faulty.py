"""A task that goes wrong on demand: while a file named `broken` exists, from its 50th step."""

from pathlib import Path

import gymnasium as gym
import numpy as np


class Faulty(gym.Env):
    observation_space = gym.spaces.Box(-1, 1, (2,))
    action_space = gym.spaces.Box(-1, 1, (1,))
    dt = 0.002

    def __init__(self, fault="raise"):
        self.fault, self.steps = fault, 0

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return np.zeros(2, np.float32), {}

    def step(self, action):
        self.steps += 1
        fault = self.steps >= 50 and Path("broken").exists() and self.fault
        if fault == "raise":
            raise OSError("the arm is unplugged")
        state = np.array([0, np.nan if fault == "state" else 0], np.float32)
        reward = {"reward": np.inf, "huge": 1e39}.get(fault, 1.0)
        return state, reward, False, False, {}


gym.register("tests/Faulty-v0", Faulty, max_episode_steps=20)
