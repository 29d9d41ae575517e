"""One type for each kind of event in a log. A type's name, in snake case, is the kind."""

import re
from typing import Any

import msgspec

NO_TRIGGER = msgspec.Raw(b"null")
_encode = msgspec.json.Encoder(enc_hook=lambda number: number.item()).encode  # One of numpy's.


class Event(msgspec.Struct, frozen=True):
    @classmethod
    def kind(cls) -> str:
        return re.sub(r"\B(?=[A-Z])", "_", cls.__name__).lower()

    def detail(self) -> str:
        return _encode(self).decode()


class Pause(Event, frozen=True):
    why: str | None
    by: str


class Resume(Pause, frozen=True): ...


class Speed(Event, frozen=True):
    speed: float


class Attention(Event, frozen=True):
    operator: str
    seconds: float


class ReactionCheck(Event, frozen=True):
    operator: str
    seconds: tuple[float, ...]


class Lag(Event, frozen=True):
    press: str
    round_trip: float


class StopReward(Event, frozen=True):
    value: float


class Signals(Event, frozen=True):
    """The names of all the numbers that the task has reported. A later list only adds to it."""

    names: tuple[str, ...]


class Trigger(Event, frozen=True):
    """One that was given, and is in force from here on."""

    trigger: msgspec.Raw


class Fitting(Event, frozen=True): ...


class FitFailed(Event, frozen=True): ...


class NoTrigger(Event, frozen=True):
    reason: str = ""


class HandOver(Event, frozen=True):
    presses: int = 0
    trigger: msgspec.Raw = NO_TRIGGER


class Look(Event, frozen=True):
    """An operator has looked at clips after the hand-over. A refit follows."""

    operator: str
    clips: int


class Refit(Event, frozen=True):
    """This takes the place of the hand-over's trigger. With none, that one stays."""

    trigger: msgspec.Raw = NO_TRIGGER


class TakeBack(Event, frozen=True):
    operator: str = ""


class Stall(Event, frozen=True):
    reason: str


class CallBack(Event, frozen=True): ...


class Loosen(Event, frozen=True):
    share: float
    why: str = ""
    fitted: bool = False
    """Whether it is the hand-over's trigger, and not the given one."""


class Evaluation(Event, frozen=True):
    episodes: int
    watched: bool


class EvaluationWatched(Event, frozen=True):
    operator: str


class EvaluationUnwatched(EvaluationWatched, frozen=True): ...


class EvaluationSkipped(EvaluationWatched, frozen=True): ...


class Checkpoint(Event, frozen=True):
    done: int


class Resumed(Event, frozen=True):
    from_step: int
    operator: str
    episode: int | None = None
    """The number of its first. Version 1 of the log has none."""


class Result(Event, frozen=True):
    values: dict[str, Any]

    def detail(self) -> str:
        return _encode(self.values).decode()


class Closed(Event, frozen=True):
    watched_seconds: float
