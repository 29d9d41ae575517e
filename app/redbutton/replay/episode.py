"""One episode in the replay: what is stored, who saw it, and what a trigger makes of it."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from redbutton_data.episodes import Watch
from redbutton_data.log.reading import SessionReader, Stop
from redbutton_supervisor.triggers.agreement import decision_frame, verdict
from redbutton_supervisor.triggers.recorded import explain_at, scores_of
from redbutton_supervisor.triggers.trigger import Trigger

_DISAGREEMENTS = {
    "early": "The trigger fires long before {}'s press.",
    "missed": "The trigger misses {}'s press.",
    "false": "The trigger fires, and {} did not press.",
}
_GAP_SECONDS = 0.25


class Disagreement(NamedTuple):
    step: int
    words: str


class EpisodeView:
    def __init__(self, reader: SessionReader, number: int, trigger: Trigger | None) -> None:
        self.number, self.row = number, reader.episodes[number]
        self._trigger = trigger
        self.stretches = reader.stretches(number)
        self.stops = reader.stops(number)
        self.watched = np.zeros(self.row.steps + 1, bool)
        """Steps that were on a watched screen, or between two frames too close to hide anything."""
        self.decisions: dict[str, int] = {}
        """For each press that came after a delay, by its id: the step that it was decided on."""
        self.disagreements: list[Disagreement] = []
        widest_gap = max(1, int(_GAP_SECONDS / reader.info.step_seconds))
        for watch in reader.watches(number, self.stretches):
            first = next(s.first_step for s in self.stretches if s.trajectory is watch.trajectory)
            steps = first + watch.steps
            if not watch.exact:
                self._mark_watched(steps, widest_gap)
            self._judge(watch, steps)
        self.scores = np.full(self.row.steps + 1, np.nan)
        if trigger:
            self._score(trigger)

    def _mark_watched(self, steps: NDArray[np.intp], widest_gap: int) -> None:
        every = np.arange(len(self.watched))
        following = np.minimum(steps.searchsorted(every), len(steps) - 1)
        close = np.diff(steps, prepend=-np.inf)[following] <= widest_gap
        self.watched |= close & (every <= steps[-1])
        self.watched[steps[steps < len(every)]] = True

    def _judge(self, watch: Watch, steps: NDArray[np.intp]) -> None:
        trigger = self._trigger
        for stop in self.stops if watch.pressed else ():
            if stop.pressed_at == watch.until:
                self.decisions[stop.uuid] = int(steps[decision_frame(trigger, watch)])
        if trigger and (judged := verdict(trigger, watch)).match in _DISAGREEMENTS:
            step = int(steps[-1 if judged.frame is None else judged.frame])
            words = _DISAGREEMENTS[judged.match].format(watch.operator)
            self.disagreements.append(Disagreement(step, words))

    def _score(self, trigger: Trigger) -> None:
        for first, trajectory, _ in self.stretches:
            scores = scores_of(trigger, trajectory)
            room = self.scores[first : first + len(scores)]
            room[:] = scores[: len(room)]

    def stored_near(self, step: int, direction: int = 0) -> int:
        """That step if it is stored; else the next stored one that way, or the nearest."""
        places = [min(max(step, s.first_step), s.last_step) for s in self.stretches] or [0]
        ahead = [place for place in places if (place - step) * direction >= 0]
        return min(min(ahead or places, key=lambda place: abs(place - step)), self.row.steps)

    def nearest_label(self, step: int) -> Stop | None:
        standing = [stop for stop in self.stops if stop.stands]
        return min(standing, key=lambda stop: abs(stop.shown_step - step), default=None)

    def reason(self, step: int) -> str | None:
        """Why the trigger stops at that step, if it does."""
        if self._trigger is None or not self.scores[step] > 0:
            return None
        first, trajectory, _ = next(s for s in self.stretches if step <= s.last_step)
        return explain_at(self._trigger, trajectory, step - first)
