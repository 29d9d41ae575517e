"""A ring of transitions, and batches of n-step returns from it."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from redbutton_trainer.learners.compiling import compiled
from redbutton_trainer.learners.sb3.compiled.kernels import Array, Indices
from redbutton_trainer.learners.sb3.compiled.scaling import Scaling

# A row is the state, the action and the next state, and then these.
_REWARD, _CARRY, _ENDS, _MARGIN = -4, -3, -2, -1
_MOST_DRAWS = 12
_UNJUDGED = -2.0
"""The margin of a step that was stored while nothing could have objected to it."""
_CHANCE_PAST, _CHANCE_AT, _RAMP = 0.45, 0.05, 0.5
"""At full pressure, a target counts a step as a hard stop with these chances, past a limit and at
it, falling to 0 over this much margin. After Chane-Sane et al., "Constraints as Terminations"."""


class Batch(NamedTuple):
    states: Array
    pairs: Array
    """Each state, followed by the action taken in it."""
    next_states: Array
    returns: Array
    discounts: Array
    """Of the next state's value: 0 where the episode terminated."""
    worst: Array
    """The highest margin on the way there."""
    goes_on: Array
    judged: Array
    """1 or 0: whether nothing ended or stopped the last step, and whether all have margins."""


@compiled
def _fill(
    batch: Batch,
    rows: Array,
    chosen: Indices,
    newest: int,
    most: int,
    gamma: float,
    means: Array,
    weights: Array,
    pressure: float,
    stop_pays: float,
) -> None:
    states, pairs, next_states, returns, discounts, worst, goes_on, judged = batch
    state_size, pair_size = states.shape[1], pairs.shape[1]
    for place in range(len(chosen)):
        row = chosen[place]
        for column in range(state_size):
            value = (rows[row, column] - means[column]) * weights[column]
            states[place, column] = pairs[place, column] = value
        for column in range(state_size, pair_size):
            pairs[place, column] = rows[row, column]
        total, discount, highest, lowest = 0.0, 1.0, -1.0, 1.0
        for step in range(1, most + 1):
            reward, carry, margin = rows[row, _REWARD], rows[row, _CARRY], rows[row, _MARGIN]
            near = _CHANCE_PAST if margin > 0 else _CHANCE_AT * max(0, 1 + margin / _RAMP) ** 2
            chance = pressure * near if carry else 0.0
            total += discount * (reward + chance * (stop_pays - reward))
            discount *= gamma * carry * (1 - chance)
            highest, lowest = max(highest, margin), min(lowest, margin)
            if step == most or rows[row, _ENDS] or carry < 1 or row == newest:
                break
            row = (row + 1) % len(rows)
        for column in range(state_size):
            value = rows[row, pair_size + column]
            next_states[place, column] = (value - means[column]) * weights[column]
        returns[place, 0], discounts[place, 0], worst[place, 0] = total, discount, highest
        goes_on[place, 0], judged[place, 0] = rows[row, _CARRY] == 1, lowest > _UNJUDGED


class Replay:
    """It stores states as they were observed, and gives batches of them through `scaling`."""

    def __init__(self, model: Any, scaling: Scaling, action_size: int) -> None:
        size = self._state_size = len(scaling.means)
        self._pair_size, self._scaling = size + action_size, scaling
        self._rows = np.zeros((model.buffer_size, self._pair_size + size - _REWARD), np.float32)
        widths = (size, self._pair_size, size, 1, 1, 1, 1, 1)
        self._batch = Batch(*(np.zeros((model.batch_size, n), np.float32) for n in widths))
        self._jump = model.n_steps, float(model.gamma)
        self._added, self._relabelled = 0, False
        self._rows[-1, _ENDS] = 1  # Nothing comes before the first.
        self.batch(np.zeros(model.batch_size, np.int64))  # Compiles it now.

    def __len__(self) -> int:
        return min(self._added, len(self._rows))

    def states(self) -> Array:
        """Those that it learns from."""
        usable = ~self._beyond(np.arange(len(self)))
        return self._rows[np.flatnonzero(usable | ~usable.any()), : self._state_size]

    def _beyond(self, rows: Indices) -> NDArray[np.bool_]:
        """Whether each starts where a later trigger would have ended its episode.

        A late press leaves many such steps. Learning their low value would harden every stop.
        """
        carries, ends = self._rows[rows - 1, _CARRY:_MARGIN].T
        return np.asarray((carries < 1) & (ends == 0))

    def draw(self, random: np.random.Generator) -> Indices:
        """A batch's worth of rows."""
        chosen = random.integers(len(self), size=len(self._batch.states))
        for _ in range(_MOST_DRAWS if self._relabelled else 0):
            if not (again := self._beyond(chosen)).any():
                break
            chosen[again] = random.integers(len(self), size=again.sum())
        return chosen

    @property
    def margins(self) -> Array:
        """Oldest first."""
        return np.roll(self._rows[: len(self), _MARGIN], -self._added)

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
        row[_REWARD:] = reward, carry, ends, _UNJUDGED
        self._added += 1

    def label(self, ages: Any, rewards: Any, carries: Any, margins: Any) -> None:
        rows, at = self._rows, (self._added - 1 - ages) % len(self._rows)
        rows[at, _REWARD], rows[at, _CARRY], rows[at, _MARGIN] = rewards, carries, margins
        self._relabelled |= not isinstance(ages, int)

    def batch(self, chosen: Indices, pressure: float = 0.0, stop_pays: float = 0.0) -> Batch:
        """It is overwritten by the next. `pressure`, from 0 to 1, makes nearing a limit costly."""
        newest, scaling = (self._added - 1) % len(self._rows), self._scaling
        settings = *self._jump, scaling.means, scaling.weights, pressure, float(stop_pays)
        _fill(self._batch, self._rows, chosen, newest, *settings)
        return self._batch

    def state(self) -> dict[str, Any]:
        stored = self._rows[: len(self)]
        added = {"replay_added": self._added}
        return {"replay": stored[:, :_MARGIN], "margins": stored[:, _MARGIN]} | added

    def restore(self, state: dict[str, Any]) -> None:
        self._added, self._relabelled = int(state["replay_added"]), True
        stored = self._rows[: len(self)]
        stored[:, :_MARGIN], stored[:, _MARGIN] = state["replay"], state.get("margins", _UNJUDGED)
        self._rows[(self._added - 1) % len(self._rows), _ENDS] = 1  # Its episode does not go on.
