"""Reading one session an episode at a time, so that its size does not matter."""

import dataclasses
import functools
import itertools
import tempfile
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

from redbutton_data import scenes
from redbutton_data.episodes import EXACT_DELAY, Dataset, Floats, Trajectory, Watch
from redbutton_data.errors import RedbuttonError
from redbutton_data.log.events import ReactionCheck, Signals
from redbutton_data.log.rows import ConsoleRow, EpisodeRow, SessionInfo, Source
from redbutton_data.log.store import Log
from redbutton_data.signals.scene import SceneSignals
from redbutton_data.signals.signal import reported_signal
from redbutton_data.signals.stored import StoredSignals, signals_of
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
SELECT step, iif(?4, observation, NULL), action, reward, signals, iif(?3, snapshot, NULL) FROM steps
WHERE session = ?1 AND episode = ?2 ORDER BY step
"""
_FRAMES = """
SELECT console, step, shown_at FROM frames
WHERE session = ? AND episode = ? AND watched ORDER BY console, step
"""
_JUDGED = """
SELECT episode, steps, (
    SELECT count(*) FROM stops WHERE session = ?1 AND episode = e.episode AND is_label
    AND uuid NOT IN (SELECT stop FROM retractions)
) FROM episodes AS e WHERE session = ?1 AND (
    EXISTS (SELECT 1 FROM frames WHERE session = ?1 AND episode = e.episode AND watched)
    OR EXISTS (SELECT 1 FROM stops WHERE session = ?1 AND episode = e.episode AND is_label))
ORDER BY 1
"""
_LARGE_STATE = 100_000
_MOST_STEPS, _MOST_VALUES, _FEWEST_PRESSES = 300_000, 12_000_000, 50
"""More than this no longer changes a fit."""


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
        self._notes: list[str] = []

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

    @functools.cached_property
    def _scene(self) -> SceneSignals:
        sql = "SELECT episode, step FROM steps WHERE session = ? ORDER BY 1, 2 LIMIT 1"
        example = next((self.snapshot(*row) for row in self.log.query(sql, self.key)), None)
        scene = self.log.scene(self.info.uuid)
        try:
            return signals_of(scene, example)
        except RedbuttonError as error:
            self._notes.append(f"session {self.info.uuid[:8]} has no scene to read: {error}")
            return SceneSignals()

    @functools.cached_property
    def _reported(self) -> tuple[str, ...]:
        lists = (event.names for _, event in self.log.events(self.key, Signals))
        return max(lists, key=len, default=())

    def _signals(self, reported: Sequence[bytes | None], snapshots: Any) -> StoredSignals:
        width = 4 * len(self._reported)
        filled = ((blob or b"").ljust(width, b"\xff")[:width] for blob in reported)  # With NaN.
        values = np.frombuffer(b"".join(filled), "<f4").reshape(len(reported), width // 4)
        columns = dict(zip(self._reported, values.T, strict=True))
        return StoredSignals(columns, self._scene, snapshots)

    def _frames(self, episode: int, steps: Sequence[int]) -> np.ndarray:
        """Large observations, mapped from a scratch file, so that they need not fit in memory."""
        space = self.info.observation_space
        sql = "SELECT observation FROM steps WHERE session = ? AND episode = ? AND step = ?"
        try:
            with tempfile.TemporaryFile() as file:
                for step in steps:
                    file.write(
                        _rows(self.log.query(sql, self.key, episode, step)[0], 1, space).data
                    )
                file.flush()
                return np.asarray(np.memmap(file, space.dtype, "r", shape=(len(steps), space.size)))
        except OSError as error:
            cause = f"cannot keep frames in {tempfile.gettempdir()}: {error.strerror}"
            raise RedbuttonError(f"{cause}; name a roomier folder in TMPDIR") from error

    def stretches(self, episode: int) -> list[Stretch]:
        space = self.info.observation_space
        small = space.size < _LARGE_STATE
        stored = self.log.query(_STEPS, self.key, episode, bool(self._scene.signals), small)
        if not stored:
            return []
        steps, observations, actions, rewards, reported, snapshots = zip(*stored, strict=True)
        bounds = [0, *(np.flatnonzero(np.diff(steps) > 1) + 1).tolist(), len(steps)]
        stretches: list[Stretch] = []
        try:
            for start, end in itertools.pairwise(bounds):
                if small:
                    states = _rows(observations[start:end], end - start, space)
                else:
                    states = self._frames(episode, steps[start:end])
                taken = _rows(actions[start + 1 : end], end - start - 1, self.info.action_space)
                paid = np.array(rewards[start + 1 : end], float)
                signals = self._signals(reported[start:end], snapshots[start:end])
                opening = stretches[0].trajectory if start and not steps[0] else None
                more = {"signals": signals, "first_step": steps[start], "start": opening}
                stretches.append(
                    Stretch(steps[start], Trajectory(states, taken, paid, **more), paid)
                )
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
                who = {"operator": console.operator, "reason": press.reason if press else None}
                watches += _watch(stretches, steps, times, until, pressed=bool(press), **who)
        for name, mark in marks.items():
            for stretch in (s for s in stretches if s.first_step <= mark.shown_step <= s.last_step):
                steps = np.arange(stretch.first_step, stretch.last_step + 1)
                times = steps * np.float64(self.info.step_seconds)
                until = mark.shown_step * self.info.step_seconds + EXACT_DELAY
                who = {"operator": name, "reason": mark.reason}
                watches += _watch([stretch], steps, times, until, pressed=True, exact=True, **who)
        return [dataclasses.replace(watch, session=self.info.uuid) for watch in watches]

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
            and bool(stretch.trajectory.finite.all())
        )

    def empty_dataset(self) -> Dataset:
        info, checks = self.info, defaultdict[str, list[float]](list)
        for _, check in self.log.events(self.key, ReactionCheck):
            checks[check.operator] += check.seconds
        spaces = (info.observation_space, info.env_id, info.action_space)
        dataset = Dataset(*spaces, reaction_checks=dict(checks), sources=[f"session {info.uuid}"])
        shown = (
            signal for name, signal in self._scene.signals.items() if name not in self._reported
        )
        dataset.signals = (*shown, *map(reported_signal, self._reported))
        dataset.step_seconds, dataset.notes = info.step_seconds, list(self._notes)
        return dataset

    def judged(self) -> list[tuple[int, int, int]]:
        """Each episode that someone watched or marked, with its steps and its standing presses."""
        return self.log.query(_JUDGED, self.key)

    def presses(self, share: float = 1.0) -> Dataset:
        """Of a long session, a seeded sample of the episodes. `share` is its part of the limit."""
        dataset, judged = self.empty_dataset(), np.reshape(self.judged(), (-1, 3)).astype(int)
        _, steps, presses = (judged := np.random.default_rng(0).permutation(judged)).T
        most = share * min(_MOST_STEPS, _MOST_VALUES / self.info.observation_space.size)
        read = (np.cumsum(steps) <= most) | (np.cumsum(presses) - presses < _FEWEST_PRESSES * share)
        dataset.unread = int((~read).sum()), int(presses[~read].sum())
        for episode in sorted(judged[read, 0].tolist()):
            dataset.watches += self.watches(episode)
        return dataset

    def demonstrations(self) -> Dataset:
        dataset = self.empty_dataset()
        for episode in filter(self.ended_by_itself, self.episodes):
            whole = (s for s in self.stretches(episode) if self.is_demonstration(episode, s))
            terminated = self.episodes[episode].ending == "terminated"
            for _, trajectory, _ in whole:
                dataset.demonstrations.append(
                    dataclasses.replace(trajectory, terminated=terminated)
                )
        return dataset


def presses_of(readers: Sequence[SessionReader]) -> list[Dataset]:
    """Each session's. They share the limit on what is read, by their sizes."""
    sizes = [sum(steps + 1 for _, steps, _ in reader.judged()) for reader in readers]
    shares = (size / max(1, sum(sizes)) for size in sizes)
    return list(map(SessionReader.presses, readers, shares, strict=False))


def _watch(
    stretches: list[Stretch], steps: NDArray[np.intp], times: Floats, until: float, **about: Any
) -> list[Watch]:
    """The watch, within the last stretch that it reaches, unless no usable frame is left."""
    for first, trajectory, _ in [s for s in stretches if s.first_step <= steps[-1]][-1:]:
        # A state that is not finite stops by itself, and would only spoil a fit. The first state
        # of a stretch from the middle of an episode would pass for a start.
        usable = np.flatnonzero(trajectory.finite)[bool(first) :]
        seen = np.isin(steps - first, usable) & (times <= until)
        if seen.any():
            frames: dict[str, Any] = {
                "steps": steps[seen] - first,
                "times": times[seen],
                "until": until,
            }
            return [Watch(trajectory=trajectory, **frames, **about)]
    return []
