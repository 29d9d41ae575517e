"""The link thread: it answers consoles and saves presses whatever the learner is doing."""

import contextlib
import hashlib
import sys
import threading
import time
from dataclasses import dataclass, field

from redbutton_data.errors import RedbuttonError, whereabouts
from redbutton_data.log import events
from redbutton_supervisor.link import invitations, protocol
from redbutton_supervisor.link.sockets import TrainerSockets
from redbutton_supervisor.live.feed import Feed
from redbutton_supervisor.live.machine.attendance import PRESENT_SECONDS, Console
from redbutton_supervisor.live.screen import Screen
from redbutton_supervisor.live.session import Session
from redbutton_supervisor.triggers.trigger import Trigger

_TURN_SECONDS = 0.05
_CURVE_SECONDS = 0.25
_CLOSING_SECONDS = 15.0
# A learner in pure Python keeps the interpreter for this long each time the link thread wants
# it, which a press needs a few dozen times. The default is 5 ms.
_SWITCH_SECONDS = 0.0005


@dataclass
class Bulletin:
    """What the run has to tell the consoles, beside the session's own state."""

    learner: str = ""
    copies: int = 1
    planned_steps: int | None = None
    payoff: tuple[Trigger, protocol.Payoff] | None = None
    results: tuple[str, ...] = ()
    failure: str | None = None
    """Why the run has ended, if by a fault."""


@dataclass
class _Sent:
    """What one console has had."""

    feed: Feed = field(default_factory=Feed)
    curve_at: float = 0.0
    curve_episodes: int = -1
    payoff: protocol.Payoff | None = None


class LinkServer:
    def __init__(
        self,
        sockets: TrainerSockets,
        session: Session,
        screen: Screen,
        bulletin: Bulletin,
        advice: str,
        scene: bytes,
    ) -> None:
        self._sockets, self._session, self._screen = sockets, session, screen
        self._machine, self._bulletin = session.machine, bulletin
        log = str(session.recorder.log.path)
        told = (bulletin.learner, advice, log, bulletin.copies, self._machine.options.reasons)
        self._welcome = protocol.Welcome(session.info.uuid, session.info.env_id, *told)
        self._scene, self._scene_digest = scene, hashlib.blake2b(scene, digest_size=8).digest()
        self._sent: dict[str, _Sent] = {}
        self._shown_episode = -1
        self._clip_frame: protocol.Frame | None = None
        self._closing = False
        invitations.publish(sockets.local)
        self._switch_seconds = sys.getswitchinterval()
        sys.setswitchinterval(min(self._switch_seconds, _SWITCH_SECONDS))
        self._thread = threading.Thread(target=self._serve, name="redbutton link", daemon=True)
        self._thread.start()

    def close(self) -> None:
        """Tell the consoles that training is over, and let go of the sockets."""
        self._closing = True
        self._sockets.wake()
        self._thread.join(_CLOSING_SECONDS)  # Nothing may keep the log from being closed.
        invitations.withdraw(self._welcome.session)
        sys.setswitchinterval(self._switch_seconds)

    def _serve(self) -> None:
        session, last_turn = self._session, time.monotonic()
        try:
            while not self._closing:
                look = self._machine.looks.playing
                early = look.until - time.monotonic() if look else _TURN_SECONDS
                self._sockets.wait(min(max(early, 0.001), _TURN_SECONDS))
                self._answer_messages()
                self._play_clips()
                self._send_frames()
                with session.changing() as machine:
                    now = time.monotonic()
                    machine.tick(now - last_turn, now)
                last_turn = now
                self._sent = {name: self._sent[name] for name in machine.attendance.consoles}
                if machine.mode != "automatic":
                    session.flush_if_due()
            self._send_last_status()
        except BaseException as error:  # Nobody could press any more.
            cause = f"the link to the console crashed with {whereabouts(error)}; please report it"
            session.end(RedbuttonError(cause))
            session.report_problem(cause)  # In case no step is left to raise it.
        finally:
            self._sockets.close()

    def _send_last_status(self) -> None:
        """Wait until the consoles have heard: what one has not read goes with its connection."""
        attendance, deadline = self._machine.attendance, time.monotonic() + PRESENT_SECONDS
        for name, console in attendance.consoles.items():
            self._send_curve(name)
            self._send_status(name, console, echo=0.0)
        self._answer_messages()
        while (now := time.monotonic()) < deadline and not all(
            console.done for console in attendance.present(now)
        ):
            self._sockets.wait(_TURN_SECONDS)
            self._answer_messages()

    def _answer_messages(self) -> None:
        for name, message in self._sockets.messages():
            match message:
                case protocol.Heartbeat():
                    self._heartbeat(name, message)
                case protocol.WantFrame() if name in self._sent:
                    self._sent[name].feed.ask(message, time.monotonic())
                case protocol.WantScene(offset):
                    data = self._scene[offset : offset + protocol.SCENE_PART_BYTES]
                    whole = (self._scene_digest, len(self._scene))
                    self._sockets.send(name, protocol.ScenePart(*whole, offset, data))
                case protocol.Hello(clock):
                    self._sockets.send(name, self._status(Console(), clock))
                case protocol.Look(operator, start):
                    self._look(name, operator, start)
                case _:
                    if saved := self._obey(message):
                        self._acknowledge(name, saved)

    def _look(self, name: str, operator: str, start: bool) -> None:
        with self._session.changing() as machine:
            if start:
                machine.looks.start(name, operator)
            elif machine.looks.playing and machine.looks.playing.console == name:
                machine.looks.end()

    def _play_clips(self) -> None:
        if self._machine.looks.playing is None:
            self._clip_frame = None
            return
        with self._session.changing() as machine:
            now = time.monotonic()
            if due := machine.looks.advance(now, machine.pace.period):
                clip, step = due
                where = machine.attendance.frame_captured(now), clip.episode, step
                snapshot = self._session.clips.moments[clip.episode][step].snapshot
                self._clip_frame = protocol.Frame(*where, now, True, snapshot, of_clip=True)

    def _looking(self, console: Console) -> protocol.Looking | None:
        machine, looks = self._machine, self._machine.looks
        if (look := looks.playing) and machine.attendance.consoles.get(look.console) is console:
            return protocol.Looking("playing", len(look.clips), look.at + 1)
        if looks.offered:
            return protocol.Looking(
                "offered", len(looks.offered), 0, looks.seconds(machine.pace.period)
            )
        return protocol.Looking("refitting") if looks.refitting else None

    def _obey(self, message: protocol.ToTrainer) -> protocol.Saved | None:
        """Gives the answer that is due once the log has been flushed, if any."""
        with self._session.changing() as machine:
            match message:
                case protocol.Press() if message.session == self._welcome.session:
                    row = machine.press(message, time.monotonic())
                    return protocol.Saved(message.id, stopped=row.applied_step is not None)
                case protocol.Undo() if machine.undo(message):
                    return protocol.Saved(message.id, stopped=False)
                case protocol.SetSpeed(speed):
                    machine.set_speed(speed)
                case protocol.HandOver(anyway):
                    machine.hand_over(anyway)
                case protocol.LeaveEvaluation(operator, skip):
                    machine.leave_evaluation(operator, skip=skip)
                case protocol.ReactionCheck(operator, seconds):
                    self._session.log(events.ReactionCheck(operator, seconds))
        return None

    def _acknowledge(self, name: str, saved: protocol.Saved) -> None:
        try:
            self._session.flush()
        except RedbuttonError as error:
            self._sockets.send(name, protocol.NotSaved(saved.id, str(error)))
        else:
            self._sockets.send(name, saved)

    def _heartbeat(self, name: str, beat: protocol.Heartbeat) -> None:
        now, sent = time.monotonic(), self._sent.setdefault(name, _Sent())
        with self._session.changing() as machine:
            console = machine.attendance.heartbeat(name, beat, now)
        if not beat.welcomed:
            self._sockets.send(name, self._welcome)
        self._send_status(name, console, beat.clock)
        if now >= sent.curve_at and sent.curve_episodes != machine.episodes.started:
            sent.curve_at, sent.curve_episodes = now + _CURVE_SECONDS, machine.episodes.started
            self._send_curve(name)

    def _send_curve(self, name: str) -> None:
        with self._session.changing() as machine:
            points = tuple(machine.episodes.curve.points)
        self._sockets.send(name, protocol.Curve(points))

    def _send_status(self, name: str, console: Console, echo: float) -> None:
        status, fitted = self._status(console, echo), self._machine.autopilot.triggers.fitted
        trigger, payoff = self._bulletin.payoff or (None, None)
        current = fitted and trigger is fitted.original and status.mode in ("automatic", "finished")
        if current and payoff is not None and payoff is not self._sent[name].payoff:
            self._sent[name].payoff = payoff
            self._sockets.send(name, payoff)
        self._sockets.send(name, status)

    def _status(self, console: Console, echo: float) -> protocol.Status:
        bulletin, now = self._bulletin, time.monotonic()
        with self._session.changing() as machine:
            episodes, attendance = machine.episodes, machine.attendance
            evaluation = machine.evaluation
            triggers = machine.autopilot.trained_under
            summary = protocol.TriggerSummary(
                tuple(line for trigger in triggers for line in trigger.words),
                tuple(cell for trigger in triggers for cell in trigger.cells),
                self._screen.unfamiliar_share,
            )
            return protocol.Status(
                echo=echo,
                clock=now,
                mode=machine.mode,
                stale=console.pause is None and attendance.stale(console, now),
                speed=machine.pace.speed,
                steps=episodes.steps,
                planned_steps=bulletin.planned_steps,
                episodes=episodes.started,
                presses=len(episodes.labels),
                automatic_stops=episodes.automatic_stops,
                watched_seconds=attendance.watched_seconds,
                press_budget=machine.press_budget,
                seconds_budget=machine.seconds_budget,
                trigger=summary if triggers else None,
                agreement=self._screen.shadow.agreement,
                notice=machine.notice,
                results=bulletin.results,
                failure=bulletin.failure,
                others=tuple(sorted(attendance.watching(now) - {console.operator})),
                by_reason=episodes.by_reason(),
                evaluation=(evaluation.started, evaluation.episodes) if evaluation else None,
                looking=self._looking(console),
            )

    def _send_frames(self) -> None:
        self._screen.wanted = True  # Before reading the frame, so that no wake-up is missed.
        live, look, now = self._screen.frame, self._machine.looks.playing, time.monotonic()
        for name, sent in self._sent.items():
            frame = self._clip_frame if look and look.console == name else live
            if frame is not None and sent.feed.takes(frame.number, now):
                self._save_episode(frame)
                self._sockets.send(name, frame)
        if not any(sent.feed.wanted for sent in self._sent.values()):
            self._screen.wanted = False

    def _save_episode(self, frame: protocol.Frame) -> None:
        """Log an episode before a press can name it, so that its number is never given again."""
        if frame.paced and frame.episode != self._shown_episode:
            self._shown_episode = frame.episode
            with contextlib.suppress(RedbuttonError):
                self._session.flush()
