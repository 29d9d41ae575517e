"""What the log holds of a session that is being resumed."""

from typing import Any

import msgspec

from redbutton_data.log import Log
from redbutton_data.log.rows import ConsoleRow, EpisodeRow, StopRow
from redbutton_supervisor.stop_reward import MEASURED_STEPS
from redbutton_supervisor.triggers.in_force import TriggersInForce

_EVENTS = """
SELECT total_steps, kind, detail FROM events WHERE session = ? AND kind IN ('fitting', 'fit_failed',
    'no_trigger', 'hand_over', 'take_back', 'call_back', 'stop_reward', 'attention', 'resumed')
ORDER BY logged_at
"""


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
        self.triggers = TriggersInForce.read(log, key)
        self.handed_over = False
        """Whether the button is with a trigger, or with nobody, at the end."""
        self.fitting = False
        """Whether it ended during a hand-over's fit."""
        self.budget_spent = False
        self.stop_reward: float | None = None
        self.watched_seconds = 0.0
        self.resumes = 0
        latest = "SELECT coalesce(max(logged_at), 0) FROM events WHERE session = ?"
        self.last_event_at: float = log.query(latest, key)[0][0]
        with log.decoding():
            for steps, kind, detail in log.query(_EVENTS, key):
                self._take(steps, kind, msgspec.json.decode(detail))

    def _take(self, steps: int, kind: str, detail: dict[str, Any]) -> None:
        match kind:
            case "fitting" | "fit_failed" | "no_trigger":
                self.fitting = kind == "fitting"
            case "hand_over":
                self.fitting, self.handed_over, self.budget_spent = False, True, True
            case "take_back" | "call_back":
                self.handed_over = False
            case "stop_reward" if steps >= MEASURED_STEPS - 1:  # An earlier one may be unsettled.
                self.stop_reward = detail["value"]
            case "attention":
                self.watched_seconds += detail["seconds"]
            case "resumed":
                self.resumes += 1
