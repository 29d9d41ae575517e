"""The episodes of a session's environments, and the stops that end them."""

import uuid
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from redbutton_data.log.rows import Ending, EpisodeRow, StopRow, reason_named
from redbutton_supervisor.link.protocol import CurvePoint
from redbutton_supervisor.live.machine.curve import ReturnCurve
from redbutton_supervisor.live.machine.effects import Effect
from redbutton_supervisor.live.machine.history import History
from redbutton_supervisor.stops.transition import EpisodeSummary


@dataclass(slots=True)
class Episode:
    number: int
    env: int
    first_step: int = 0
    evaluation: bool = False
    begun: int = 0
    """Actions started; one more than `steps` while the environment is stepping."""
    steps: int = 0
    task_return: float = 0.0
    ending: Ending | None = None
    stop: StopRow | None = None
    """The latch."""
    press: str | None = None
    """The first press that named it, even after its end, and when by `watched_seconds`."""
    pressed_at: float = 0.0

    def row(self) -> EpisodeRow:
        summary = (self.first_step, self.steps, self.task_return, self.ending or "unfinished")
        return EpisodeRow(self.number, self.env, *summary, self.evaluation)


class SessionEpisodes:
    """Every stop is latched here. The counts leave out the evaluation."""

    def __init__(
        self, session: str, envs: int, effects: list[Effect], reasons: tuple[str, ...] = ()
    ) -> None:
        self.latest = [Episode(-1, env, ending="unfinished") for env in range(envs)]
        """Of each environment."""
        self.curve = ReturnCurve()
        self.steps = self.started = self.stops = self.automatic_stops = self.next_number = 0
        self.presses: dict[str, StopRow] = {}
        self.labels: set[str] = set()
        """The presses that stand as labels."""
        self._session, self._effects, self._reasons = session, effects, reasons
        self._automatic = Counter[str | None]()

    def by_reason(self) -> tuple[tuple[int, int], ...]:
        """For each named reason, its standing presses and its automatic stops."""
        pressed = Counter(self.presses[label].reason for label in self.labels)
        return tuple((pressed[name], self._automatic[name]) for name in self._reasons)

    def _marks(self, pressed: bool, automatic: bool, stop: StopRow | None) -> tuple[Any, ...]:
        named = reason_named(stop.reason, self._reasons) if stop else None
        return int(pressed), int(automatic), tuple(int(name == named) for name in self._reasons)

    def restore(self, history: History) -> None:
        by_trigger = {stop.episode: stop for stop in history.stops if stop.source == "trigger"}
        self._automatic.update(reason_named(s.reason, self._reasons) for s in by_trigger.values())
        presses = [stop for stop in history.stops if stop.source in ("human", "simulated")]
        self.presses = {press.uuid: press for press in presses}
        self.labels = {press.uuid for press in presses if press.is_label} - history.retracted
        pressed = {self.presses[label].episode: self.presses[label] for label in self.labels}
        evaluated = {row.episode for row in history.episodes if row.evaluation}
        for row in (row for row in history.episodes if not row.evaluation):
            self.steps += row.steps
            stop = pressed.get(row.episode, by_trigger.get(row.episode))
            marks = self._marks(row.episode in pressed, row.episode in by_trigger, stop)
            self.curve.add(CurvePoint(self.steps, 1, row.task_return or 0.0, *marks))
        named = [row.episode for row in history.episodes] + [press.episode for press in presses]
        self.next_number = 1 + max(named, default=-1)
        self.started, self.automatic_stops = self.next_number - len(evaluated), len(by_trigger)
        self.stops = len({stop.applied_episode for stop in history.stops} - {None} - evaluated)

    def named(self, number: int) -> Episode | None:
        return next((episode for episode in self.latest if episode.number == number), None)

    def start(self, env: int, evaluation: bool) -> Episode:
        if self.latest[env].number >= 0:
            self._close(self.latest[env])
        self.latest[env] = Episode(self.next_number, env, self.steps, evaluation)
        self.next_number += 1
        self.started += not evaluation
        return self.latest[env]

    def _close(self, episode: Episode) -> None:
        self._effects.append(episode.row())
        if not episode.evaluation:
            automatic = episode.stop is not None and episode.stop.source == "trigger"
            pressed = episode.press is not None or (episode.stop is not None and not automatic)
            marks = self._marks(
                pressed, automatic, self.presses.get(episode.press or "", episode.stop)
            )
            self.curve.add(CurvePoint(self.steps, 1, episode.task_return, *marks))

    def latch(self, episode: Episode, stop: StopRow) -> StopRow:
        episode.stop = stop._replace(applied_episode=episode.number, applied_step=episode.begun)
        episode.ending = "stopped"
        self.stops += not episode.evaluation
        self._effects.append(episode.stop)
        return episode.stop

    def stop_by_trigger(self, episode: Episode, reason: str) -> None:
        name = str(uuid.uuid5(uuid.NAMESPACE_OID, f"{self._session}/{episode.number}"))
        self.latch(episode, StopRow(name, "trigger", episode.number, episode.steps, reason=reason))
        self.automatic_stops += 1
        self._automatic[reason_named(reason, self._reasons)] += 1

    def add_others(self, steps: int, episodes: Iterable[EpisodeSummary]) -> None:
        self.steps += steps
        for env, length, task_return, ending, reason in episodes:
            played = (max(0, self.steps - length), False, length, length, task_return, ending)
            episode = Episode(self.next_number, env, *played)
            self.next_number += 1
            self.started += 1
            if reason is not None:
                self.stop_by_trigger(episode, reason)
            self._close(episode)
