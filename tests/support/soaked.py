"""The two sides of the soak. Each keeps a journal of its own, to check the log against.

The trainer imports this for its task. Run as a module, it is a console that presses by script.
"""

import json
import math
import os
import random
import sys
import time
from pathlib import Path

import filelock
import gymnasium as gym
import numpy as np

from redbutton.console.machine import presses
from redbutton_supervisor.link import invitations
from redbutton_supervisor.live.machine import supervision
from tests.support.link import BareConsole

SCALE = float(os.environ.get("SOAK_SCALE", 1))
"""How many times faster than real time the task, the hold and the button's windows all run."""
supervision.HOLD_AFTER_PRESS_SECONDS /= SCALE
presses.BURST_SECONDS /= SCALE
presses.LATE_PRESS_SECONDS /= SCALE
LENGTH = 6


def note(journal, **entry):
    with open(journal, "ab", buffering=0) as file:  # noqa: PTH123
        file.write(json.dumps(entry).encode() + b"\n")


class Named(gym.Env):
    """Each episode shows a name of its own. The journal lists those that were cut short."""

    observation_space = gym.spaces.Box(0, 1 << 20, (3,), np.int64)
    action_space = gym.spaces.Discrete(2)
    dt = 0.06 / SCALE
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


class ScriptedConsole(BareConsole):
    """Works out for itself what each tap should mean, from the windows that the manual states."""

    def __init__(self, invitation):
        self._shown = self._before = self._pressed_episode = None
        self._appeared_at = self._tapped_at = -math.inf
        self._unacknowledged = set()
        self._taking = filelock.FileLock("taking.lock")
        super().__init__(invitation)

    def draw(self, frame, now):
        if self._shown and frame.episode != self._shown.episode:
            self._before, self._appeared_at = self._shown, now
        self._shown = frame
        super().draw(frame, now)

    def _meaning(self, now):
        if now < self._tapped_at + 0.3 / SCALE:
            return {"kind": "burst"}
        late = now - self._appeared_at < 0.15 / SCALE
        frame = self._before if late else self._shown
        if frame.episode == self._pressed_episode:
            return {"kind": "again"}
        self._pressed_episode = frame.episode
        name = np.frombuffer(frame.snapshot.data, "<f4")[:2].astype(int).tolist()
        return {"kind": "late" if late else "press", "name": name, "step": frame.step}

    def tap(self):
        """No program can keep a key that it is killed in the act of reading, so kills wait."""
        with self._taking:
            now, latest = time.monotonic(), self.state.button.latest
            meaning, self._tapped_at = self._meaning(now), now
            self.state.press("key/space", "keyboard", now)
            self.state.button.up("key/space", now)
            self.connection.send()
            made = None if self.state.button.latest is latest else self.state.button.latest
            note("taps.jsonl", id=made and made.message.id, **meaning)
        self._unacknowledged |= {made.message.id} if made else set()

    def note_acknowledgements(self):
        for acknowledged in self._unacknowledged - self.state.button.unsaved.keys():
            self._unacknowledged.remove(acknowledged)
            note("saved.jsonl", id=acknowledged)


def press_until_told_to_stop(invitation, seed):
    """Taps at a random step of most episodes, often hammers, and waits for no answer."""
    console, chance = ScriptedConsole(invitation), random.Random(seed)
    state, episode, taps = console.state, None, []
    while (going := not Path("enough").exists()) or state.button.unsaved:
        state.resume(time.monotonic())
        console.turn()
        now, frame = time.monotonic(), state.frame
        if frame.episode != episode:
            episode, due = frame.episode, chance.randrange(LENGTH * 3 // 2)
        if frame.step >= due:
            due = math.inf
            taps += [now + 0.1 / SCALE * tap for tap in range(chance.choice((1, 1, 2, 3)))]
        if going and taps and now >= taps[0]:
            del taps[0]
            console.tap()
        if Path("tap now").exists():
            console.idle(0.3 / SCALE)
            console.tap()
            Path("tap now").unlink()
        console.note_acknowledgements()


if __name__ == "__main__":
    press_until_told_to_stop(invitations.parse(sys.stdin.readline()), sys.argv[1])
