"""A task that notes each move in a file, and that can be open only once, as a real robot can."""

import ctypes
import os
from pathlib import Path

import gymnasium as gym

ROBOT = "tests.support.robot:tests/Robot-v0"


def moves():
    return Path("moves").stat().st_size if Path("moves").exists() else 0


class Robot(gym.Env):
    """Pays 1 a step. With `chatter`, it prints that many lines each way that a library can."""

    observation_space = gym.spaces.Discrete(10_000)
    action_space = gym.spaces.Discrete(2)

    def __init__(self, length=20, chatter=0, breaks_at=None):
        Path("port").touch(exist_ok=False)
        self.length, self.breaks_at = length, breaks_at
        for _ in range(chatter):
            print("hello from Python")
            os.write(1, b"hello from a descriptor\n")
            ctypes.CDLL(None).puts(b"hello from C, which prints this as it exits")

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.place = 0
        return 0, {}

    def step(self, action):
        if moves() == self.breaks_at:
            raise OSError("the arm is unplugged")
        with Path("moves").open("ab") as file:
            file.write(b".")
        self.place += 1
        return self.place, 1.0, self.place == self.length, False, {}

    def close(self):
        Path("port").unlink()


gym.register("tests/Robot-v0", Robot)
