"""Which triggers a session has had in force, worked out from its events.

A running session, a resumed one, the report and the replay all ask this, and so agree.
"""

from typing import NamedTuple, Self

import msgspec

from redbutton_data.log import Log
from redbutton_supervisor.triggers.guard import RESTORED, SCHEDULED
from redbutton_supervisor.triggers.trigger import Trigger, combined, parse_trigger

_EVENTS = """
SELECT total_steps, kind, detail FROM events
WHERE session = ? AND kind IN ('trigger', 'hand_over', 'loosen') ORDER BY logged_at
"""
_NO_TRIGGER = msgspec.Raw(b"null")


class _Event(msgspec.Struct):
    trigger: msgspec.Raw = _NO_TRIGGER
    fitted: bool = False
    share: float = 0.0
    why: str = ""


class Enforced(NamedTuple):
    trigger: Trigger
    since: int
    """By the session's steps."""
    share: float = 0.0
    """How far it has been loosened, for any reason."""
    stall_share: float = 0.0
    """How far it was loosened when it last stalled training."""

    @property
    def mended(self) -> Trigger:
        return self.trigger.loosened(self.stall_share) if self.stall_share else self.trigger


class TriggersInForce:
    """The one that was given, and the one of the latest hand-over."""

    def __init__(self) -> None:
        self.given: Enforced | None = None
        self.fitted: Enforced | None = None

    @classmethod
    def read(cls, log: Log, session: int) -> Self:
        triggers = cls()
        with log.decoding():
            for steps, kind, detail in log.query(_EVENTS, session):
                triggers.apply(steps, kind, detail, f"the trigger in {log.path}")
        return triggers

    def apply(self, steps: int, kind: str, detail: str, name: str = "the trigger") -> None:
        event = msgspec.json.decode(detail, type=_Event)
        is_fitted = kind == "hand_over" or event.fitted
        enforced = self.fitted if is_fitted else self.given
        if kind != "loosen":
            stored = event.trigger != _NO_TRIGGER and parse_trigger(bytes(event.trigger), name)
            enforced = Enforced(stored, steps) if stored else None
        elif enforced and event.why in (SCHEDULED, RESTORED):
            enforced = enforced._replace(share=event.share)
        elif enforced:
            enforced = enforced._replace(share=event.share, stall_share=event.share)
        self.given, self.fitted = (self.given, enforced) if is_fitted else (enforced, self.fitted)

    def as_one(self) -> Trigger | None:
        """All their rules, as any stalls left them. A schedule is an option, and stays out."""
        given, fitted = (enforced and enforced.mended for enforced in (self.given, self.fitted))
        return combined(given, fitted) if given and fitted else given or fitted

    @property
    def grown(self) -> float:
        """How far a schedule has widened any of them beyond that."""
        both = filter(None, (self.given, self.fitted))
        return max((each.share for each in both if each.share > each.stall_share), default=0.0)
