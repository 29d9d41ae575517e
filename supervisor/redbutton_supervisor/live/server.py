"""The link thread: it answers consoles and saves presses whatever the learner is doing."""

import contextlib
import hashlib
import sys
import threading
import time
from collections import deque
from dataclasses import dataclass, field
from typing import Any

from msgspec.structs import replace
from numpy.typing import NDArray

from redbutton_data.errors import RedbuttonError, whereabouts
from redbutton_data.log.rows import FrameRow
from redbutton_supervisor.link import invitations, protocol
from redbutton_supervisor.link.sockets import TrainerSockets
from redbutton_supervisor.live.autopilot import Autopilot
from redbutton_supervisor.live.feed import Feed
from redbutton_supervisor.live.handover import HandOver
from redbutton_supervisor.live.session import Session
from redbutton_supervisor.live.shadow import Shadow

_TURN_SECONDS = 0.05
_CURVE_SECONDS = 0.25
_FORGET_SECONDS = 60.0
_PRESENT_SECONDS = 3.0
_CLOSING_SECONDS = 15.0
_PRESSING = {None, protocol.BUTTON_DOWN}
# A learner in pure Python keeps the interpreter for this long each time the link thread wants
# it, which a press needs a few dozen times. The default is 5 ms.
_SWITCH_SECONDS = 0.0005


@dataclass
class _Console:
    operator: str = ""
    heard_at: float = 0.0
    pause: str | None = "connecting"
    watching_since: float = 0.0
    drawn: int = 0
    """The number of the last frame that it drew."""
    logged: int = 0
    """That of the last whose showing is in the log."""
    done: bool = False
    feed: Feed = field(default_factory=Feed)
    curve_at: float = 0.0
    curve_episode: int = -1
    payoff: protocol.Payoff | None = None


class LinkServer:
    def __init__(
        self,
        sockets: TrainerSockets,
        session: Session,
        hand_over: HandOver,
        autopilot: Autopilot,
        shadow: Shadow,
        welcome: protocol.Welcome,
        scene: bytes,
    ) -> None:
        self._session = session
        self._hand_over = hand_over
        self._autopilot = autopilot
        self._shadow = shadow
        self._heard_at = -_FORGET_SECONDS
        autopilot.somebody_there = lambda: time.monotonic() < self._heard_at + _PRESENT_SECONDS
        self._welcome = welcome
        self._scene, self._scene_digest = scene, hashlib.blake2b(scene, digest_size=8).digest()
        self._consoles: dict[bytes, _Console] = {}
        self._frame: protocol.Frame | None = None
        self._captured: deque[tuple[int, float]] = deque(maxlen=2048)
        self._frame_wanted = False
        self._shown_episode = -1
        self._closing = False
        self._sockets = sockets
        invitations.publish(sockets.local)
        session.on_frame = self._publish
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

    def _publish(self, frame: protocol.Frame, state: NDArray[Any]) -> None:
        if frame.paced:
            frame = replace(frame, shadow=self._shadow.reason)
        else:
            frame = replace(frame, unfamiliar=self._autopilot.glimpse_is_unfamiliar(state))
        self._captured.append((frame.number, frame.captured_at))
        self._frame = frame
        if self._frame_wanted:
            self._frame_wanted = False
            self._sockets.wake()

    def _serve(self) -> None:
        session, last_turn = self._session, time.monotonic()
        try:
            while not self._closing:
                self._sockets.wait(_TURN_SECONDS)
                self._answer_messages()
                self._send_frames()
                now = time.monotonic()
                self._renew_lease(now)
                if session.gate.mode == "watching" and (operators := self._attending(now)):
                    session.count_attention(operators, now - last_turn)
                    self._hand_over.check_budget()
                last_turn = now
                if session.gate.mode != "automatic":
                    session.flush_if_due()
            self._take_leave()
        except BaseException as error:  # Nobody could press any more.
            cause = f"the link to the console crashed with {whereabouts(error)}; please report it"
            session.notify("problem", cause)  # In case no step is left to raise it.
            session.gate.end(RedbuttonError(cause))
        finally:
            self._sockets.close()

    def _take_leave(self) -> None:
        """Wait until the consoles have heard: what one has not read goes with its connection."""
        for name, console in self._consoles.items():
            self._sockets.send(name, protocol.Curve(tuple(self._session.curve.points)))
            self._send_status(name, console, echo=0.0)
        deadline = time.monotonic() + _PRESENT_SECONDS
        self._answer_messages()
        while (now := time.monotonic()) < deadline and any(
            not console.done and now < console.heard_at + _PRESENT_SECONDS
            for console in self._consoles.values()
        ):
            self._sockets.wait(_TURN_SECONDS)
            self._answer_messages()

    def _answer_messages(self) -> None:
        for name, message in self._sockets.messages():
            match message:
                case protocol.Heartbeat():
                    self._heartbeat(name, message)
                case protocol.WantFrame() if name in self._consoles:
                    self._consoles[name].feed.ask(message, time.monotonic())
                case protocol.WantScene(offset):
                    data = self._scene[offset : offset + protocol.SCENE_PART_BYTES]
                    whole = (self._scene_digest, len(self._scene))
                    self._sockets.send(name, protocol.ScenePart(*whole, offset, data))
                case protocol.Hello(clock):
                    self._sockets.send(name, self._status(_Console(), clock))
                case protocol.Press() if message.session == self._welcome.session:
                    row = self._session.press(message)
                    self._acknowledge(name, message.id, stopped=row.applied_step is not None)
                case protocol.Undo() if self._session.undo(message):
                    self._acknowledge(name, message.id, stopped=False)
                case protocol.SetSpeed(speed):
                    self._session.gate.speed = speed
                    self._session.event("speed", speed=speed)
                case protocol.HandOver(even_without_trigger):
                    self._hand_over.start(even_without_trigger)
                case protocol.LeaveEvaluation(operator, skip):
                    self._session.leave_evaluation(operator, skip=skip)
                case protocol.ReactionCheck(operator, seconds):
                    self._session.event("reaction_check", operator=operator, seconds=seconds)

    def _acknowledge(self, name: bytes, message_id: str, *, stopped: bool) -> None:
        try:
            self._session.flush()
        except RedbuttonError as error:
            self._sockets.send(name, protocol.NotSaved(message_id, str(error)))
        else:
            self._sockets.send(name, protocol.Saved(message_id, stopped))

    def _heartbeat(self, name: bytes, beat: protocol.Heartbeat) -> None:
        session, now = self._session, time.monotonic()
        console = self._consoles.setdefault(name, _Console())
        if console.pause is not None:
            console.watching_since = now
        if beat.pause != console.pause and {beat.pause, console.pause} != _PRESSING:
            session.event("pause" if beat.pause else "resume", why=beat.pause, by=beat.operator)
        self._heard_at = console.heard_at = now
        console.operator, console.pause = beat.operator, beat.pause
        number = session.console_number(name.decode(errors="replace"), beat.operator)
        console.drawn, console.done = beat.drawn, beat.done
        for shown in (shown for shown in beat.shown if shown.number > console.logged):
            console.logged = shown.number
            session.recorder.add(
                FrameRow(number, shown.episode, shown.step, shown.shown_at, shown.watched)
            )
        if not beat.welcomed:
            self._sockets.send(name, self._welcome)
        self._send_status(name, console, beat.clock)
        if now >= console.curve_at and console.curve_episode != session.episode.number:
            console.curve_at, console.curve_episode = now + _CURVE_SECONDS, session.episode.number
            with session.gate.lock:
                points = tuple(session.curve.points)
            self._sockets.send(name, protocol.Curve(points))

    def _send_status(self, name: bytes, console: _Console, echo: float) -> None:
        status, payoff = self._status(console, echo), self._session.payoff
        if payoff is not None and payoff is not console.payoff and status.mode != "watching":
            console.payoff = payoff
            self._sockets.send(name, payoff)
        self._sockets.send(name, status)

    def _status(self, console: _Console, echo: float) -> protocol.Status:
        session, now, evaluation = self._session, time.monotonic(), self._session.evaluation
        return protocol.Status(
            echo=echo,
            clock=now,
            mode=session.gate.mode,
            stale=console.pause is None and self._stale(console, now),
            speed=session.gate.speed,
            steps=session.steps,
            planned_steps=session.planned_steps,
            episodes=session.episodes,
            presses=len(session.labels),
            automatic_stops=session.automatic_stops,
            watched_seconds=session.watched_seconds,
            press_budget=self._hand_over.press_budget,
            seconds_budget=self._hand_over.seconds_budget,
            trigger=self._autopilot.summary,
            agreement=self._shadow.agreement,
            notice=session.notice,
            results=session.results,
            failure=session.failure,
            others=tuple(sorted(self._attending(now) - {console.operator})),
            evaluation=(evaluation.started, evaluation.episodes) if evaluation else None,
        )

    def _stale(self, console: _Console, now: float) -> bool:
        """Whether the oldest frame that this console has not drawn has waited too long."""
        with self._session.gate.lock:
            if not self._captured or console.drawn >= self._captured[-1][0]:
                return False
            _, captured_at = self._captured[max(0, console.drawn + 1 - self._captured[0][0])]
        return now - max(captured_at, console.watching_since) > protocol.STALE_SECONDS

    def _attending(self, now: float) -> set[str]:
        return {
            console.operator
            for console in self._consoles.values()
            if console.pause in _PRESSING and now < console.heard_at + protocol.LEASE_SECONDS
        }

    def _renew_lease(self, now: float) -> None:
        """Let training go on for as long as somebody is known to be watching."""
        lease = 0.0
        for name, console in list(self._consoles.items()):
            if now > console.heard_at + _FORGET_SECONDS:
                del self._consoles[name]
            elif console.pause is None and not self._stale(console, now):
                lease = max(lease, console.heard_at + protocol.LEASE_SECONDS)
        self._session.gate.lease_until(lease)

    def _send_frames(self) -> None:
        self._frame_wanted = True  # Before reading the frame, so that no wake-up is missed.
        frame, now = self._frame, time.monotonic()
        for name, console in self._consoles.items():
            if frame is not None and console.feed.takes(frame.number, now):
                self._save_episode(frame)
                self._sockets.send(name, frame)
        if not any(console.feed.wanted for console in self._consoles.values()):
            self._frame_wanted = False

    def _save_episode(self, frame: protocol.Frame) -> None:
        """Log an episode before a press can name it, so that its number is never given again."""
        if frame.paced and frame.episode != self._shown_episode:
            self._shown_episode = frame.episode
            with contextlib.suppress(RedbuttonError):
                self._session.flush()
