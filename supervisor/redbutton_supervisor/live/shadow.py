"""A trigger that watches beside the person without stopping anything, and how well they agree."""

import re
import time
from collections import deque
from pathlib import Path

from redbutton_data.errors import RedbuttonError
from redbutton_supervisor.link.protocol import Agreement
from redbutton_supervisor.live.fitter import Fitter
from redbutton_supervisor.live.machine.episodes import Episode
from redbutton_supervisor.live.machine.supervision import Supervision
from redbutton_supervisor.live.recorder import Recorder
from redbutton_supervisor.signals.sensor import Sensor
from redbutton_supervisor.stops.monitor import Monitor
from redbutton_supervisor.stops.transition import Transition
from redbutton_supervisor.triggers.agreement import Match, longest_reaction, match_of
from redbutton_supervisor.triggers.trigger import Trigger

_FIRST_FIT_PRESSES = 5
_REFIT_SECONDS = 5.0
_RECENT_EPISODES = 10
_READY_AGREED, _READY_CAUGHT = 9, 5


def _outline(trigger: Trigger | None) -> list[str]:
    """What its rules read, whatever their numbers."""
    words = trigger.words if trigger and not trigger.cells else ()
    return sorted(re.sub(r"(?<=[ ±])-?[\d.]+", "", line) for line in words) if trigger else [""]


class Shadow:
    """Each episode is judged by a trigger fitted before it began, so the score is held out.

    While one is ready, a refit may move its limits, and does not swap it for another rule.
    """

    def __init__(self, machine: Supervision, log: Recorder | Path, sensor: Sensor) -> None:
        self._machine, self._sensor = machine, sensor
        self._fitter = Fitter(log, machine.info.uuid, self._take, background=True)
        self.close = self._fitter.close
        self.trigger: Trigger | None = None
        self._latest: Trigger | None = None
        self.reason: str | None = None
        """Why it would have stopped the running episode by now."""
        self._monitor = Monitor()
        self._episode: Episode | None = None
        self._fired_at: float | None = None
        self._fitted_labels: set[str] | None = None
        self._refit_at = 0.0
        self._matches: deque[Match] = deque(maxlen=_RECENT_EPISODES)
        self._caught = 0
        self._last_lead: float | None = None

    def _take(self, result: Trigger | RedbuttonError) -> None:
        self._latest = result if isinstance(result, Trigger) else None
        self._refit_at = time.monotonic() + _REFIT_SECONDS

    def see(self, episode: Episode, transition: Transition) -> str | None:
        """Takes each step that is shown, and gives `reason`."""
        machine = self._machine
        if machine.mode == "automatic":
            self._episode = self.reason = None
        elif not episode.steps:
            self._start_episode(episode, transition)
        elif episode is self._episode and self.reason is None:
            _, self.reason = self._monitor.judge(transition)
            self._fired_at = machine.attendance.watched_seconds if self.reason else None
        return self.reason

    def _start_episode(self, episode: Episode, reset: Transition) -> None:
        """Score the one that has ended, and refit in the background if there is news."""
        if self._episode is not None and self._monitor.triggers:
            self._score(self._episode, *self._monitor.triggers)
        self._episode, self.reason, self._fired_at = episode, None, None
        machine, latest = self._machine, self._latest
        if not self._has_earned_trust or _outline(latest) == _outline(self.trigger):
            self.trigger = latest
        machine.vouch_for(self.trigger if self._has_earned_trust else None)
        self._monitor = Monitor((self.trigger,) if self.trigger else (), self._sensor)
        self._monitor.start_episode(reset)
        labels = set(machine.episodes.labels)
        enough = len(labels) >= _FIRST_FIT_PRESSES or machine.options.build_on
        news = enough and labels != self._fitted_labels
        if news and not self._fitter.busy and time.monotonic() >= self._refit_at:
            self._fitted_labels = labels
            self._fitter.start()

    def _score(self, episode: Episode, trigger: Trigger) -> None:
        pressed = episode.press in self._machine.episodes.labels
        if episode.stop and not pressed:
            return  # Something else ended it, so the person's verdict is unknown.
        until = episode.pressed_at if pressed else self._machine.attendance.watched_seconds
        lead = None if self._fired_at is None else max(0.0, until - self._fired_at)
        result = match_of(pressed, lead, longest_reaction(trigger))
        if result != "unknown":
            self._last_lead = lead
            self._caught += result == "caught"
            self._matches.append(result)

    @property
    def _agreed(self) -> int:
        return self._matches.count("caught") + self._matches.count("quiet")

    @property
    def _has_earned_trust(self) -> bool:
        sound = self.trigger is not None and not self.trigger.doubt
        return sound and self._agreed >= _READY_AGREED and self._caught >= _READY_CAUGHT

    @property
    def agreement(self) -> Agreement | None:
        trigger, matches = self.trigger, self._matches
        if trigger is None:
            return None
        last = matches[-1] if matches else None
        record = (
            self._agreed,
            len(matches),
            self._machine.vouched is trigger,
            last,
            self._last_lead,
        )
        return Agreement(trigger.words, trigger.cells, *record)
