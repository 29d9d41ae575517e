"""Cutting episodes into overlapping sequences.

A frame is a state, with the action and the reward that led to it. A sequence has `burn_in` frames,
then one for each step that is trained on, then the one that the last step leads to. An episode's
first sequence starts from the network's true first state, so it has no burn-in to lose steps to.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from redbutton_data.episodes import Trajectory
from redbutton_data.errors import RedbuttonError
from redbutton_data.spaces import Space
from redbutton_trainer.learners.r2d3.settings import Settings

Sequences = NDArray[np.void]
NO_ACTION = -1


def sequence_type(space: Space, settings: Settings) -> np.dtype[np.void]:
    frames, whole = settings.sequence + 1, np.dtype(space.dtype).kind in "iub"
    bounds = (*space.low, *space.high)
    small = whole and bool(bounds) and all(b is not None and 0 <= b < 256 for b in bounds)
    fields: list[Any] = [
        ("states", "u1" if small else space.dtype if whole else "f4", (frames, space.size)),
        ("actions", "i4", frames),
        ("rewards", "f4", frames),
        ("length", "i8"),
        ("priority", "f4"),
        ("burns_in", "?"),
        ("terminated", "?"),
    ]
    return np.dtype(fields, align=True)


class Cutter:
    """Follows one environment, and appends each sequence to `finished` as it fills."""

    def __init__(self, kind: np.dtype[np.void], burn_in: int, finished: list[Sequences]) -> None:
        self._open = np.zeros(1, kind)
        self._frames = [self._open[name][0] for name in ("states", "actions", "rewards")]
        self._burn_in, self._finished = burn_in, finished
        self._at = burn_in

    def start(self, state: np.ndarray) -> None:
        states, actions, rewards = self._frames
        self._at, self._open["burns_in"] = self._burn_in, False
        states[self._at], actions[self._at], rewards[self._at] = state, NO_ACTION, 0

    def add(
        self, action: int, reward: float, state: np.ndarray, terminated: bool, ends: bool
    ) -> None:
        states, actions, rewards = self._frames
        at = self._at = self._at + 1
        states[at], actions[at], rewards[at] = state, action, reward
        if ends or at == len(states) - 1:
            self._open["length"], self._open["terminated"] = at - self._burn_in, terminated
            self._finished.append(self._open.copy())
            for frames in self._frames:
                frames[: self._burn_in + 1] = frames[-self._burn_in - 1 :]
            self._at, self._open["burns_in"] = self._burn_in, True


def joined(parts: list[Sequences], kind: np.dtype[np.void]) -> Sequences:
    return np.frombuffer(bytearray().join(part.tobytes() for part in parts), kind)


def from_demonstrations(
    demonstrations: Sequence[Trajectory], space: Space, actions: range, settings: Settings
) -> Sequences:
    kind, repeat = sequence_type(space, settings), settings.action_repeat
    finished: list[Sequences] = []
    cutter = Cutter(kind, settings.burn_in, finished)
    for demo in demonstrations:
        if demo.actions is None or (demo.rewards is None and not settings.cloning):
            raise RedbuttonError("the demonstrations must hold their actions and rewards")
        states, taken = demo.states, demo.actions.ravel()
        rewards = np.zeros(len(taken)) if demo.rewards is None else demo.rewards
        if demo.closing is not None:  # No value follows it, so any state will do as its last.
            states = np.vstack([states, states[-1:]])
            taken = np.append(taken, demo.closing[:-1])
            rewards = np.append(rewards, demo.closing[-1])
        if states.shape[1] != space.size or not np.isin(taken, actions).all():
            raise RedbuttonError("the demonstrations' states or actions are not this task's")
        cutter.start(states[0])
        for first in range(0, len(taken), repeat):
            last = min(first + repeat, len(taken))
            if (taken[first:last] != taken[first]).any():
                raise RedbuttonError(
                    f"the demonstrations do not hold each action for {repeat} steps; "
                    f"record with --repeat {repeat}, or set action_repeat=1"
                )
            action, ends = int(taken[first]) - actions.start, last == len(taken)
            reward = float(rewards[first:last].sum())
            cutter.add(action, reward, states[last], ends and demo.terminated, ends)
    sequences = joined(finished, kind)
    sequences["priority"] = 1
    return sequences
