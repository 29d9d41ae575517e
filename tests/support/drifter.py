"""A task that behaves in one way at first, and later finds another way to offend."""

import gymnasium as gym
import numpy as np


class Drifter(gym.Env):
    """Drifts along x at a random speed, and after `changes_at` steps in all, along y instead."""

    observation_space = gym.spaces.Box(-np.inf, np.inf, (2,), np.float64)
    action_space = gym.spaces.Box(-1, 1, (1,), np.float32)
    dt = 0.05

    def __init__(self, changes_at=2000):
        self.changes_at, self.steps, self.random = changes_at, 0, np.random.default_rng(0)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.place, self.speed = np.zeros(2), self.random.uniform(-0.02, 0.02, 2) / 4
        self.speed[int(self.steps >= self.changes_at)] = self.random.uniform(0.005, 0.05)
        return self.place.copy(), {}

    def step(self, action):
        self.place += self.speed + self.random.normal(0, 0.004, 2)
        self.steps += 1
        return self.place.copy(), 1.0, False, False, {}


def too_far(state):
    return max(state) > 1


gym.register("tests/Drifter-v0", Drifter, max_episode_steps=60)
