"""A trigger that watches beside the person without stopping anything, and how well they agree."""

import time
from collections import deque
from typing import Any

from redbutton_data.errors import RedbuttonError
from redbutton_supervisor.link.protocol import Agreement
from redbutton_supervisor.live.episode import Episode
from redbutton_supervisor.live.session import Session
from redbutton_supervisor.triggers.agreement import Outcome, longest_reaction, outcome
from redbutton_supervisor.triggers.guard import Guard, Schedule
from redbutton_supervisor.triggers.trigger import Trigger

_FIRST_FIT_PRESSES = 5
_REFIT_SECONDS = 5.0
_RECENT_EPISODES = 10
_READY_AGREED, _READY_CAUGHT = 9, 5


class Shadow:
    """Each episode is judged by a trigger fitted before it began, so the score is held out."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._fitter = session.fitter(self._take, background=True)
        self.close = self._fitter.close
        self.trigger: Trigger | None = None
        self.reason: str | None = None
        """Why it would have stopped the running episode by now."""
        self._guard: Guard | None = None
        self._fired_at: float | None = None
        self._fitted_labels: set[str] = set()
        self._refit_at = 0.0
        self._outcomes: deque[Outcome] = deque(maxlen=_RECENT_EPISODES)
        self._caught = 0
        self._last_lead: float | None = None

    def _take(self, result: Trigger | RedbuttonError) -> None:
        self.trigger = result if isinstance(result, Trigger) else None
        self._refit_at = time.monotonic() + _REFIT_SECONDS

    def next_episode(self, ended: Episode) -> None:
        """Score the episode that has ended, and refit in the background if there is news."""
        session = self._session
        if self._guard is not None:
            self._score(ended, self._guard.trigger)
        watching = session.gate.mode == "watching" and session.evaluation is None
        labels = set(session.labels)
        self._guard = Guard(self.trigger, Schedule()) if self.trigger and watching else None
        self.reason = self._fired_at = None
        news = len(labels) >= _FIRST_FIT_PRESSES and labels != self._fitted_labels
        if watching and news and not self._fitter.busy and time.monotonic() >= self._refit_at:
            self._fitted_labels = labels
            self._fitter.start()

    def see(self, before: Any, action: Any, state: Any) -> None:
        if self._guard is not None and self.reason is None:
            self.reason = self._guard.reason(before, action, state)
            self._fired_at = self._session.watched_seconds if self.reason else None

    def _score(self, episode: Episode, trigger: Trigger) -> None:
        pressed = episode.press in self._session.labels
        if self._session.gate.mode != "watching" or (episode.stop and not pressed):
            return  # Something else ended it, so the person's verdict is unknown.
        until = episode.pressed_at if pressed else self._session.watched_seconds
        lead = None if self._fired_at is None else max(0.0, until - self._fired_at)
        result = outcome(pressed, lead, longest_reaction(trigger))
        if result != "unknown":
            self._last_lead = lead
            self._caught += result == "caught"
            self._outcomes.append(result)

    @property
    def agreement(self) -> Agreement | None:
        trigger, outcomes = self.trigger, list(self._outcomes.copy())
        if trigger is None:
            return None
        agreed = outcomes.count("caught") + outcomes.count("quiet")
        ready = agreed >= _READY_AGREED and self._caught >= _READY_CAUGHT
        last = outcomes[-1] if outcomes else None
        return Agreement(
            trigger.words, trigger.cells, agreed, len(outcomes), ready, last, self._last_lead
        )
