"""The replay's state and rules. It knows no pygame, and times are passed in."""

import bisect
import math
from collections.abc import Iterator

from redbutton.console.machine.presses import PressReader, Seen
from redbutton.replay.episode import EpisodeView
from redbutton_data.errors import RedbuttonError
from redbutton_data.log.labels import Relabeller
from redbutton_data.log.reading import SessionReader
from redbutton_supervisor.options import FASTEST, SLOWEST
from redbutton_supervisor.triggers.recorded import check_inputs
from redbutton_supervisor.triggers.trigger import Trigger

_STOPS = """
SELECT iif(is_label, episode, applied_episode) AS place, iif(is_label, shown_step, applied_step),
    source = 'trigger'
FROM stops WHERE session = ? AND place IS NOT NULL AND uuid NOT IN (SELECT stop FROM retractions)
ORDER BY 1, 2
"""
_NO_LABEL = "This episode has no press or mark."
# One look-up for each episode, where DISTINCT would read every row.
_HAVING = """
SELECT episode FROM episodes WHERE session = ?1
AND EXISTS (SELECT 1 FROM {} WHERE session = ?1 AND episode = episodes.episode {})
"""


class Player:
    def __init__(self, reader: SessionReader, trigger: Trigger | None, operator: str) -> None:
        self.reader, self.trigger = reader, trigger
        if trigger is not None:
            check_inputs(trigger, reader.empty_dataset())
        self._labels = Relabeller(reader, operator)
        log, key = reader.log, reader.key
        self.stored = sorted(row[0] for row in log.query(_HAVING.format("steps", ""), key))
        """The episodes that have steps in the log."""
        if not self.stored:
            raise RedbuttonError(f"session {reader.info.uuid[:8]} has no stored steps to replay")
        self.watched = {row[0] for row in log.query(_HAVING.format("frames", "AND watched"), key)}
        self.stops: list[tuple[int, int, bool]] = log.query(_STOPS, key)
        """Episode, step, and whether it was automatic."""
        self.changes = 0
        self.playing = self.supervising = False
        self.speed = 1.0
        self.message = ""
        self._due, self._button = 0.0, PressReader()
        self._seen: list[tuple[int, float]] = []
        self._search: Iterator[None] | None = None
        self.view = EpisodeView(reader, self.stored[0], trigger)
        self.step = self.view.stored_near(0)

    def seek(self, episode: int, step: int = 0, direction: int = 0) -> None:
        """To the stored step nearest that one. An unfinished stretch of supervising is dropped."""
        index = min(bisect.bisect_left(self.stored, episode), len(self.stored) - 1)
        if self.stored[index] != self.view.number:
            self.view = EpisodeView(self.reader, self.stored[index], self.trigger)
        self.step = self.view.stored_near(step, direction)
        self._seen, self._due = [], math.inf

    def move(self, steps: int) -> None:
        self.playing = False
        self.seek(self.view.number, self.step + steps, steps)

    def change_episode(self, by: int) -> None:
        index = bisect.bisect_left(self.stored, self.view.number) + by
        self.seek(self.stored[min(max(index, 0), len(self.stored) - 1)])

    def change_speed(self, factor: float) -> None:
        self.speed = min(max(self.speed * factor, SLOWEST), FASTEST)

    def toggle_play(self) -> None:
        self.playing, self._due = not self.playing, math.inf

    def lay_over(self, trigger: Trigger | None) -> None:
        self.trigger = trigger
        self.view = EpisodeView(self.reader, self.view.number, trigger)

    def jump_to_stop(self, direction: int) -> None:
        here = (self.view.number, self.step)
        places = [(episode, step) for episode, step, _ in self.stops]
        places = [place for place in places if (place > here if direction > 0 else place < here)]
        self.playing = False
        if places:
            self.seek(*places[0 if direction > 0 else -1])
        else:
            self.message = f"There is no {'later' if direction > 0 else 'earlier'} stop."

    def jump_to_disagreement(self) -> None:
        self.playing = False
        self.message = "Searching…" if self.trigger else "There is no trigger yet: F fits one."
        self._search = self._disagreements() if self.trigger else None

    def _disagreements(self) -> Iterator[None]:
        """Looks at an episode a turn, so that the window stays alive."""
        here = (self.view.number, self.step)
        judged = self.watched | {episode for episode, _, automatic in self.stops if not automatic}
        for episode in (e for e in self.stored if e >= here[0] and e in judged):
            for step, words in EpisodeView(self.reader, episode, self.trigger).disagreements:
                if (episode, step) > here:
                    self.seek(episode, step)
                    self.message = words
                    return
            yield
        self.message = "The trigger and the operators agree from here to the end."

    @property
    def searching(self) -> bool:
        return self._search is not None

    def cancel_search(self) -> None:
        self._search = None

    def tick(self, now: float) -> None:
        """Play on. While supervising, a hang of the window skips a tenth of a second at most."""
        if self._search is not None and next(self._search, False) is False:
            self._search = None
        if not self.playing:
            return
        period = self.reader.info.step_seconds / self.speed
        at_end = self.view.stored_near(self.step + 1, 1) <= self.step
        self._due = min(self._due, now + (self.reader.info.hold_seconds if at_end else period))
        if now < self._due:
            return
        if at_end:
            self._finish_episode(None)
            return
        behind = int((now - self._due) / period)
        steps = 1 + (min(behind, int(0.1 / period)) if self.supervising else behind)
        self.step = self.view.stored_near(self.step + steps, 1)
        at_end = self.view.stored_near(self.step + 1, 1) <= self.step
        held = now + self.reader.info.hold_seconds
        self._due = held if at_end else self._due + (behind + 1) * period

    def shown(self, episode: int, step: int, now: float) -> None:
        """That step has just appeared on the screen."""
        self._button.drew(Seen(episode, step), now)
        fresh = not self._seen or step > self._seen[-1][0]
        if self.supervising and self.playing and episode == self.view.number and fresh:
            self._seen.append((step, now))

    def _finish_episode(self, pressed_at: float | None, reason: str | None = None) -> None:
        if self.supervising and self._seen:
            self._labels.watched(self.view.number, self._seen, pressed_at, reason)
            self._seen = []
            self.watched.add(self.view.number)
            self._relabelled("" if pressed_at is None else "Press saved.")
        self.playing = self.view.number < self.stored[-1]
        if self.playing:
            self.change_episode(1)

    def press(self, now: float, reason: str | None = None) -> None:
        """While supervising: a press as in the live console, with its reaction delay."""
        new, meant = self._button.down("", now), self._button.meant(now)
        self._button.up("", now)
        if self._seen and new and meant and meant.episode == self.view.number:
            self._finish_episode(now, reason)

    def add_stop(self, reason: str | None = None) -> None:
        self._labels.add(self.view.number, self.step, reason)
        self._relabelled(f"Stop added at step {self.step}{f', for {reason}' if reason else ''}.")

    def move_stop(self) -> None:
        if stop := self.view.nearest_label(self.step):
            self._labels.move(stop, self.step)
        self._relabelled(f"Stop moved to step {self.step}." if stop else _NO_LABEL)

    def retract_stop(self) -> None:
        if stop := self.view.nearest_label(self.step):
            self._labels.retract(stop)
        self._relabelled(f"The stop at step {stop.shown_step} is retracted." if stop else _NO_LABEL)

    def _relabelled(self, message: str) -> None:
        self.message = message
        self.changes += message != _NO_LABEL
        self.stops = self.reader.log.query(_STOPS, self.reader.key)
        self.lay_over(self.trigger)
