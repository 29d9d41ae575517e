"""Looking again after a hand-over: when clips are offered, and which frame of them is due."""

import math
from dataclasses import dataclass
from typing import NamedTuple

from redbutton_data.log import events
from redbutton_supervisor.live.machine.effects import Effect, KeepClips, StartRefit

FIRST_FRAME_SECONDS = 0.5
"""A clip starts in the middle of things, so its first frame stays up this much longer."""
_LEAST_GAP, _GAP_SHARE = 1500, 0.3
"""Between looks, in steps and as a share of those so far: a policy changes ever more slowly."""


class Clip(NamedTuple):
    episode: int
    first: int
    last: int


@dataclass
class Playing:
    console: str
    operator: str
    clips: tuple[Clip, ...]
    at: int = 0
    """The place of the clip that is up."""
    step: int | None = None
    """None until its first frame is."""
    until: float = 0.0


class Looks:
    """Training goes on under the trigger throughout.

    Attributes:
        due_at: The session's step from which clips are wanted.
        refitting: Whether a refit has been asked for, and its result is still wanted.
    """

    def __init__(self, hold_seconds: float, effects: list[Effect]) -> None:
        self._hold, self._effects = hold_seconds, effects
        self.due_at = math.inf
        self.offered: tuple[Clip, ...] = ()
        self.playing: Playing | None = None
        self.refitting = False

    def wanted(self, steps: int) -> bool:
        return steps >= self.due_at and not (self.playing or self.refitting)

    def offer(self, clips: tuple[Clip, ...], steps: int) -> None:
        """In place of any that were not taken up."""
        self.offered, self.due_at = clips, steps + max(_LEAST_GAP, _GAP_SHARE * steps)

    def cancel(self) -> None:
        """Whatever was pressed stays in the log, for the next fit."""
        self.due_at, self.offered, self.playing, self.refitting = math.inf, (), None, False

    def seconds(self, period: float) -> float:
        """Of the clips on offer, if none is pressed on."""
        held = FIRST_FRAME_SECONDS + self._hold
        return sum((clip.last - clip.first) * period + held for clip in self.offered)

    def start(self, console: str, operator: str) -> None:
        if self.offered:
            self.playing, self.offered = Playing(console, operator, self.offered), ()
            self._effects.append(KeepClips())

    def advance(self, now: float, period: float) -> tuple[Clip, int] | None:
        """The clip and the step to show from now, if the frame that is up has had its time."""
        playing = self.playing
        if playing is None or now < playing.until:
            return None
        if playing.step is not None and playing.step >= playing.clips[playing.at].last:
            if playing.at + 1 == len(playing.clips):
                self.end()
                return None
            playing.at, playing.step = playing.at + 1, None
        clip = playing.clips[playing.at]
        if playing.step is None:
            playing.step, playing.until = clip.first, now + period + FIRST_FRAME_SECONDS
        else:
            playing.step += 1
            on_time = max(playing.until, now - period) + period
            playing.until = now + self._hold if playing.step == clip.last else on_time
        return clip, playing.step

    def pressed(self, episode: int, until: float) -> None:
        """A press ends its clip."""
        playing = self.playing
        if playing and playing.step is not None and playing.clips[playing.at].episode == episode:
            playing.step, playing.until = playing.clips[playing.at].last, until

    def end(self) -> None:
        if playing := self.playing:
            self.playing = None
            self._effects.append(events.Look(playing.operator, playing.at + 1))
            self.refit()

    def refit(self) -> None:
        self.refitting = True
        self._effects.append(StartRefit())
