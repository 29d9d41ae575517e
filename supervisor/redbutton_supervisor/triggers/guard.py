"""A trigger at work in training, loosened only as the user has asked."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from redbutton_data.errors import RedbuttonError
from redbutton_supervisor.triggers.judging import Follower
from redbutton_supervisor.triggers.trigger import Trigger

_STAGES = 20
SCHEDULED, RESTORED = "as scheduled", "as before resuming"
"""The reasons for loosening other than a stall."""


@dataclass(frozen=True)
class Schedule:
    """Steps count from when the trigger comes into force."""

    grow_over: int | None = None
    """The set grows from what was fitted to everything over this many steps."""
    lift_at: int | None = None
    """A warm start: after this many steps the task is trained on as it is."""

    def __post_init__(self) -> None:
        for steps in (self.grow_over, self.lift_at):
            if steps is not None and steps < 1:
                raise RedbuttonError(f"a trigger grows or lifts after 1 step or more, not {steps}")

    def share(self, steps: int) -> float:
        if steps >= (self.lift_at or math.inf):
            return 1.0
        return min(1.0, steps * _STAGES // self.grow_over / _STAGES) if self.grow_over else 0.0

    def next_change(self, steps: int) -> int | None:
        """The first later step at which `share` differs, if any does."""
        if self.share(steps) == 1:
            return None
        changes = [self.lift_at] if self.lift_at else []
        if self.grow_over:
            stage = steps * _STAGES // self.grow_over + 1
            changes.append(-(-stage * self.grow_over // _STAGES))
        return min(changes, default=None)


class Guard:
    """Judges one environment's steps. `on_loosen` hears the new share and the reason."""

    def __init__(
        self,
        trigger: Trigger,
        schedule: Schedule,
        on_loosen: Callable[[float, str], None] = lambda share, why: None,
    ) -> None:
        self.original = self.trigger = trigger
        self.share = 0.0
        self._schedule = schedule
        self._scheduled = schedule != Schedule()
        self._on_loosen = on_loosen
        self.steps = 0
        self._follower: Follower | None = None

    def loosen(self, share: float, why: str) -> None:
        if min(share, 1.0) > self.share:
            self.share = min(share, 1.0)
            self.trigger = self.original.loosened(self.share)
            self._follower = self._follower and self._follower.moved_to(self.trigger.judge)
            self._on_loosen(self.share, why)

    def start_episode(self) -> None:
        self._follower = None

    def stops(self, before: Any, action: Any, state: Any) -> bool:
        """Whether the step from `before` to `state` is a stop."""
        if self._scheduled:
            self.loosen(self._schedule.share(self.steps), SCHEDULED)
        self.steps += 1
        self._follower = self._follower or self.trigger.follow(before)
        return self._follower.stops(state, action)

    def reason(self, before: Any, action: Any, state: Any) -> str | None:
        """Like `stops`, but says why, or gives None."""
        stops = self.stops(before, action, state)
        return self.trigger.explain(self._follower) if stops and self._follower else None


def first_reason(guards: list[Guard], before: Any, action: Any, state: Any) -> str | None:
    for guard in guards:
        if reason := guard.reason(before, action, state):
            return reason
    return None
