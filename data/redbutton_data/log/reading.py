"""Reading one session an episode at a time, so that its size does not matter."""

import dataclasses
import itertools
from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

from redbutton_data import scenes
from redbutton_data.episodes import EXACT_DELAY, Dataset, Floats, Trajectory, Watch
from redbutton_data.errors import RedbuttonError
from redbutton_data.log.events import ReactionCheck
from redbutton_data.log.rows import ConsoleRow, EpisodeRow, SessionInfo, Source
from redbutton_data.log.store import Log
from redbutton_data.spaces import Space

_STOPS = """
SELECT uuid, source, episode, shown_step, applied_episode, applied_step, is_label, operator,
    console_uuid, pressed_at, reason, EXISTS (SELECT 1 FROM retractions WHERE stop = uuid)
FROM stops WHERE session = ? AND episode = ? ORDER BY pressed_at, shown_step, uuid
"""
_RETRACTIONS = """
SELECT stop, retractions.operator FROM stops JOIN retractions ON stop = uuid
WHERE stops.session = ? AND episode = ? AND is_label
"""
_LAST_FRAMES = """
SELECT console, max(step) FROM frames WHERE session = ? AND episode = ? AND watched GROUP BY console
"""
_STEPS = """
SELECT step, observation, action, reward FROM steps WHERE session = ? AND episode = ? ORDER BY step
"""
_FRAMES = """
SELECT console, step, shown_at FROM frames
WHERE session = ? AND episode = ? AND watched ORDER BY console, step
"""


class Stop(NamedTuple):
    uuid: str
    source: Source
    episode: int
    shown_step: int
    applied_episode: int | None
    applied_step: int | None
    is_label: bool
    operator: str | None
    console: str | None
    pressed_at: float | None
    """None for a mark that was placed on a paused frame, and so has no delay."""
    reason: str | None
    retracted: bool

    @property
    def stands(self) -> bool:
        """Whether it is a label that a fit learns from. An automatic stop never is."""
        return bool(self.is_label and not self.retracted)


class Stretch(NamedTuple):
    """Consecutive stored steps of an episode: all of it, or such as the lead-up to a stop."""

    first_step: int
    trajectory: Trajectory
    rewards: Floats

    @property
    def last_step(self) -> int:
        return self.first_step + len(self.rewards)


def _rows(blobs: Iterable[bytes], count: int, space: Space) -> np.ndarray:
    return np.frombuffer(b"".join(blobs), space.dtype).reshape(count, space.size)


class SessionReader:
    def __init__(self, log: Log, info: SessionInfo) -> None:
        self.log, self.info, self.key = log, info, log.key(info.uuid)
        columns = ", ".join(EpisodeRow._fields).replace("task_return", "coalesce(task_return, 0)")
        rows = log.query(f"SELECT {columns} FROM episodes WHERE session = ? ORDER BY 1", self.key)
        self.episodes = {row[0]: EpisodeRow(*row) for row in rows}
        self._consoles: dict[int, ConsoleRow] = {}

    def stops(self, episode: int) -> list[Stop]:
        return [Stop(*row) for row in self.log.query(_STOPS, self.key, episode)]

    def snapshot(self, episode: int, step: int) -> scenes.Snapshot:
        sql = "SELECT snapshot FROM steps WHERE session = ? AND episode = ? AND step = ?"
        try:
            ((encoded,),) = self.log.query(sql, self.key, episode, step)
            return scenes.decode_snapshot(encoded)
        except (TypeError, ValueError, msgspec.DecodeError) as error:
            raise self._damaged(episode, error) from error

    def _damaged(self, episode: int, error: Exception) -> RedbuttonError:
        return RedbuttonError(f"{self.log.path}: episode {episode} is damaged: {error}")

    def stretches(self, episode: int) -> list[Stretch]:
        stored = self.log.query(_STEPS, self.key, episode)
        if not stored:
            return []
        steps, observations, actions, rewards = zip(*stored, strict=True)
        bounds = [0, *(np.flatnonzero(np.diff(steps) > 1) + 1).tolist(), len(steps)]
        stretches = []
        try:
            for start, end in itertools.pairwise(bounds):
                states = _rows(observations[start:end], end - start, self.info.observation_space)
                taken = _rows(actions[start + 1 : end], end - start - 1, self.info.action_space)
                paid = np.array(rewards[start + 1 : end], float)
                stretches.append(Stretch(steps[start], Trajectory(states, taken), paid))
        except (TypeError, ValueError) as error:
            raise self._damaged(episode, error) from error
        return stretches

    def _console(self, number: int) -> ConsoleRow:
        if number not in self._consoles:
            columns = ", ".join(ConsoleRow._fields)
            sql = f"SELECT {columns} FROM consoles WHERE session = ? AND console = ?"
            with self.log.decoding():
                (row,) = self.log.query(sql, self.key, number) or [()]
                self._consoles[number] = ConsoleRow(*row)
        return self._consoles[number]

    def _saw_the_end(self, episode: int, console: ConsoleRow, last_step: int) -> bool:
        """Whether the last frame stayed up for a press. The replay holds every episode's."""
        if console.afterwards:
            return True  # It records a watch without a press only at the end.
        return self.ended_by_itself(episode) and last_step == self.episodes[episode].steps

    def verdicts(self, episode: int) -> dict[str, bool]:
        """For each operator who judged the episode, whether they objected to it.

        Only they can withdraw their own objection. To retract someone else's is to let it pass.
        """
        labels = [stop for stop in self.stops(episode) if stop.is_label]
        retractions = set(self.log.query(_RETRACTIONS, self.key, episode))
        makers = {stop.uuid: stop.operator for stop in labels}
        verdicts = {name: False for stop, name in retractions if name != makers[stop]}
        for number, last_step in self.log.query(_LAST_FRAMES, self.key, episode):
            console = self._console(number)
            pressed = any(stop.console == console.uuid for stop in labels)
            if not pressed and self._saw_the_end(episode, console, last_step):
                verdicts[console.operator] = False
        upheld = (stop for stop in labels if (stop.uuid, stop.operator) not in retractions)
        return dict(sorted((verdicts | {stop.operator or "": True for stop in upheld}).items()))

    def watches(self, episode: int, stretches: list[Stretch] | None = None) -> list[Watch]:
        """What a fit learns from: what each console showed, and each operator's earliest mark.

        An episode that a trigger, another operator or a retracted press ended counts only up to
        its last frame: the operator may have been about to press. A mark is a correction made at
        leisure, so it overrules those who watched and did not press.
        """
        frames, stops = self.log.query(_FRAMES, self.key, episode), self.stops(episode)
        marks: dict[str, Stop] = {}
        for stop in (stop for stop in stops if stop.stands and stop.pressed_at is None):
            marks.setdefault(stop.operator or "", stop)
        if not frames and not marks:
            return []
        stretches = self.stretches(episode) if stretches is None else stretches
        watches = []
        for number, group in itertools.groupby(frames, lambda frame: frame[0]):
            console = self._console(number)
            _, steps, times = map(np.array, zip(*group, strict=True))
            own = [stop for stop in stops if stop.console == console.uuid and stop.is_label]
            # After a crash a press can outlive the frames that led to it.
            press = next((s for s in own if s.stands and s.shown_step in steps), None)
            until = float(times[-1] if not press or press.pressed_at is None else press.pressed_at)
            if not own and self._saw_the_end(episode, console, steps[-1]):
                until += self.info.hold_seconds
            if press or not marks:
                watches += _watch(console.operator, stretches, steps, times, until, bool(press))
        for name, mark in marks.items():
            for stretch in (s for s in stretches if s.first_step <= mark.shown_step <= s.last_step):
                steps = np.arange(stretch.first_step, stretch.last_step + 1)
                times = steps * np.float64(self.info.step_seconds)
                until = mark.shown_step * self.info.step_seconds
                watches += _watch(name, [stretch], steps, times, until + EXACT_DELAY, True, True)
        return watches

    def ended_by_itself(self, episode: int) -> bool:
        row = self.episodes.get(episode)
        return row is not None and row.ending in ("terminated", "truncated")

    def is_demonstration(self, episode: int, stretch: Stretch) -> bool:
        """Whether it ended by itself, drew no press, and is stored whole in `stretch`."""
        return (
            self.ended_by_itself(episode)
            and not self.episodes[episode].evaluation
            and (stretch.first_step, stretch.last_step) == (0, self.episodes[episode].steps)
            and not any(stop.stands for stop in self.stops(episode))
            and bool(np.isfinite(stretch.trajectory.states).all())
        )

    def empty_dataset(self) -> Dataset:
        info, checks = self.info, defaultdict[str, list[float]](list)
        for _, check in self.log.events(self.key, ReactionCheck):
            checks[check.operator] += check.seconds
        spaces = (info.observation_space, info.env_id, info.action_space)
        return Dataset(*spaces, reaction_checks=dict(checks), sources=[f"session {info.uuid}"])

    def presses(self, episodes: Iterable[int] | None = None) -> Dataset:
        dataset = self.empty_dataset()
        for episode in self.episodes if episodes is None else episodes:
            dataset.watches += self.watches(episode)
        return dataset

    def demonstrations(self) -> Dataset:
        dataset = self.empty_dataset()
        for episode in filter(self.ended_by_itself, self.episodes):
            whole = (s for s in self.stretches(episode) if self.is_demonstration(episode, s))
            terminated = self.episodes[episode].ending == "terminated"
            for _, trajectory, rewards in whole:
                paid = dataclasses.replace(trajectory, rewards=rewards, terminated=terminated)
                dataset.demonstrations.append(paid)
        return dataset


def _watch(
    operator: str,
    stretches: list[Stretch],
    steps: NDArray[np.intp],
    times: Floats,
    until: float,
    pressed: bool,
    exact: bool = False,
) -> list[Watch]:
    """The watch, within the last stretch that it reaches, unless no usable frame is left."""
    for first, trajectory, _ in [s for s in stretches if s.first_step <= steps[-1]][-1:]:
        # A state that is not finite stops by itself, and would only spoil a fit. The first state
        # of a stretch from the middle of an episode would pass for a start.
        usable = np.flatnonzero(np.isfinite(trajectory.states).all(axis=1))[bool(first) :]
        seen = np.isin(steps - first, usable) & (times <= until)
        if seen.any():
            frames = (steps[seen] - first, times[seen])
            return [Watch(operator, trajectory, *frames, until, pressed, exact)]
    return []
