"""A ring of transitions, and batches of n-step returns from it."""

from typing import Any, NamedTuple

import numpy as np

from redbutton_trainer.learners.compiling import compiled
from redbutton_trainer.learners.sb3.compiled.kernels import Array, Indices

# A row is the state, the action and the next state, and then these.
_REWARD, _CARRY, _ENDS = -3, -2, -1


class Batch(NamedTuple):
    states: Array
    pairs: Array
    """Each state, followed by the action taken in it."""
    next_states: Array
    returns: Array
    discounts: Array
    """Of the next state's value: 0 where the episode terminated."""


@compiled
def _fill(batch: Batch, rows: Array, chosen: Indices, newest: int, most: int, gamma: float) -> None:
    states, pairs, next_states, returns, discounts = batch
    state_size, pair_size = states.shape[1], pairs.shape[1]
    for place in range(len(chosen)):
        row = chosen[place]
        for column in range(pair_size):
            pairs[place, column] = rows[row, column]
        total, discount = 0.0, 1.0
        for step in range(1, most + 1):
            total += discount * rows[row, _REWARD]
            discount *= gamma
            if step == most or rows[row, _ENDS] or row == newest:
                break
            row = (row + 1) % len(rows)
        for column in range(state_size):
            states[place, column] = pairs[place, column]
            next_states[place, column] = rows[row, pair_size + column]
        returns[place, 0], discounts[place, 0] = total, discount * rows[row, _CARRY]


class Replay:
    def __init__(
        self,
        capacity: int,
        state_size: int,
        action_size: int,
        batch: int,
        n_steps: int,
        gamma: float,
    ) -> None:
        self._state_size, self._pair_size = state_size, state_size + action_size
        self._rows = np.zeros((capacity, self._pair_size + state_size + 3), np.float32)
        widths = (state_size, self._pair_size, state_size, 1, 1)
        self._batch = Batch(*(np.zeros((batch, width), np.float32) for width in widths))
        self._n_steps, self._gamma = n_steps, gamma
        self._added = 0
        self.batch(np.zeros(batch, np.int64))  # Compiles it now.

    def __len__(self) -> int:
        return min(self._added, len(self._rows))

    def add(
        self,
        state: Array,
        action: Array,
        next_state: Array,
        reward: float,
        carry: float,
        ends: bool,
    ) -> None:
        """`carry` is the share of the next state's value that counts: 0 if it terminated."""
        row = self._rows[self._added % len(self._rows)]
        row[: self._state_size] = state
        row[self._state_size : self._pair_size] = action
        row[self._pair_size : _REWARD] = next_state
        row[_REWARD], row[_CARRY], row[_ENDS] = reward, carry, ends
        self._added += 1

    def batch(self, chosen: Indices) -> Batch:
        """It is overwritten by the next."""
        newest = (self._added - 1) % len(self._rows)
        _fill(self._batch, self._rows, chosen, newest, self._n_steps, self._gamma)
        return self._batch

    def state(self) -> dict[str, Any]:
        return {"replay": self._rows[: len(self)], "replay_added": self._added}

    def restore(self, state: dict[str, Any]) -> None:
        self._added = int(state["replay_added"])
        self._rows[: len(self)] = state["replay"]
        self._rows[(self._added - 1) % len(self._rows), _ENDS] = 1  # Its episode does not go on.
