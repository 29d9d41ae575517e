"""One step, as it happened. The log, the learners and the wrappers all start from it."""

from typing import NamedTuple

import msgspec
import numpy as np

from redbutton_data.log.rows import Ending, Source
from redbutton_data.scenes import Snapshot
from redbutton_supervisor.signals.sensor import Sensor


class Stop(msgspec.Struct, frozen=True):
    by: Source
    reason: str
    reward: float
    """What it pays, unless the task's own ending pays less."""


class Transition(msgspec.Struct, gc=False):
    """What the task did, to which only `margin` and `stop` are added. Arrays are flat copies."""

    env: int
    """The environment's place among those of its session or learner."""
    state: np.ndarray
    action: np.ndarray | None
    """None if none was taken: at a reset, or where a press came first."""
    next_state: np.ndarray
    reward: float = 0.0
    terminated: bool = False
    truncated: bool = False
    snapshot: Snapshot | None = None
    numbers: dict[str, float] = {}
    """From its `info`, and the user's signals. Both are left out where nothing can need them."""
    margin: float = -1.0
    """By the triggers in force: above 0 is a stop."""
    stop: Stop | None = None

    @property
    def ending(self) -> Ending | None:
        """For the log, where a stop comes first."""
        return "stopped" if self.stop else ending_of(self.terminated, self.truncated)


def reset_to(state: np.ndarray, sensor: Sensor, env: int = 0) -> Transition:
    return Transition(env, state, None, state, snapshot=sensor.take(state)[0])


def ending_of(terminated: bool, truncated: bool) -> Ending | None:
    return "terminated" if terminated else "truncated" if truncated else None


class EpisodeSummary(NamedTuple):
    """All that a session learns of an episode in one of a learner's further environments."""

    env: int
    steps: int
    task_return: float
    ending: Ending
    reason: str | None
