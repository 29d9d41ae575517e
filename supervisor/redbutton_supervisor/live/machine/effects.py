"""What the rules ask of the world. Rows and events are to be logged, with the time added."""

from typing import NamedTuple

from redbutton_data.log import events
from redbutton_data.log.rows import Row
from redbutton_supervisor.triggers.trigger import Trigger


class StartFit(NamedTuple):
    """Its end is to be told to `Supervision.fit_ended`."""


class StartRefit(NamedTuple):
    """Its end is to be told to `Supervision.refit_ended`."""


class KeepClips(NamedTuple):
    """The steps of the clips on offer belong in the log, as they are about to be shown."""


class SaveTrigger(NamedTuple):
    trigger: Trigger | None
    """All that is in force, for the session's file."""


class KeepLeadUp(NamedTuple):
    """The unwatched steps that led to a stop in this environment belong in the log."""

    env: int


class Fail(NamedTuple):
    """The run cannot go on."""

    cause: str


Effect = Row | events.Event | StartFit | StartRefit | KeepClips | SaveTrigger | KeepLeadUp | Fail
