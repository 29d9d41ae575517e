"""Loosening a trigger as the user has asked: by degrees, or all at once."""

import math
from typing import NamedTuple, Self

from redbutton_supervisor.options import StopOptions

_STAGES = 20


class Schedule(NamedTuple):
    """Steps count from when the trigger comes into force."""

    grow_over: int | None = None
    lift_at: int | None = None

    @classmethod
    def of(cls, options: StopOptions) -> Self:
        return cls(options.grow_over, options.lift_at)

    def share(self, steps: int) -> float:
        if steps >= (self.lift_at or math.inf):
            return 1.0
        return min(1.0, steps * _STAGES // self.grow_over / _STAGES) if self.grow_over else 0.0

    def next_change(self, steps: int) -> float:
        """The first later step at which `share` differs, or infinity."""
        if self.share(steps) == 1:
            return math.inf
        change = self.lift_at or math.inf
        if self.grow_over:
            stage = steps * _STAGES // self.grow_over + 1
            change = min(change, -(-stage * self.grow_over // _STAGES))
        return change
