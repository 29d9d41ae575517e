"""The triggers in force during a session, and what happens when they stall it."""

import functools
from collections import deque
from collections.abc import Callable
from typing import Any, Literal

import gymnasium as gym
from numpy.typing import NDArray

from redbutton_data.errors import RedbuttonError
from redbutton_data.log.rows import Ending
from redbutton_supervisor.link.protocol import Mode, TriggerSummary
from redbutton_supervisor.live.handover import HandOver
from redbutton_supervisor.live.session import Session
from redbutton_supervisor.triggers.guard import RESTORED, Guard, Schedule
from redbutton_supervisor.triggers.trigger import Trigger
from redbutton_supervisor.triggers.watchdog import Watchdog, cuts_off_goal

OnStall = Literal["stop", "loosen", "continue"]
_LOOSEN_BY = 0.25
_GLIMPSES_COUNTED = 150


class TriggerStalled(RuntimeError):
    """A trigger seems to have made the task unsolvable, and nobody is there to ask."""


def check_stall_settings(on_stall: str, patience: int) -> None:
    if on_stall not in ("stop", "loosen", "continue"):
        raise RedbuttonError(f"on a stall it can stop, loosen or continue, not {on_stall!r}")
    if patience < 1:
        raise RedbuttonError(f"the patience must be at least 1 step, not {patience}")


class Autopilot:
    """A trigger that was given stays in force throughout; a fitted one, until a take-back."""

    def __init__(
        self,
        env: gym.Env[Any, Any],
        session: Session,
        hand_over: HandOver,
        schedule: Schedule,
        on_stall: OnStall,
        patience: int,
    ) -> None:
        given = self.given = session.triggers.given.trigger if session.triggers.given else None
        self.somebody_there: Callable[[], bool] = bool
        self._env, self._session, self._hand_over = env, session, hand_over
        self._schedule, self._on_stall, self._patience = schedule, on_stall, patience
        self.guards = [self._guard(given)] if given else []
        self._followed: tuple[Mode, Trigger | None] | None = None
        self._watchdog: Watchdog | None = None
        self._alarm: str | None = None
        self._unfamiliar: deque[bool] = deque(maxlen=_GLIMPSES_COUNTED)

    def carry_on(self) -> None:
        """Put the triggers back as far as their schedules and any stalls had loosened them."""
        self.follow_mode()
        triggers = self._session.triggers
        for guard in self.guards:
            enforced = triggers.given if guard.original is self.given else triggers.fitted
            assert enforced is not None
            guard.steps = self._session.steps - enforced.since
            guard.loosen(enforced.share, RESTORED)
        self._alarm = self._goal_alarm() if self._watchdog else None

    def _guard(self, trigger: Trigger) -> Guard:
        fitted = trigger is not self.given
        log = functools.partial(self._session.trigger_event, "loosen", fitted=fitted)
        return Guard(trigger, self._schedule, lambda share, why: log(share=share, why=why))

    def start_episode(self) -> None:
        for guard in self.guards:
            guard.start_episode()

    def before_step(self) -> None:
        """Act on an alarm."""
        self.follow_mode()
        while self._alarm:
            self._answer(self._alarm)

    def _current(self) -> tuple[Mode, Trigger | None]:
        """The mode, and the fitted trigger if it has the button."""
        mode = self._session.gate.mode
        return mode, self._hand_over.fitted if mode == "automatic" else None

    def follow_mode(self) -> None:
        """Follow a hand-over or a take-back, or several since the last step."""
        if (current := self._current()) != self._followed:
            mode, fitted = self._followed = current
            added = [self._guard(fitted)] if fitted else []
            self.guards = self.guards[: self.given is not None] + added
            self._unfamiliar.clear()
            unattended = self.guards and (mode == "automatic" or not self._session.gate.real_time)
            self._watchdog = Watchdog(self._patience) if unattended else None
            self._alarm = self._goal_alarm() if unattended else None

    def _goal_alarm(self) -> str | None:
        if self._schedule == Schedule() and cuts_off_goal(
            self._env, [g.trigger for g in self.guards]
        ):
            return "the trigger cuts off every way to the goal"
        return None

    def _answer(self, alarm: str) -> None:
        session, self._alarm = self._session, None
        session.event("stall", reason=alarm)
        if self._on_stall == "loosen":
            for guard in self.guards:
                guard.loosen(guard.share + _LOOSEN_BY, alarm)
            session.notify("problem", f"{alarm}, so it was loosened")
            session.save_trigger()
            self._alarm = self._goal_alarm()
        elif self._on_stall == "continue":
            session.notify("problem", alarm)
        elif self.somebody_there():
            session.call_back(alarm)
            self.before_step()
        else:
            raise TriggerStalled(alarm)

    def after_step(self, reward: float, ending: Ending | None) -> None:
        if self._watchdog is not None:
            self._alarm = self._watchdog.observe(reward, ending) or self._alarm

    def glimpse_is_unfamiliar(self, state: NDArray[Any]) -> bool:
        unfamiliar = any(guard.original.unfamiliar(state[None])[0] for guard in self.guards)
        self._unfamiliar.append(unfamiliar)
        return unfamiliar

    @property
    def summary(self) -> TriggerSummary | None:
        mode, fitted = current = self._current()
        triggers = [guard.trigger for guard in self.guards]
        if mode != "finished" and current != self._followed:  # Training has yet to take a step.
            triggers = triggers[: self.given is not None] + ([fitted] if fitted else [])
        if not triggers:
            return None
        glimpses = self._unfamiliar.copy()
        return TriggerSummary(
            tuple(line for trigger in triggers for line in trigger.words),
            tuple(cell for trigger in triggers for cell in trigger.cells),
            sum(glimpses) / max(1, len(glimpses)),
        )
