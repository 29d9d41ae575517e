"""Tiny tasks for R2D3."""

import gymnasium as gym
import numpy as np


class Cue(gym.Env):
    """Shows a side, goes blank for `wait` steps, and then pays for choosing that side."""

    observation_space = gym.spaces.Discrete(4)
    action_space = gym.spaces.Discrete(2)

    def __init__(self, wait=3):
        self.wait = wait

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.side, self.left = int(self.np_random.integers(2)), self.wait
        return self.side, {}

    def step(self, action):
        self.left -= 1
        if self.left < 0:
            return 2, float(action == self.side), True, False, {}
        # Walking on takes action 0, so that the last action cannot carry the cue.
        return 2 + (self.left == 0), 0.0, bool(action), False, {}


class Spot(gym.Env):
    """Pays for naming the half of the picture that a square is in, or for passing if told to."""

    observation_space = gym.spaces.Dict(
        pixels=gym.spaces.Box(0, 255, (16, 16, 3), np.uint8), told=gym.spaces.Discrete(2)
    )
    action_space = gym.spaces.Discrete(3)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        row, column, self.answer = self.np_random.integers([12, 4, 3])
        pixels = self.np_random.integers(60, size=(16, 16, 3), dtype=np.uint8)
        side = self.answer if self.answer < 2 else self.np_random.integers(2)
        pixels[row : row + 4, column + 8 * side :][:, :4] = 255
        return {"pixels": pixels, "told": int(self.answer == 2)}, {}

    def step(self, action):
        blank = {"pixels": np.zeros((16, 16, 3), np.uint8), "told": 0}
        return blank, float(action == self.answer), True, False, {}


gym.register("tests/Cue-v0", Cue)
gym.register("tests/Spot-v0", Spot)
