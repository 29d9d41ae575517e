"""Who is watching, and for how long."""

from collections import defaultdict, deque
from collections.abc import Iterable
from dataclasses import dataclass

from redbutton_data.log import events
from redbutton_data.log.rows import ConsoleRow, FrameRow
from redbutton_supervisor.link import protocol
from redbutton_supervisor.live.machine.effects import Effect
from redbutton_supervisor.live.machine.history import History

_FORGET_SECONDS = 60.0
PRESENT_SECONDS = 3.0
_LOGGED_EVERY_SECONDS = 20.0
_PRESSING = {None, protocol.BUTTON_DOWN}


@dataclass
class Console:
    operator: str = ""
    heard_at: float = 0.0
    pause: str | None = "connecting"
    watching_since: float = 0.0
    drawn: int = 0
    """The number of the last frame that it drew."""
    logged: int = 0
    """That of the last whose showing is in the log."""
    done: bool = False


class Attendance:
    """Leave to move is a lease that heartbeats renew, so a hung or dead link stops training too."""

    def __init__(self, effects: list[Effect]) -> None:
        self.consoles: dict[str, Console] = {}
        self.lease = 0.0
        self.watched_seconds = 0.0
        self._effects = effects
        self._numbers: dict[str, int] = {}
        self._unlogged: dict[str, float] = defaultdict(float)
        self._frames = 0
        self._captured: deque[tuple[int, float]] = deque(maxlen=2048)

    def restore(self, history: History) -> None:
        past = [event for _, event in history.events]
        self._numbers = {console.uuid: console.console for console in history.consoles}
        self.watched_seconds = sum(e.seconds for e in past if isinstance(e, events.Attention))
        # Above any that a console has from before.
        self._frames = (1 + sum(isinstance(event, events.Resumed) for event in past)) << 40

    def number(self, console: str, operator: str, *, simulated: bool = False) -> int:
        """The console's, in the log."""
        if console not in self._numbers:
            self._numbers[console] = len(self._numbers)
            self._effects.append(ConsoleRow(self._numbers[console], console, operator, simulated))
        return self._numbers[console]

    def frame_captured(self, now: float) -> int:
        """Gives the frame its number. From now on, the consoles owe its showing."""
        self._frames += 1
        self._captured.append((self._frames, now))
        return self._frames

    def heartbeat(self, name: str, beat: protocol.Heartbeat, now: float) -> Console:
        console = self.consoles.setdefault(name, Console())
        if console.pause is not None:
            console.watching_since = now
        if beat.pause != console.pause and {beat.pause, console.pause} != _PRESSING:
            kind = events.Pause if beat.pause else events.Resume
            self._effects.append(kind(beat.pause, beat.operator))
        console.operator, console.heard_at, console.pause = beat.operator, now, beat.pause
        console.drawn, console.done = beat.drawn, beat.done
        number = self.number(name, beat.operator)
        for shown in (shown for shown in beat.shown if shown.number > console.logged):
            console.logged = shown.number
            row = FrameRow(number, shown.episode, shown.step, shown.shown_at, shown.watched)
            self._effects.append(row)
        self.renew_lease(now)
        return console

    def renew_lease(self, now: float) -> None:
        self.lease = 0.0
        for name, console in list(self.consoles.items()):
            if now > console.heard_at + _FORGET_SECONDS:
                del self.consoles[name]
            elif console.pause is None and not self.stale(console, now):
                self.lease = max(self.lease, console.heard_at + protocol.LEASE_SECONDS)

    def stale(self, console: Console, now: float) -> bool:
        """Whether the oldest frame that this console has not drawn has waited too long."""
        if not self._captured or console.drawn >= self._captured[-1][0]:
            return False
        _, captured_at = self._captured[max(0, console.drawn + 1 - self._captured[0][0])]
        return now - max(captured_at, console.watching_since) > protocol.STALE_SECONDS

    def present(self, now: float) -> list[Console]:
        """Those that have been heard of late, even if they are paused."""
        return [one for one in self.consoles.values() if now < one.heard_at + PRESENT_SECONDS]

    def watching(self, now: float) -> set[str]:
        return {
            console.operator
            for console in self.consoles.values()
            if console.pause in _PRESSING and now < console.heard_at + protocol.LEASE_SECONDS
        }

    def count(self, operators: Iterable[str], seconds: float) -> None:
        self.watched_seconds += seconds
        for operator in operators:
            self._unlogged[operator] += seconds
            if self._unlogged[operator] > _LOGGED_EVERY_SECONDS:
                self.log()

    def log(self) -> None:
        while self._unlogged:
            operator, seconds = self._unlogged.popitem()
            self._effects.append(events.Attention(operator, round(seconds, 3)))
