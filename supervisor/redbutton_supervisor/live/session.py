"""The state that the training thread and the link thread share: episodes, latch and record."""

import contextlib
import time
import uuid
from collections import defaultdict, deque
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import msgspec
from numpy.typing import NDArray

from redbutton_data import scenes
from redbutton_data.errors import RedbuttonError
from redbutton_data.log.faults import LogBusyError
from redbutton_data.log.rows import (
    ConsoleRow,
    Ending,
    EpisodeRow,
    EventRow,
    SessionInfo,
    Source,
    StepRow,
    StopRow,
)
from redbutton_supervisor.capture import Capture
from redbutton_supervisor.link import spool
from redbutton_supervisor.link.protocol import (
    MOST_FRAME_BYTES,
    CurvePoint,
    Frame,
    Notice,
    NoticeKind,
    Payoff,
    Press,
    Undo,
)
from redbutton_supervisor.live.curve import ReturnCurve
from redbutton_supervisor.live.episode import Episode
from redbutton_supervisor.live.evaluation import Evaluation, EvaluationSkipped
from redbutton_supervisor.live.fitter import Fitter
from redbutton_supervisor.live.gate import Gate
from redbutton_supervisor.live.history import History
from redbutton_supervisor.live.recorder import Recorder
from redbutton_supervisor.stop_wrapper import OtherEpisode
from redbutton_supervisor.triggers.in_force import TriggersInForce
from redbutton_supervisor.triggers.trigger import Trigger

HOLD_AFTER_PRESS_SECONDS = 0.35
_LEAD_UP_SECONDS = 2.0
_GLIMPSE_SECONDS = 1 / 15
_FLUSH_SECONDS = 0.5
_BUSY_LOG_SECONDS = 30.0
_ATTENTION_SECONDS = 20.0
_SIMULATED_PICTURE_SECONDS = 60.0
"""A simulated operator needs no pictures, and rendering them all would slow it many times."""


class _Snapshots(NamedTuple):
    logged: scenes.Snapshot
    shown: scenes.Snapshot | None


class Session:
    """One run. Every stop is latched and recorded here. The counts leave out the evaluation."""

    def __init__(
        self, info: SessionInfo, recorder: Recorder, gate: Gate, capture: Capture, keep_all: bool
    ) -> None:
        self.info = info
        self.recorder = recorder
        self.gate = gate
        self.curve = ReturnCurve()
        self.episode = Episode(-1, 0, ending="unfinished")
        self.steps = 0
        self.planned_steps: int | None = None
        self.episodes = 0
        self.stops = 0
        self.automatic_stops = 0
        self.watched_seconds = 0.0
        self.labels: set[str] = set()
        """The presses that stand as labels."""
        self.triggers = TriggersInForce()
        self.trigger_path = info.folder_beside(recorder.log.path) / "trigger.json"
        self.trigger_saved = False
        self.evaluation: Evaluation | None = None
        self.notice: Notice | None = None
        self.payoff: Payoff | None = None
        self.results: tuple[str, ...] = ()
        self.failure: str | None = None
        """Why the run has ended, if by a fault."""
        self.on_frame: Callable[[Frame, NDArray[Any]], None] | None = None
        self._capture = capture
        self._keep_all = keep_all
        self._presses: dict[str, StopRow] = {}
        self._consoles: dict[str, int] = {}
        self._lead_up: deque[StepRow] = deque(maxlen=int(_LEAD_UP_SECONDS / info.step_seconds) + 2)
        self._attention: dict[str, float] = defaultdict(float)
        self._frames = self.next_episode = 0
        self._event_at = 0.0
        self._glimpse_at = 0.0
        self._flush_at = 0.0
        self._saved_episode: EpisodeRow | None = None

    def carry_on_from(self, history: History) -> None:
        by_trigger = {stop.episode for stop in history.stops if stop.source == "trigger"}
        presses = [stop for stop in history.stops if stop.source in ("human", "simulated")]
        self._presses = {press.uuid: press for press in presses}
        self.labels = {press.uuid for press in presses if press.is_label} - history.retracted
        pressed = {self._presses[label].episode for label in self.labels}
        evaluated = {row.episode for row in history.episodes if row.evaluation}
        for row in (row for row in history.episodes if not row.evaluation):
            self.steps += row.steps
            marks = int(row.episode in pressed), int(row.episode in by_trigger)
            self.curve.add(CurvePoint(self.steps, 1, row.task_return or 0.0, *marks))
        named = [row.episode for row in history.episodes] + [press.episode for press in presses]
        self.next_episode = 1 + max(named, default=-1)
        self.episodes = self.next_episode - len(evaluated)
        self.stops = len({stop.applied_episode for stop in history.stops} - {None} - evaluated)
        self.triggers, self._event_at = history.triggers, history.last_event_at
        self.automatic_stops, self.watched_seconds = len(by_trigger), history.watched_seconds
        self._consoles = {console.uuid: console.console for console in history.consoles}
        self._frames = (history.resumes + 1) << 40  # Above any that a console has from before.

    def wait_for_next_episode(self) -> None:
        """Leave the last frame up for a late press, and wait while nobody is watching."""
        with self.gate.lock:
            if self.episode.number >= 0:
                if self.episode.ending is None:
                    self.episode.ending = "unfinished"
                    self.gate.hold(self.info.hold_seconds)
                self._wait()

    def _wait(self, until_stop: bool = False) -> None:
        def stopped() -> bool:
            return until_stop and self.episode.stop is not None

        evaluation = self.evaluation
        if evaluation is None:
            self.gate.wait(stopped)
            return
        self.gate.wait(lambda: stopped() or evaluation.skipped)
        if evaluation.skipped and not stopped():
            raise EvaluationSkipped

    def start_evaluation(self, episodes: int, step_limit: int) -> None:
        """Later episodes are the evaluation. A person who has the button keeps it."""
        with self.gate.lock:
            self.wait_for_next_episode()  # And for a hand-over that is under way.
            self.evaluation = Evaluation(episodes, step_limit)
            if not self.gate.real_time:
                self.gate.set_mode("automatic")
            self.event("evaluation", episodes=episodes, watched=self.gate.mode == "watching")

    def leave_evaluation(self, operator: str, *, skip: bool) -> None:
        """Skip the rest of it, or let that run unwatched."""
        with self.gate.lock:
            if self.evaluation is None or self.gate.mode == "finished":
                return
            self.evaluation.skipped |= skip
            self.event("evaluation_skipped" if skip else "evaluation_unwatched", operator=operator)
            self.gate.set_mode(self.gate.mode if skip else "automatic")

    def start_episode(self, state: NDArray[Any]) -> None:
        snapshots = self._snapshots(state)
        with self.gate.lock:
            self._close_episode()
            self.episode = Episode(self.next_episode, self.steps, self.evaluation is not None)
            self.next_episode += 1
            if self.evaluation:
                self.evaluation.started += 1
            else:
                self.episodes += 1
            self._lead_up.clear()
            self._record(state, None, None, snapshots)

    def begin_step(self) -> bool:
        """Wait for leave to act. False if the episode was stopped, and no action may start."""
        with self.gate.lock:
            self._wait(until_stop=True)
            if self.episode.stop is None:
                self.episode.begun += 1
            return self.episode.stop is None

    def end_step(
        self,
        state: NDArray[Any],
        action: bytes,
        reward: float,
        ending: Ending | None,
        trigger_reason: str | None,
    ) -> None:
        snapshots = self._snapshots(state)
        with self.gate.lock:
            episode = self.episode
            episode.steps += 1
            episode.task_return += reward
            self.steps += not episode.evaluation
            if episode.ending is None and trigger_reason is not None:
                self._latch(self._automatic_stop(episode.number, episode.steps, trigger_reason))
            episode.ending = episode.ending or ending
            self._record(state, action, reward, snapshots)

    def _automatic_stop(self, episode: int, step: int, reason: str) -> StopRow:
        self.automatic_stops += 1
        place = (episode, step, episode, step)
        return StopRow(str(uuid.uuid4()), "trigger", *place, logged_at=time.time(), reason=reason)

    def add_others(self, steps: int, episodes: Iterable[OtherEpisode]) -> None:
        """Log what the learner did in its other environments, of which no steps are kept."""
        with self.gate.lock:
            self.steps += steps
            for actor, length, task_return, ending, reason in episodes:
                number, first = self.next_episode, max(0, self.steps - length)
                self.next_episode += 1
                self.episodes += 1
                self.recorder.add(EpisodeRow(number, actor, first, length, task_return, ending))
                self.curve.add(CurvePoint(self.steps, 1, task_return, 0, int(reason is not None)))
                if reason is not None:
                    self.stops += 1
                    self.recorder.add(self._automatic_stop(number, length, reason))

    def wait_out_step(self) -> StopRow | None:
        """Wait out the pace, then read the latch."""
        with self.gate.lock:
            if self.episode.ending is None:
                self._wait(until_stop=True)
            stop = self.episode.stop
        if self.on_frame is None or self.gate.mode == "automatic":
            self.flush_if_due()  # A busy training thread would starve the link thread's writes.
        return stop

    def _snapshots(self, state: NDArray[Any]) -> _Snapshots:
        plain, picture = self._capture.snapshot(state), self._capture.picture
        shown = self.on_frame is not None and self._frame_due()
        simulated = self.on_frame is None and self.watched_seconds < _SIMULATED_PICTURE_SECONDS
        kept = self._keep_all or (self.gate.mode != "automatic" and (shown or simulated))
        best = picture() if picture and (kept or shown) else plain
        return _Snapshots(best if kept else plain, best if shown else None)

    def _frame_due(self) -> bool:
        return self.gate.mode != "automatic" or time.monotonic() >= self._glimpse_at

    def _record(
        self,
        state: NDArray[Any],
        action: bytes | None,
        reward: float | None,
        snapshots: _Snapshots,
    ) -> None:
        episode, watched = self.episode, self.gate.mode != "automatic"
        encoded = scenes.encode(snapshots.logged)
        if len(encoded) > MOST_FRAME_BYTES:
            raise RedbuttonError(f"a frame of {len(encoded):,} bytes is over the limit of 4 MB")
        row = StepRow(episode.number, episode.steps, state.tobytes(), action, reward, encoded)
        sampled = self.evaluation and self.evaluation.stores(state.nbytes + len(encoded))
        if watched or self._keep_all or episode.stop or sampled:
            self.recorder.add(row)
        else:
            self._lead_up.append(row)
        source = episode.stop.source if episode.stop else None
        if watched and episode.ending is None:
            self.gate.schedule_step()
        elif watched and source in (None, "trigger"):  # A press has set its own, shorter hold.
            self.gate.hold(self.info.hold_seconds)
        if self.on_frame is not None and snapshots.shown is not None:
            now = time.monotonic()
            self._frames += 1
            self._glimpse_at = now + _GLIMPSE_SECONDS
            where = (self._frames, episode.number, episode.steps)
            self.on_frame(
                Frame(*where, now, watched, snapshots.shown, episode.ending, source), state
            )

    def _close_episode(self) -> None:
        episode = self.episode
        if episode.number >= 0:
            self.recorder.add(episode.row())
        if episode.number >= 0 and not episode.evaluation:
            automatic = episode.stop is not None and episode.stop.source == "trigger"
            pressed = episode.press is not None or (episode.stop is not None and not automatic)
            self.curve.add(
                CurvePoint(self.steps, 1, episode.task_return, int(pressed), int(automatic))
            )

    def _latch(self, stop: StopRow) -> StopRow:
        episode = self.episode
        episode.stop = stop._replace(applied_episode=episode.number, applied_step=episode.begun)
        episode.ending = "stopped"
        self.stops += not episode.evaluation
        self.recorder.extend(self._lead_up)
        self._lead_up.clear()
        self.recorder.add(episode.stop)
        return episode.stop

    def press(self, press: Press, source: Source = "human") -> StopRow:
        """Apply a press once, however often it arrives. After hand-over it takes control back."""
        with self.gate.lock:
            if press.id in self._presses:
                return self._presses[press.id]
            row = spool.press_row(press, source)
            takes_back = self.gate.mode == "automatic" and not press.is_label
            if self.episode.ending is None and (takes_back or press.episode == self.episode.number):
                row = self._latch(row)
                self.gate.hold(HOLD_AFTER_PRESS_SECONDS)
            else:
                self.recorder.add(row)
            if takes_back:
                self.gate.set_mode("watching")
                self.gate.hold(self.info.hold_seconds)
                self.payoff = None
                kind = "evaluation_watched" if self.evaluation else "take_back"
                self.event(kind, operator=press.operator)
            if press.round_trip is not None:
                self.event("lag", press=press.id, round_trip=round(press.round_trip, 4))
            if press.is_label:
                self.labels.add(press.id)
                if press.episode == self.episode.number and self.episode.press is None:
                    self.episode.press, self.episode.pressed_at = press.id, self.watched_seconds
            self._presses[press.id] = row
            self.log_attention()
            self.gate.wake()
            return row

    def call_back(self, why: str) -> None:
        """Give the button back to the person, who has to resume."""
        with self.gate.lock:
            self.notify("called_back", why)
            self.event("call_back")
            self.gate.set_mode("watching")
            self.gate.hold(self.info.hold_seconds)

    def undo(self, undo: Undo) -> bool:
        """Retract a press's label. False if that press has not arrived."""
        if undo.press not in self._presses:
            return False
        if undo.press in self.labels:
            self.labels.remove(undo.press)
            self.recorder.add(spool.undo_row(undo))
        return True

    def console_number(self, console: str, operator: str, *, simulated: bool = False) -> int:
        if console not in self._consoles:
            self._consoles[console] = len(self._consoles)
            self.recorder.add(ConsoleRow(self._consoles[console], console, operator, simulated))
        return self._consoles[console]

    def fitter(
        self, done: Callable[[Trigger | RedbuttonError], None], *, background: bool = False
    ) -> Fitter:
        path = self.recorder.log.path
        return Fitter(
            path, self.info.uuid, done, background=background, prepare=self._flush_patiently
        )

    def _flush_patiently(self) -> None:
        deadline = time.monotonic() + _BUSY_LOG_SECONDS
        while time.monotonic() < deadline:
            with contextlib.suppress(LogBusyError):
                return self.flush()
        return self.flush()

    def count_attention(self, operators: Iterable[str], seconds: float) -> None:
        self.watched_seconds += seconds
        for operator in operators:
            self._attention[operator] += seconds
            if self._attention[operator] > _ATTENTION_SECONDS:
                self.log_attention()

    def log_attention(self) -> None:
        while self._attention:
            operator, seconds = self._attention.popitem()
            self.event("attention", operator=operator, seconds=round(seconds, 3))

    def event(self, kind: str, **detail: object) -> EventRow:
        """Their times always rise, so that they give the order in any copy of the log."""
        with self.gate.lock:
            self._event_at = max(time.time(), self._event_at + 1e-6)
            row = EventRow(self._event_at, self.steps, kind, msgspec.json.encode(detail).decode())
            self.recorder.add(row)
        return row

    def trigger_event(self, kind: str, **detail: object) -> None:
        """Log a change to the triggers in force."""
        self.triggers.apply(*self.event(kind, **detail)[1:])

    def save_trigger(self) -> None:
        """Make the session's file hold what is in force. If that fails, the log still does."""
        self.trigger_saved = False
        if trigger := self.triggers.as_one():
            try:
                trigger.save(self.trigger_path)
                self.trigger_saved = True
            except RedbuttonError as error:
                self.notify("problem", str(error))

    def notify(self, kind: NoticeKind, text: str) -> None:
        self.notice = Notice(self.notice.number + 1 if self.notice else 0, text, kind)

    def flush(self) -> None:
        """Make everything so far durable, with the running episode's summary."""
        self._flush_at = time.monotonic() + _FLUSH_SECONDS
        with self.gate.lock:
            row = self.episode.row()
            if row.episode >= 0 and row != self._saved_episode:
                self._saved_episode = row
                self.recorder.add(row)
        self.recorder.flush()

    def flush_if_due(self) -> None:
        """Save twice a second. A failure is told to the operator, and the rows are kept."""
        if time.monotonic() >= self._flush_at:
            try:
                self.flush()
            except RedbuttonError as error:
                if self.on_frame is None and not isinstance(error, LogBusyError):
                    raise  # Nobody is there to cure it.
                if self.on_frame is not None:
                    self.notify("problem", str(error))
