"""The state machine of a session. It alone sets the mode, and gives leave to move.

Each public method is an event. Times are seconds by one monotonic clock, and are passed in.
Whatever must happen outside is left in `effects`, for the caller to take.
"""

import math
from typing import Literal

import msgspec

from redbutton_data.errors import RedbuttonError
from redbutton_data.log import events
from redbutton_data.log.rows import SessionInfo, Source, StopRow
from redbutton_supervisor.link import protocol
from redbutton_supervisor.live.machine.attendance import Attendance
from redbutton_supervisor.live.machine.autopilot import Autopilot, Check
from redbutton_supervisor.live.machine.effects import Effect, Fail, KeepLeadUp, StartFit
from redbutton_supervisor.live.machine.episodes import Episode, SessionEpisodes
from redbutton_supervisor.live.machine.evaluation import Evaluation, EvaluationSkipped
from redbutton_supervisor.live.machine.history import History
from redbutton_supervisor.live.machine.looks import Looks
from redbutton_supervisor.live.machine.pace import Pace
from redbutton_supervisor.options import SessionOptions
from redbutton_supervisor.stops.transition import Transition
from redbutton_supervisor.triggers.trigger import Trigger

HOLD_AFTER_PRESS_SECONDS = 0.35


class TriggerStalled(RuntimeError):
    """A trigger seems to have made the task unsolvable, and nobody is there to ask."""


class NoTrigger(RedbuttonError):
    """A fit ran to its end, and the presses support no trigger."""


class Supervision:
    """Of its environments, the one in `front` is paced and shown. All wait while nobody watches."""

    def __init__(
        self, info: SessionInfo, options: SessionOptions, cuts_off_goal: Check, envs: int = 1
    ) -> None:
        self.info, self.options = info, options
        self.attended = options.operator == "console"
        """Whether the operator is a person, whose time is real."""
        self.effects: list[Effect] = []
        self.episodes = SessionEpisodes(info.uuid, envs, self.effects, options.reasons)
        self.attendance = Attendance(self.effects)
        self.autopilot = Autopilot(options, cuts_off_goal, self.effects)
        self.pace = Pace(info.step_seconds, options.speed or 1.0)
        self.looks = Looks(info.hold_seconds, self.effects)
        self.front = 0
        self.press_budget = options.presses
        self.seconds_budget = options.minutes and 60 * options.minutes
        self.evaluation: Evaluation | None = None
        self.notice: protocol.Notice | None = None
        self.mode: protocol.Mode = "watching"
        self.unstoppable = False
        """Whether steps need only be counted: none is kept, and nothing can stop one."""
        self.vouched: Trigger | None = None
        """The one that the consoles call ready, and so the one that a hand-over installs."""
        self._anyway = False

    def _enter(self, mode: protocol.Mode) -> None:
        self.mode = mode
        if self.evaluation is None and mode in ("watching", "automatic"):
            self.autopilot.engage(self.episodes.steps, handed_over=mode == "automatic")
        self.looks.cancel()
        if mode == "automatic" and self.evaluation is None and self.autopilot.triggers.fitted:
            self.looks.offer((), self.episodes.steps)
        kept = self.options.keep_all or self.evaluation
        stoppable = self.attended or self.autopilot.in_force
        self.unstoppable = mode == "automatic" and not (stoppable or kept)

    def start(self, trigger: Trigger | None) -> None:
        if trigger is not None:
            self.autopilot.log(0, events.Trigger(msgspec.Raw(trigger.to_json())))
        self.autopilot.save()
        self._enter("automatic" if self.options.operator == "none" else "watching")

    def resume(self, history: History) -> None:
        """In place of `start`. A fit that never ended is done again."""
        self.episodes.restore(history)
        self.attendance.restore(history)
        mode: protocol.Mode = "watching"
        refit_due = False
        for steps, event in history.events:
            self.autopilot.triggers.apply(steps, event)
            if isinstance(event, events.Look | events.Refit | events.HandOver):
                refit_due = isinstance(event, events.Look)
            match event:
                case events.Fitting():
                    mode = "fitting"
                case events.HandOver():
                    mode, self.press_budget, self.seconds_budget = "automatic", None, None
                case (
                    events.FitFailed() | events.NoTrigger() | events.TakeBack() | events.CallBack()
                ):
                    mode = "watching"
        self.autopilot.save()
        if mode == "fitting":
            self._enter("watching")
            self.hand_over()
        else:
            self._enter("automatic" if self.options.operator == "none" else mode)
            if refit_due and self.mode == "automatic":
                self.looks.refit()

    def finish(self) -> None:
        """Nothing moves after this, and the triggers stay as they are."""
        self._enter("finished")

    # The environments.

    def may_move(self, env: int, now: float) -> bool:
        if self.evaluation is not None and self.evaluation.skipped:
            raise EvaluationSkipped
        if self.looks.refitting and not self.attended:
            return False  # So that a seed gives one result.
        if self.mode != "watching" or not self.attended:
            return self.mode in ("automatic", "watching")
        return now < self.attendance.lease and (env != self.front or now >= self.pace.due)

    def leave_episode(self, env: int, now: float) -> None:
        """The learner wants a reset. The last frame stays up for a late press."""
        if (episode := self.episodes.latest[env]).ending is None:
            episode.ending = "unfinished"
            self._hold(env, now + self.info.hold_seconds)
        if not self.attended:
            self._check_budget()

    def may_reset(self, env: int, now: float) -> bool:
        """The first needs no leave, as it gives the first picture."""
        return self.episodes.latest[env].number < 0 or self.may_move(env, now)

    def start_episode(self, env: int, now: float) -> Episode:
        if self.evaluation is not None:
            self.evaluation.started += 1
        if env == self.front:
            self.pace.schedule_step(now)
        return self.episodes.start(env, self.evaluation is not None)

    def begin_step(self, env: int, now: float) -> Literal["act", "wait", "ended"]:
        """An action may start only on "act"."""
        episode, autopilot = self.episodes.latest[env], self.autopilot
        if episode.ending is not None:
            return "ended"
        while autopilot.alarm and self.mode in ("watching", "automatic"):
            self._answer_stall(autopilot.alarm, now)
        if self.episodes.steps >= autopilot.loosen_at:
            autopilot.follow_schedule(self.episodes.steps)
        if not self.may_move(env, now):
            return "wait"
        episode.begun += 1
        return "act"

    def end_step(self, transition: Transition, now: float) -> Episode:
        episodes, env = self.episodes, transition.env
        episode = episodes.latest[env]
        episode.steps += 1
        episode.task_return += transition.reward
        if self.evaluation is None:
            episodes.steps += 1
        if episode.ending is None:  # Or else a press came while it stepped.
            if transition.stop is not None:
                episodes.stop_by_trigger(episode, transition.stop.reason)
                self.effects.append(KeepLeadUp(env))
            elif transition.terminated or transition.truncated:
                episode.ending = transition.ending
            elif self.evaluation is not None and episode.steps >= self.evaluation.step_limit:
                episode.ending = "truncated"
            if episode.ending is not None:
                self._hold(env, now + self.info.hold_seconds)
            elif self.mode != "automatic" and env == self.front:
                self.pace.schedule_step(now)
        if (watchdog := self.autopilot.watchdog) is not None:
            alarm = watchdog.observe(transition.reward, episode.ending, episode.steps)
            self.autopilot.alarm = alarm or self.autopilot.alarm
        return episode

    def _hold(self, env: int, until: float) -> None:
        if env == self.front:
            self.pace.due = until

    def _answer_stall(self, alarm: str, now: float) -> None:
        self.autopilot.alarm = None
        self.effects.append(events.Stall(alarm))
        if self.options.on_stall == "loosen":
            self.autopilot.loosen_for_stall(self.episodes.steps, alarm)
            self.notify("problem", f"{alarm}, so it was loosened")
        elif self.options.on_stall == "continue":
            self.notify("problem", alarm)
        elif self.attendance.present(now):
            self.notify("called_back", alarm)
            self._give_back(events.CallBack(), now)
        else:
            raise TriggerStalled(alarm)

    # The operators.

    def tick(self, seconds: float, now: float) -> None:
        """This much time has passed."""
        self.attendance.renew_lease(now)
        if self.mode == "watching" and (operators := self.attendance.watching(now)):
            self.attendance.count(operators, seconds)
            self._check_budget()
        elif look := self.looks.playing:
            self.attendance.count([look.operator], seconds)
            if self.attendance.consoles.get(look.console) not in self.attendance.present(now):
                self.looks.end()

    def press(self, press: protocol.Press, now: float, source: Source = "human") -> StopRow:
        """Apply a press once, however often it arrives. After hand-over it takes control back."""
        episodes = self.episodes
        if press.id in episodes.presses:
            return episodes.presses[press.id]
        takes_back = self.mode == "automatic" and not press.is_label
        episode = episodes.latest[self.front] if takes_back else episodes.named(press.episode)
        row = press.row(source)
        if episode is not None and episode.ending is None:
            row = episodes.latch(episode, row)
            self.effects.append(KeepLeadUp(episode.env))
            self._hold(episode.env, now + HOLD_AFTER_PRESS_SECONDS)
        else:
            self.effects.append(row)
        episodes.presses[press.id] = row
        if takes_back:
            kind = events.EvaluationWatched if self.evaluation else events.TakeBack
            self._give_back(kind(press.operator), now)
        if press.round_trip is not None:
            self.effects.append(events.Lag(press.id, round(press.round_trip, 4)))
        if press.is_label:
            episodes.labels.add(press.id)
            self.looks.pressed(press.episode, now + HOLD_AFTER_PRESS_SECONDS)
            if episode is not None and episode.press is None:
                episode.press, episode.pressed_at = press.id, self.attendance.watched_seconds
        self.attendance.log()
        return row

    def _give_back(self, event: events.Event, now: float) -> None:
        self.effects.append(event)
        self._enter("watching")
        self.pace.due = now + self.info.hold_seconds

    def undo(self, undo: protocol.Undo) -> bool:
        """Retract a press's label. False if that press has not arrived."""
        if undo.press in self.episodes.labels:
            self.episodes.labels.remove(undo.press)
            self.effects.append(undo.row())
            self.vouched = None
        return undo.press in self.episodes.presses

    def set_speed(self, speed: float) -> None:
        self.pace.speed = speed
        self.effects.append(events.Speed(speed))

    def vouch_for(self, trigger: Trigger | None) -> None:
        self.vouched = trigger

    def notify(self, kind: protocol.NoticeKind, text: str) -> None:
        self.notice = protocol.Notice(self.notice.number + 1 if self.notice else 0, text, kind)

    # The hand-over.

    def _check_budget(self) -> None:
        """Hand over, once, when the presses or the minutes are used up."""
        if len(self.episodes.labels) >= (self.press_budget or math.inf):
            self.press_budget = None
        elif self.attendance.watched_seconds >= (self.seconds_budget or math.inf):
            self.seconds_budget = None
        else:
            return
        self.hand_over()

    def hand_over(self, anyway: bool = False) -> None:
        """Fit a trigger while training waits, and then let training run at full speed."""
        if self.mode == "watching" and self.evaluation is None:
            nothing_to_add = self.autopilot.triggers.given is not None and not self.episodes.labels
            self._anyway = anyway or nothing_to_add or not self.attended
            self._enter("fitting")
            self.effects.append(events.Fitting())
            if self.vouched is None:
                self.effects.append(StartFit())
            else:
                self.fit_ended(self.vouched)

    def fit_ended(self, result: Trigger | RedbuttonError) -> None:
        if self.mode != "fitting":
            return
        if isinstance(result, Trigger) and result.doubt and not self._anyway:
            self.effects.append(events.NoTrigger(result.doubt))
            self.notify("doubt", result.doubt)
            self._enter("watching")
        elif isinstance(result, Trigger):
            if result.doubt:
                self.notify("problem", result.doubt)
            self._complete_hand_over(msgspec.Raw(result.to_json()))
        elif isinstance(result, NoTrigger):
            self._go_without_trigger(str(result))
        elif self.attended:
            self.effects.append(events.FitFailed())
            self.notify("problem", f"the fit failed: {result}; you still have the button")
            self._enter("watching")
        else:
            self.effects.append(Fail(f"the hand-over's fit failed: {result}"))

    def _go_without_trigger(self, reason: str) -> None:
        self.effects.append(events.NoTrigger(reason))
        if not self._anyway:
            self.notify("no_trigger", reason)
            self._enter("watching")
            return
        if self.episodes.labels or self.autopilot.triggers.given is None:
            self.notify("problem", f"no trigger was fitted: {reason}")
        self._complete_hand_over(events.NO_TRIGGER)

    def _complete_hand_over(self, file: msgspec.Raw) -> None:
        self.press_budget = self.seconds_budget = self.vouched = None
        self.autopilot.log(self.episodes.steps, events.HandOver(len(self.episodes.labels), file))
        self.autopilot.save()
        self._enter("automatic")

    def refit_ended(self, result: Trigger | RedbuttonError) -> None:
        """After a look. Unless the new trigger is sound, the old one stays."""
        if not self.looks.refitting:
            return
        self.looks.refitting, file = False, events.NO_TRIGGER
        if isinstance(result, Trigger) and not result.doubt:
            file = msgspec.Raw(result.to_json())
        else:
            why = result.doubt if isinstance(result, Trigger) else result
            self.notify("problem", f"the trigger stays as it was: {why}")
        self.autopilot.log(self.episodes.steps, events.Refit(file))
        self.autopilot.save()
        self.autopilot.engage(self.episodes.steps, handed_over=True)

    # The evaluation.

    def start_evaluation(self, episodes: int, step_limit: int) -> None:
        """It measures the policy alone, so no trigger judges it. A person keeps the button."""
        self.evaluation = Evaluation(episodes, step_limit)
        self.autopilot.disengage()
        self.looks.cancel()
        if not self.attended:
            self._enter("automatic")
        self.effects.append(events.Evaluation(episodes, watched=self.mode == "watching"))

    def leave_evaluation(self, operator: str, *, skip: bool) -> None:
        """Skip the rest of it, or let that run unwatched."""
        if self.evaluation is None or self.mode == "finished":
            return
        self.evaluation.skipped |= skip
        kind = events.EvaluationSkipped if skip else events.EvaluationUnwatched
        self.effects.append(kind(operator))
        if not skip:
            self._enter("automatic")
