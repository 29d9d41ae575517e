"""What the log holds of a session that is being resumed."""

from typing import Any, NamedTuple

import msgspec

from redbutton_data.log import Log
from redbutton_data.log.rows import ConsoleRow, EpisodeRow, StopRow
from redbutton_supervisor.stop_reward import MEASURED_STEPS
from redbutton_supervisor.triggers.trigger import Trigger, parse_trigger

_EVENTS = """
SELECT total_steps, kind, detail FROM events WHERE session = ? AND kind IN
('trigger', 'hand_over', 'take_back', 'call_back', 'loosen', 'stop_reward', 'attention', 'resumed')
ORDER BY rowid
"""


class Standing(NamedTuple):
    """A trigger that is in force."""

    trigger: Trigger
    since: int
    """By the session's steps."""
    share: float = 0.0


def _rows(log: Log, kind: Any, table: str, key: int, condition: str = "") -> list[Any]:
    sql = f"SELECT {', '.join(kind._fields)} FROM {table} WHERE session = ? {condition}"
    return [kind(*row) for row in log.query(sql, key)]


class History:
    """The log is ahead of any checkpoint, and so has the last word on all but the learner."""

    def __init__(self, log: Log, session: str) -> None:
        key = log.key(session)
        self.episodes: list[EpisodeRow] = _rows(
            log, EpisodeRow, "episodes", key, "ORDER BY episode"
        )
        self.stops: list[StopRow] = _rows(log, StopRow, "stops", key)
        self.consoles: list[ConsoleRow] = _rows(log, ConsoleRow, "consoles", key)
        self.retracted = {
            stop for (stop,) in log.query("SELECT stop FROM retractions WHERE session = ?", key)
        }
        self.given: Standing | None = None
        self.fitted: Standing | None = None
        self.handed_over = False
        """Whether the button is with a trigger, or with nobody, at the end."""
        self.budget_spent = False
        self.stop_reward: float | None = None
        self.watched_seconds = 0.0
        self.resumes = 0
        for steps, kind, detail in log.query(_EVENTS, key):
            self._take(steps, kind, msgspec.json.decode(detail))

    def _take(self, steps: int, kind: str, detail: dict[str, Any]) -> None:
        stored = detail.get("trigger")
        trigger = stored and parse_trigger(msgspec.json.encode(stored), "the session's trigger")
        match kind:
            case "trigger" if trigger:
                self.given = Standing(trigger, steps)
            case "hand_over":
                self.fitted = Standing(trigger, steps) if trigger else None
                self.handed_over = self.budget_spent = True
            case "take_back" | "call_back":
                self.handed_over = False
            case "loosen" if detail.get("fitted") and self.fitted:
                self.fitted = self.fitted._replace(share=detail["share"])
            case "loosen" if self.given:
                self.given = self.given._replace(share=detail["share"])
            case "stop_reward" if steps >= MEASURED_STEPS - 1:  # An earlier one may be unsettled.
                self.stop_reward = detail["value"]
            case "attention":
                self.watched_seconds += detail["seconds"]
            case "resumed":
                self.resumes += 1
