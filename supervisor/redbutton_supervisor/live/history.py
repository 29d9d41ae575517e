"""Reading a session's past from its log."""

from typing import Any

from redbutton_data.log import Log, events
from redbutton_data.log.rows import TABLES, ConsoleRow, EpisodeRow, RetractionRow, StopRow
from redbutton_supervisor.live.machine.history import History
from redbutton_supervisor.live.machine.triggers import TriggersInForce

_TRIGGER_EVENTS = (events.Trigger, events.HandOver, events.Refit, events.Loosen)
_FIT_EVENTS = (events.Fitting, events.FitFailed, events.NoTrigger, events.Look)
_RETURNS = (events.TakeBack, events.CallBack)
_OTHER_EVENTS = (*_FIT_EVENTS, *_RETURNS, events.StopReward, events.Attention, events.Resumed)


def _rows(log: Log, key: int, kind: Any) -> list[Any]:
    sql = f"SELECT {', '.join(kind._fields)} FROM {TABLES[kind]} WHERE session = ? ORDER BY 1"
    return [kind(*row) for row in log.query(sql, key)]


def read_triggers(log: Log, key: int) -> TriggersInForce:
    triggers = TriggersInForce()
    for steps, event in log.events(key, *_TRIGGER_EVENTS):
        triggers.apply(steps, event, f"the trigger in {log.path}")
    return triggers


def read_history(log: Log, key: int) -> History:
    latest = "SELECT coalesce(max(logged_at), 0) FROM events WHERE session = ?"
    rows = [_rows(log, key, kind) for kind in (EpisodeRow, StopRow, ConsoleRow)]
    retracted = {row.stop for row in _rows(log, key, RetractionRow)}
    past = log.events(key, *_TRIGGER_EVENTS, *_OTHER_EVENTS)
    return History(rows[0], rows[1], rows[2], retracted, past, log.query(latest, key)[0][0])
