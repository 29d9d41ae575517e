"""What the log holds of a session that is being resumed."""

from typing import NamedTuple

from redbutton_data.log.events import Event
from redbutton_data.log.rows import ConsoleRow, EpisodeRow, StopRow


class History(NamedTuple):
    """The log is ahead of any checkpoint, and so has the last word on all but the learner."""

    episodes: list[EpisodeRow]
    stops: list[StopRow]
    consoles: list[ConsoleRow]
    retracted: set[str]
    events: list[tuple[int, Event]]
    """In order, each with the session's steps at the time."""
    last_event_at: float
