"""The two sides of the soak. Each keeps a journal of its own, to check the log against.

The trainer imports this for its task. Run as a module, it is a console that presses by script.
"""

import json
import os
import random
import sys
import time

import gymnasium as gym
import numpy as np

from redbutton.console import button
from redbutton_supervisor.link import invitations
from redbutton_supervisor.live import session
from tests.support.link import BareConsole

# The pauses that a person needs would stretch 10,000 presses over hours.
session.HOLD_AFTER_PRESS_SECONDS = button.BURST_SECONDS = button.LATE_PRESS_SECONDS = 0
LENGTH = 6


def note(journal, **entry):
    with open(journal, "ab", buffering=0) as file:  # noqa: PTH123
        file.write(json.dumps(entry).encode() + b"\n")


class Named(gym.Env):
    """Each episode shows a name of its own. The journal lists those that were cut short."""

    observation_space = gym.spaces.Box(0, 1 << 20, (3,), np.int64)
    action_space = gym.spaces.Discrete(2)
    dt = 0.004
    name = None

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        if self.name and self.steps < LENGTH:
            note("cut.jsonl", name=self.name, steps=self.steps)
        self.name, self.steps = [int.from_bytes(os.urandom(3)) >> 4 for _ in range(2)], 0
        return np.array([*self.name, 0]), {}

    def step(self, action):
        self.steps += 1
        return np.array([*self.name, self.steps]), 0.0, self.steps == LENGTH, False, {}


gym.register("tests/Named-v0", Named)


def press_until_told_to_stop(invitation, seed):
    """Presses in three episodes of four, at a random step, and waits for no answer."""
    console, chance = BareConsole(invitation), random.Random(seed)
    state, episode, made = console.state, None, set()
    while (going := not os.path.exists("enough")) or state.button.unsaved:  # noqa: PTH110
        state.resume(time.monotonic())
        console.turn()
        frame = state.frame
        if frame.episode != episode:
            episode, due = frame.episode, chance.randrange(1, LENGTH * 4 // 3 + 1)
        if going and frame.step >= due:
            due = LENGTH + 1
            console.tap()
            if (latest := state.button.latest) and (press := latest.message).id not in made:
                made.add(press.id)
                name = np.frombuffer(frame.snapshot.data, "<f4")[:2].astype(int).tolist()
                note("made.jsonl", id=press.id, name=name, step=frame.step)
        for acknowledged in made - state.button.unsaved.keys():
            made.remove(acknowledged)
            note("saved.jsonl", id=acknowledged)


if __name__ == "__main__":
    press_until_told_to_stop(invitations.parse(sys.stdin.readline()), sys.argv[1])
