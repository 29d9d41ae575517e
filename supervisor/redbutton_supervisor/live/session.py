"""The state machine's shell: it gives it a lock and a clock, waits for it, and does its effects."""

import contextlib
import threading
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

from redbutton_data.errors import RedbuttonError
from redbutton_data.log import events
from redbutton_data.log.faults import LogBusyError
from redbutton_data.log.rows import EpisodeRow, RetractionRow, StopRow
from redbutton_data.scenes import Snapshot
from redbutton_supervisor.live.clips import ClipFinder, Moment
from redbutton_supervisor.live.fitter import Fitter
from redbutton_supervisor.live.machine import effects
from redbutton_supervisor.live.machine.episodes import Episode
from redbutton_supervisor.live.machine.supervision import Supervision
from redbutton_supervisor.live.recorder import Recorder
from redbutton_supervisor.live.screen import Screen
from redbutton_supervisor.live.simulated_console import SimulatedConsole
from redbutton_supervisor.live.steps import StepLog
from redbutton_supervisor.signals.capture import Capture
from redbutton_supervisor.stops.transition import Transition
from redbutton_supervisor.triggers.trigger import Trigger

_LONGEST_SLEEP = 0.1
_FLUSH_SECONDS = 0.5
# While training, a lock that another process holds must not hold up the next press for long.
_BUSY_SECONDS, _LAST_BUSY_SECONDS = 0.2, 120.0


class TrainingEnded(KeyboardInterrupt):
    """Raised from `step` or `reset` once the run has been asked to end."""


class Session:
    """The training thread, the link thread and the fits all reach the machine through this.

    Attributes:
        ending: What the training thread is to raise.
    """

    def __init__(
        self,
        machine: Supervision,
        recorder: Recorder,
        captures: Sequence[Capture],
        viewer: Screen | SimulatedConsole | None,
    ) -> None:
        self.machine, self.info, self.recorder = machine, machine.info, recorder
        self.folder = self.info.folder_beside(recorder.log.path)
        self.trigger_path: Path | None = None
        """The file that holds what is in force, if one does."""
        self.ending: BaseException | None = None
        self._screen = viewer if isinstance(viewer, Screen) else None
        self._simulated = viewer if isinstance(viewer, SimulatedConsole) else None
        self._lock = threading.RLock()
        self._changed = threading.Condition(self._lock)
        self._steps = [StepLog(machine, capture, recorder) for capture in captures]
        self._fitter = Fitter(recorder, self.info.uuid, self._fit_ended)
        self._refitter = Fitter(
            recorder, self.info.uuid, self._refit_ended, background=machine.attended
        )
        self.clips = ClipFinder()
        self._flush_at = 0.0
        self._summaries: list[EpisodeRow] = []
        recorder.log.set_busy_timeout(_BUSY_SECONDS)

    @contextlib.contextmanager
    def changing(self) -> Iterator[Supervision]:
        """For telling the machine of something, from any thread."""
        with self._lock:
            try:
                yield self.machine
            finally:
                self._carry_out()
                self._changed.notify_all()

    def _carry_out(self) -> None:
        due, recorder = self.machine.effects.copy(), self.recorder
        self.machine.effects.clear()
        for effect in due:
            match effect:
                case StopRow() | RetractionRow():
                    recorder.add(effect._replace(logged_at=time.time()))
                case events.Event():
                    recorder.add_event(effect, self.machine.episodes.steps)
                case effects.KeepLeadUp(env):
                    self._steps[env].keep_lead_up()
                case effects.SaveTrigger(trigger):
                    self._save(trigger)
                case effects.StartFit():
                    self._add_summaries()
                    self._fitter.start()
                case effects.StartRefit():
                    self._add_summaries()
                    self._refitter.start()
                case effects.KeepClips():
                    self._steps[self.machine.front].keep_clips(self.clips.moments)
                case effects.Fail(cause):
                    self.end(RedbuttonError(cause))
                case _:
                    recorder.add(effect)

    def _save(self, trigger: Trigger | None) -> None:
        """If this fails, the log still holds it."""
        path, self.trigger_path = self.folder / "trigger.json", None
        try:
            if trigger is not None:
                trigger.save(path)
                self.trigger_path = path
        except RedbuttonError as error:
            self.machine.notify("problem", str(error))

    def _fit_ended(self, result: Trigger | RedbuttonError) -> None:
        with self.changing() as machine:
            if not self.ending:  # Or else the log shows a fit that never ended, for resuming.
                machine.fit_ended(result)

    def _refit_ended(self, result: Trigger | RedbuttonError) -> None:
        with self.changing() as machine:
            if not self.ending:
                machine.refit_ended(result)

    def log(self, event: events.Event) -> float:
        """Returns its time."""
        with self._lock:
            self.machine.effects.append(event)
            self._carry_out()
            return self.recorder.event_at

    def report_problem(self, text: str) -> None:
        with self.changing() as machine:
            machine.notify("problem", text)

    def end(self, fault: RedbuttonError | None = None) -> None:
        """Make the training thread raise `fault` or `TrainingEnded`. Safe in a signal handler."""
        self.ending = self.ending or fault or TrainingEnded()

    def _sleep(self) -> None:
        """With the lock held: until something may have changed."""
        self._carry_out()
        early = self.machine.pace.due - time.monotonic()
        self._changed.wait(early if 0 < early < _LONGEST_SLEEP else _LONGEST_SLEEP)

    def wait_for_reset(self, env: int) -> None:
        with self.changing() as machine:
            machine.leave_episode(env, time.monotonic())
            while not (self.ending or machine.may_reset(env, time.monotonic())):
                self._sleep()
            if self.ending:
                raise self.ending

    def begin_step(self, env: int) -> bool:
        """Wait for leave to act. False if the episode has ended, and no action may start."""
        with self._lock:
            while not self.ending:
                leave = self.machine.begin_step(env, time.monotonic())
                if self.machine.effects:
                    self._carry_out()
                if leave != "wait":
                    return leave == "act"
                self._sleep()
        raise self.ending

    def record(self, transition: Transition) -> StopRow | None:
        """Log and show a reset or a step, wait out its time on screen, and give the latch."""
        machine, env = self.machine, transition.env
        screen = self._screen if env == machine.front else None
        if screen and machine.mode == "automatic" and time.monotonic() < screen.glimpse_at:
            screen = None
        steps, acted = self._steps[env], transition.action is not None
        for_a_clip = env == machine.front and self._wants_for_a_clip(transition)
        pictured = screen is not None or (for_a_clip and machine.attended)
        logged, shown = steps.snapshots(transition.snapshot, pictured)
        with self._lock:
            now = time.monotonic()
            if acted:
                episode = machine.end_step(transition, now)
            else:
                episode = machine.start_episode(env, now)
            steps.add(episode, transition, logged)
            if self._simulated and machine.mode == "watching" and env == machine.front:
                self._simulated.show(episode, transition.next_state)
            if for_a_clip:
                self._add_to_clips(episode, transition, shown)
            if machine.effects:
                self._carry_out()
            if screen:
                screen.show(episode, transition, shown)
            while acted and machine.mode != "automatic" and not episode.ending:
                if self.ending:
                    raise self.ending
                if machine.may_move(env, time.monotonic()):
                    break
                self._sleep()
            stop = episode.stop
        # While a person watches, the link thread saves. A busy training thread would starve it.
        if now >= self._flush_at and (machine.mode == "automatic" or not machine.attended):
            self.flush_if_due()
        return stop

    def _wants_for_a_clip(self, transition: Transition) -> bool:
        machine = self.machine
        if machine.episodes.steps < machine.looks.due_at:
            return False
        somebody = self._simulated.may_look if self._simulated else machine.attendance.consoles
        fitted = machine.autopilot.triggers.fitted
        if (
            somebody
            and fitted
            and not fitted.share
            and machine.looks.wanted(machine.episodes.steps)
        ):
            return self.clips.takes(transition)
        self.clips.forget()
        return False

    def _add_to_clips(self, episode: Episode, transition: Transition, snapshot: Snapshot) -> None:
        machine, simulated, steps = self.machine, self._simulated, self.machine.episodes.steps
        if (fitted := machine.autopilot.triggers.fitted) and machine.looks.wanted(steps):
            verdicts = simulated.verdicts(transition.next_state) if simulated else []
            moment = Moment(transition, snapshot, verdicts)
            clips = self.clips.add(episode, moment, fitted.original, machine.pace.period)
            if clips is not None:
                machine.looks.offer(clips, steps)
            if clips and simulated:
                simulated.look(self.clips.moments)

    def count(self, transition: Transition) -> None:
        """In place of `begin_step` and `record` while it is unstoppable, and so has one thread."""
        self.machine.end_step(transition, now := time.monotonic())
        if now >= self._flush_at:
            self.flush_if_due()

    def _add_summaries(self) -> None:
        rows = [episode.row() for episode in self.machine.episodes.latest if episode.number >= 0]
        for row in (row for row in rows if row not in self._summaries):
            self.recorder.add(row)
        self._summaries = rows

    def flush(self) -> None:
        """Make everything so far durable, with the running episodes' summaries."""
        self._flush_at = time.monotonic() + _FLUSH_SECONDS
        with self._lock:
            self._carry_out()
            self._add_summaries()
        self.recorder.flush()

    def flush_if_due(self) -> None:
        """Save twice a second. A failure is told to the operator, and the rows are kept."""
        try:
            if time.monotonic() >= self._flush_at:
                self.flush()
        except RedbuttonError as error:
            if self.machine.attended:
                self.report_problem(str(error))
            elif not isinstance(error, LogBusyError):
                raise  # Nobody is there to cure it.

    def finish(self) -> None:
        """Abandon any fit. Nothing moves, and the triggers do not change, after this."""
        with self.changing() as machine:
            machine.finish()
            self.ending = RedbuttonError("this session is over; wrap the task again for another")
        self._fitter.close()
        self._refitter.close()
        if self._screen:
            self._screen.shadow.close()

    def close(self) -> None:
        """Once it has finished and the consoles have left."""
        with self.changing() as machine:
            machine.attendance.log()
        self.log(events.Closed(machine.attendance.watched_seconds))
        with contextlib.closing(self.recorder):
            self.recorder.log.set_busy_timeout(_LAST_BUSY_SECONDS)
            self.flush()
