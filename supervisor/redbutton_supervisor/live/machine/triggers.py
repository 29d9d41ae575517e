"""Which triggers a session has had in force, worked out from its events.

A running session, a resumed one, the report and the replay all ask this, and so agree.
"""

from typing import NamedTuple

from redbutton_data.log import events
from redbutton_supervisor.triggers.trigger import Trigger, combined, parse_trigger

SCHEDULED, _RESTORED = "as scheduled", "as before resuming"
"""The reasons for loosening other than a stall. Only older logs hold the second."""


class Enforced(NamedTuple):
    original: Trigger
    since: int
    """By the session's steps."""
    share: float = 0.0
    """How far it has been loosened, for any reason."""
    stall_share: float = 0.0
    """How far it was loosened when it last stalled training."""

    def loosened(self, share: float) -> Trigger:
        return self.original.loosened(share) if share else self.original


class TriggersInForce:
    """The one that was given, and the one of the latest hand-over."""

    def __init__(self) -> None:
        self.given: Enforced | None = None
        self.fitted: Enforced | None = None

    def apply(self, steps: int, event: events.Event, name: str = "the trigger") -> None:
        match event:
            case events.Trigger(trigger=file):
                self.given = Enforced(parse_trigger(bytes(file), name), steps)
            case events.HandOver(trigger=events.NO_TRIGGER):
                self.fitted = None
            case events.HandOver(trigger=file):
                self.fitted = Enforced(parse_trigger(bytes(file), name), steps)
            case events.Refit(trigger=file) if self.fitted and file != events.NO_TRIGGER:
                self.fitted = self.fitted._replace(original=parse_trigger(bytes(file), name))
            case events.Loosen(fitted=True) if self.fitted:
                self.fitted = self._loosened(self.fitted, event)
            case events.Loosen(fitted=False) if self.given:
                self.given = self._loosened(self.given, event)

    @staticmethod
    def _loosened(enforced: Enforced, event: events.Loosen) -> Enforced:
        stall_share = enforced.stall_share if event.why in (SCHEDULED, _RESTORED) else event.share
        return enforced._replace(share=event.share, stall_share=stall_share)

    def active(self, handed_over: bool) -> list[Enforced]:
        """A trigger that was given stays in force throughout; a fitted one, until a take-back."""
        return list(filter(None, (self.given, self.fitted if handed_over else None)))

    def as_one(self) -> Trigger | None:
        """All their rules, as any stalls left them. A schedule is an option, and stays out."""
        mended = [each.loosened(each.stall_share) for each in self.active(handed_over=True)]
        return combined(*mended) if len(mended) == 2 else next(iter(mended), None)

    @property
    def grown(self) -> float:
        """How far a schedule has widened any of them beyond that."""
        both = self.active(handed_over=True)
        return max((each.share for each in both if each.share > each.stall_share), default=0.0)
