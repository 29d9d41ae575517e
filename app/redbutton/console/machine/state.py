"""The console's state and rules: when training may run, and what to tell the trainer."""

import enum
import math
import statistics
from collections import deque

from redbutton.console.machine.actions import REASONS, Action
from redbutton.console.machine.button import Button, Delivery
from redbutton.console.machine.presses import Seen
from redbutton_supervisor.link import protocol
from redbutton_supervisor.link.download import SceneDownload
from redbutton_supervisor.options import FASTEST, SLOWEST

_DEAD_SECONDS = 1.5
_HINT_SECONDS = 5.0
_MOST_UNCONFIRMED = 2000
_OFFERS = {"no_trigger": "train on with no trigger", "doubt": "use it anyway"}


class Pause(enum.StrEnum):
    READY = "not started"
    ASKED = "paused"
    FOCUS = "focus lost"
    UNPLUGGED = "gamepad unplugged"
    STALE = "stale picture"
    LINK = "link down"
    CALLED_BACK = "called back"


class ConsoleState:
    """Times are seconds by the console's monotonic clock, and are always passed in."""

    def __init__(self, console: str, operator: str) -> None:
        self.operator = operator
        self.button = Button(console, operator)
        self.welcome: protocol.Welcome | None = None
        self.download = SceneDownload()
        self.status: protocol.Status | None = None
        self.curve: tuple[protocol.CurvePoint, ...] = ()
        self.payoff: protocol.Payoff | None = None
        self.next_frame: protocol.Frame | None = None
        self.frame: protocol.Frame | None = None
        """The one on screen."""
        self.frame_age = 0.0
        """From its capture to its appearing."""
        self.pause: Pause | None = Pause.READY
        self.focused = True
        self.shows_shadow = False
        """Off at first: a person who sees the trigger fire tends to press when it does."""
        self.address: str | None = None
        self.refused = self.closing = False
        self.failure: str | None = None
        """Why this run cannot go on."""
        self.picture_failure: str | None = None
        """Why this console cannot draw the scene."""
        self._hint, self._hint_until = "", -math.inf
        self._offer_until = -math.inf
        self._heard_at = -math.inf
        self._beat_at = -math.inf
        self._told_pause: str | None = Pause.READY
        self._speed_asked: tuple[float, float] = (1.0, -math.inf)
        self._clock_samples: deque[tuple[float, float]] = deque(maxlen=100)
        self._shown: deque[tuple[float, protocol.Shown]] = deque(maxlen=_MOST_UNCONFIRMED)
        """Each with the time at which it was first due to be sent."""
        self._unseen: protocol.Frame | None = None
        """On screen, but drawn while this operator was paused."""
        self._last_glimpse: Seen | None = None
        self._requests: list[protocol.ToTrainer] = []

    @property
    def mode(self) -> protocol.Mode:
        return self.status.mode if self.status else "watching"

    @property
    def evaluation(self) -> tuple[int, int] | None:
        """While it runs: its episodes that have started, and all of them."""
        return self.status.evaluation if self.status and self.mode != "finished" else None

    @property
    def looking(self) -> protocol.Looking | None:
        return self.status.looking if self.status else None

    @property
    def on_clip(self) -> bool:
        """Whether the picture is of the past."""
        return self.frame is not None and self.frame.of_clip and self.mode == "automatic"

    @property
    def reasons(self) -> tuple[str, ...]:
        return self.welcome.reasons if self.welcome else ()

    def linked(self, now: float) -> bool:
        return self.failure is None and now - self._heard_at < _DEAD_SECONDS

    @property
    def round_trip(self) -> float:
        """The link's lag of late, there and back. It needs no agreement between the clocks."""
        latest = list(self._clock_samples)[-9:]
        return statistics.median(trip for trip, _ in latest) if latest else 0.0

    @property
    def least_round_trip(self) -> float:
        return min(self._clock_samples)[0] if self._clock_samples else 0.0

    def hint(self, now: float) -> str | None:
        return self._hint if now < self._hint_until else None

    def say(self, text: str, now: float, seconds: float = _HINT_SECONDS) -> None:
        self._hint, self._hint_until = text, now + seconds

    def receive(self, message: protocol.ToConsole, now: float) -> Delivery | None:
        """Gives the press or undo that this shows to be saved, if any."""
        self._heard_at = now
        match message:
            case protocol.Welcome():
                self.welcome = message
            case protocol.ScenePart():
                self.download.take(message, now)
            case protocol.Status():
                self._take_status(message, now)
            case protocol.Curve(points):
                self.curve = points
            case protocol.Payoff():
                self.payoff = message
            case protocol.Frame():
                self.next_frame = message
            case protocol.Saved() | protocol.NotSaved():
                return self.button.answered(message, now)
        return None

    def _take_status(self, status: protocol.Status, now: float) -> None:
        notice, known = status.notice, self.status and self.status.notice
        self.status = status
        # The quickest round trip gives the best estimate of the offset between the two clocks.
        if 0 < status.echo <= now:
            self._clock_samples.append((now - status.echo, status.clock - (now + status.echo) / 2))
        while self._shown and self._shown[0][0] < status.echo:
            self._shown.popleft()
        if status.mode == "automatic":
            self.pause = None
        elif status.mode == "watching":
            self.payoff = None
        if status.stale:
            self._lapse(Pause.STALE)
        if notice and notice != known and notice.kind == "called_back":
            self._lapse(Pause.CALLED_BACK)
        elif notice and notice != known:
            text = f"{notice.text[:1].upper()}{notice.text[1:]}."
            if notice.kind in _OFFERS:
                self._offer_until = now + 2 * _HINT_SECONDS
                text += f" Keep pressing, or hand over again now to {_OFFERS[notice.kind]}."
            self.say(text, now, 2 * _HINT_SECONDS)

    def drew(self, frame: protocol.Frame, now: float) -> None:
        """Note that `frame` has just appeared on the screen."""
        self.frame = frame
        self.button.drew(seen := Seen(frame.episode, frame.step), now)
        self._last_glimpse = self._last_glimpse if frame.of_clip else seen
        if self._clock_samples:
            self.frame_age = max(0.0, now + min(self._clock_samples)[1] - frame.captured_at)
        self._unseen = frame
        if self.pause is None:
            self._see(now)

    def _see(self, now: float) -> None:
        """Count the frame on screen as shown. Another operator may be keeping training going."""
        if frame := self._unseen:
            watched, self._unseen = frame.paced and self.focused, None
            where = (frame.number, frame.episode, frame.step)
            self._shown.append((now, protocol.Shown(*where, now, watched)))

    def act(self, action: Action, control: str, device: str, now: float) -> None:
        """A control has gone down. Any screen that an action opens is the caller's to show."""
        match action:
            case Action.STOP:
                self.press(control, device[:200], now)
            case _ if action in REASONS:
                reason = dict(zip(REASONS, self.reasons, strict=False)).get(action)
                if reason or device != "keyboard":  # A stop button stops in every session.
                    self.press(control, device[:200], now, reason)
            case Action.RESUME:
                self.resume(now)
            case Action.PAUSE:
                self.toggle_pause(now)
            case Action.UNDO:
                self.undo(now)
            case Action.SLOWER | Action.FASTER:
                self.change_speed(2 if action is Action.FASTER else 0.5, now)
            case Action.HAND_OVER:
                self.hand_over(now)
            case Action.SKIP:
                self.skip_evaluation()
            case Action.LOOK if self.looking and self.looking.stage != "refitting":
                self._requests.append(protocol.Look(self.operator, self.looking.stage == "offered"))
            case Action.SHADOW:
                self.shows_shadow = not self.shows_shadow
            case Action.BIND | Action.REACTION if self.mode == "watching":
                self.pause = self.pause or Pause.ASKED

    def press(self, control: str, device: str, now: float, reason: str | None = None) -> None:
        handed_over = self.mode == "automatic"
        if self.mode == "finished":
            self.say("Training is over: there is nothing to stop.", now)
        elif self.welcome is None or (not handed_over and self._nothing_to_stop()):
            self.say("Nothing is running here yet.", now)
        elif self.button.down(control, now):
            self._see(now)
            # After a hand-over it stops whatever is running, even with an old picture up or none.
            is_label = self.frame is not None and self.frame.paced and not handed_over
            if self.on_clip:  # Unless it has only just come up, in place of the task.
                is_label = self.button.meant(now) != self._last_glimpse
            how = (now, self.round_trip, is_label, reason)
            if not self.button.press(device, self.welcome.session, *how):
                self.say("You have stopped that episode already.", now, 2)

    def _nothing_to_stop(self) -> bool:
        has_moved = self.pause is not Pause.READY or (self.status and self.status.steps)
        return self.frame is None or not has_moved

    def resume(self, now: float) -> None:
        if self.pause is Pause.READY or (self.linked(now) and self.focused):
            self.pause = None

    def toggle_pause(self, now: float) -> None:
        if self.mode == "automatic":
            self.say("It is running unwatched. Press the button to take control back.", now)
        elif self.pause is None:
            self.pause = Pause.ASKED
        else:
            self.resume(now)

    def undo(self, now: float) -> None:
        if self.mode == "finished" or not self.button.undo(now):
            self.say("There is no press to undo.", now)

    def change_speed(self, factor: float, now: float) -> None:
        if self.status is not None and self.mode == "watching":
            asked, asked_at = self._speed_asked
            speed = asked if now - asked_at < 0.5 else self.status.speed
            speed = min(max(speed * factor, SLOWEST), FASTEST)
            self._speed_asked = (speed, now)
            self._requests.append(protocol.SetSpeed(speed))

    def hand_over(self, now: float) -> None:
        if self.mode == "watching" and self.evaluation:
            self._requests.append(protocol.LeaveEvaluation(self.operator, skip=False))
        elif self.mode == "watching" and self.frame is not None:
            self._requests.append(protocol.HandOver(now < self._offer_until))
            self._offer_until = self._hint_until = -math.inf

    def skip_evaluation(self) -> None:
        if self.evaluation:
            self._requests.append(protocol.LeaveEvaluation(self.operator, skip=True))

    def report_reactions(self, seconds: list[float]) -> None:
        self._requests.append(protocol.ReactionCheck(self.operator, tuple(seconds)))

    @property
    def shaded_cells(self) -> tuple[int, ...]:
        status = None if self.evaluation else self.status
        shadowing = self.shows_shadow and self.mode == "watching"
        shown = (status.trigger, status.agreement if shadowing else None) if status else ()
        return tuple(cell for trigger in shown if trigger for cell in trigger.cells)

    def unplugged(self) -> None:
        self._lapse(Pause.UNPLUGGED)

    def _lapse(self, why: Pause) -> None:
        """Supervision has lapsed. Only the operator can end the pause."""
        if self.pause is None and self.mode in ("watching", "fitting"):
            self.pause = why

    def outgoing(self, now: float) -> list[protocol.ToTrainer]:
        """What to send now. Call it on every turn of the window's loop."""
        if not self.focused:
            self._lapse(Pause.FOCUS)
        if self.frame is not None and not self.linked(now):
            self._lapse(Pause.LINK)
        if self._told_pause is None and now - self._beat_at > protocol.LEASE_SECONDS:
            self._lapse(Pause.STALE)  # This window hung, and the trainer has stopped for it.

        if self.pause is None:
            self._see(now)
        pause: str | None = self.pause
        if pause is None and self.frame is None:
            pause = Pause.READY
        elif pause is None and self.button.engaged(now):
            pause = protocol.BUTTON_DOWN
        messages = [*self.button.to_send(now), *self._requests]
        self._requests.clear()
        beat_due = now - self._beat_at >= protocol.HEARTBEAT_SECONDS
        if messages or beat_due or pause != self._told_pause or self.closing:
            # First, so that the frames that led to a press are saved with it.
            welcomed, shown = self.welcome is not None, tuple(shown for _, shown in self._shown)
            drawn = self.frame.number if self.frame else 0
            done = self.closing or self.mode == "finished"
            beat = protocol.Heartbeat(self.operator, now, welcomed, pause, shown, drawn, done)
            messages.insert(0, beat)
            self._beat_at, self._told_pause = now, pause
        return messages
