"""The triggers at work: loosening them on schedule, and noticing when they stall training."""

import math
from collections.abc import Callable

from redbutton_data.log import events
from redbutton_supervisor.live.machine.effects import Effect, SaveTrigger
from redbutton_supervisor.live.machine.triggers import SCHEDULED, Enforced, TriggersInForce
from redbutton_supervisor.options import SessionOptions
from redbutton_supervisor.stops.watchdog import NO_WAY, Watchdog
from redbutton_supervisor.triggers.schedule import Schedule
from redbutton_supervisor.triggers.trigger import Trigger

Check = Callable[[tuple[Trigger, ...]], bool]
_LOOSEN_BY = 0.25


class Autopilot:
    """Its methods take the session's steps so far.

    Attributes:
        in_force: What the monitors are to judge by. It is a new tuple after each change.
        trained_under: The same, but it outlasts the end of training.
        known: The same, with a fitted one that a take-back has set aside.
        alarm: Why the triggers seem to have made the task unsolvable, until that is answered.
        loosen_at: The session's step at which `follow_schedule` is next due.
    """

    def __init__(
        self, options: SessionOptions, cuts_off_goal: Check, effects: list[Effect]
    ) -> None:
        self.triggers = TriggersInForce()
        self.in_force: tuple[Trigger, ...] = ()
        self.trained_under: tuple[Trigger, ...] = ()
        self.known: tuple[Trigger, ...] = ()
        self.alarm: str | None = None
        self.watchdog: Watchdog | None = None
        self.loosen_at = math.inf
        self._options, self._schedule = options, Schedule.of(options)
        self._cuts_off_goal, self._effects = cuts_off_goal, effects
        self._handed_over = False

    def log(self, steps: int, event: events.Event) -> None:
        """One that changes the triggers."""
        self.triggers.apply(steps, event)
        self._effects.append(event)

    def save(self) -> None:
        self._effects.append(SaveTrigger(self.triggers.as_one()))

    def engage(self, steps: int, *, handed_over: bool) -> None:
        """Follow a hand-over or a take-back."""
        self._handed_over = handed_over
        self.follow_schedule(steps)
        unattended = self.in_force and (handed_over or self._options.operator != "console")
        self.watchdog = Watchdog(self._options.patience) if unattended else None
        self._check_goal()

    def disengage(self) -> None:
        self.in_force, self.alarm, self.watchdog, self.loosen_at = (), None, None, math.inf

    def _check_goal(self) -> None:
        checked = self.watchdog is not None and self._schedule == Schedule()
        self.alarm = NO_WAY if checked and self._cuts_off_goal(self.in_force) else None

    def follow_schedule(self, steps: int) -> None:
        self._loosen(steps, lambda each: self._schedule.share(steps - each.since), SCHEDULED)

    def loosen_for_stall(self, steps: int, alarm: str) -> None:
        self._loosen(steps, lambda each: min(1.0, each.share + _LOOSEN_BY), alarm)
        self.save()
        self._check_goal()

    def _loosen(self, steps: int, share_of: Callable[[Enforced], float], why: str) -> None:
        for each in self.triggers.active(self._handed_over):
            if share_of(each) > each.share:
                self.log(steps, events.Loosen(share_of(each), why, each is self.triggers.fitted))
        active = self.triggers.active(self._handed_over)
        self.in_force = self.trained_under = tuple(each.loosened(each.share) for each in active)
        known = self.triggers.active(handed_over=True)
        self.known = tuple(each.loosened(each.share) for each in known)
        changes = (each.since + self._schedule.next_change(steps - each.since) for each in active)
        self.loosen_at = min(changes, default=math.inf)
