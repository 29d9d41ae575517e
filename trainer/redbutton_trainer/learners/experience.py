"""A learner's past steps, kept whole enough that a later trigger can judge them."""

from collections import deque
from collections.abc import Sequence

import msgspec
import numpy as np

from redbutton_data import scenes
from redbutton_data.episodes import Trajectory
from redbutton_data.signals.stored import StoredSignals
from redbutton_supervisor.signals.sensor import Sensor
from redbutton_supervisor.stops.transition import Transition

_MOST_BYTES = 128 << 20
_BYTES_OF_AN_OBJECT = 48


class _Table(msgspec.Struct, array_like=True):
    dtype: str
    rows: int
    data: bytes

    @classmethod
    def of(cls, rows: Sequence[object]) -> _Table:
        values = np.array(rows)
        with np.errstate(over="ignore"):
            values = values.astype(np.float32) if values.dtype == float else values
        return cls(values.dtype.str, len(values), values.tobytes())

    def values(self) -> np.ndarray:
        return np.frombuffer(self.data, self.dtype).reshape(self.rows, -1)


class Press(msgspec.Struct, array_like=True):
    pays: float
    frame_seconds: float


class Stretch(msgspec.Struct, dict=True):
    """An episode, or a part of a long one."""

    first: int
    """How many steps the learner had stored before these."""
    first_step: int
    """And how many of those were of this episode."""
    states: _Table
    actions: _Table
    rewards: _Table
    terminated: bool
    numbers: dict[str, _Table]
    snapshots: list[bytes]
    press: Press | None = None
    """The one that ended it, until a trigger explains it."""

    @classmethod
    def of(cls, first: int, first_step: int, steps: Sequence[Transition]) -> Stretch:
        """`steps` begin with the reset, or with the last step of the stretch before."""
        names = {name for step in steps for name in step.numbers}
        return cls(
            first,
            first_step,
            _Table.of([step.next_state for step in steps]),
            _Table.of([step.action for step in steps[1:]]),
            _Table.of([step.reward for step in steps[1:]]),
            steps[-1].terminated,
            {name: _Table.of([s.numbers.get(name, np.nan) for s in steps]) for name in names},
            [scenes.encode(step.snapshot) for step in steps if step.snapshot is not None],
        )

    @property
    def steps(self) -> int:
        return self.rewards.rows

    @property
    def size(self) -> int:
        """Roughly, in bytes."""
        tables = (self.states, self.actions, self.rewards, *self.numbers.values())
        parts = (*(table.data for table in tables), *self.snapshots)
        return sum(map(len, parts)) + _BYTES_OF_AN_OBJECT * (len(parts) + 4 * len(tables))

    def trajectory(self, sensor: Sensor) -> Trajectory:
        """It is kept, with any signals that have been worked out from the scene."""
        if "kept" not in vars(self):
            columns = {name: table.values()[:, 0] for name, table in self.numbers.items()}
            scene = sensor.scene if len(self.snapshots) > self.steps else None
            vars(self)["kept"] = Trajectory(
                self.states.values(),
                self.actions.values(),
                self.rewards.values()[:, 0],
                self.terminated,
                signals=StoredSignals(columns, scene, self.snapshots),
                first_step=self.first_step,
            )
        kept: Trajectory = vars(self)["kept"]
        return kept


class Experience:
    """The latest stretches, as far as the learner's buffer and a limit on memory reach."""

    def __init__(self, capacity: int) -> None:
        self.stretches: deque[Stretch] = deque()
        self._capacity, self._bytes = capacity, 0

    def add(self, stretch: Stretch) -> None:
        stretches, oldest = self.stretches, stretch.first + stretch.steps - self._capacity
        stretches.append(stretch)
        self._bytes += stretch.size
        while self._bytes > _MOST_BYTES or stretches[0].first + stretches[0].steps <= oldest:
            self._bytes -= stretches.popleft().size
