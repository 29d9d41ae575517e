"""Listing, choosing, naming and deleting whole sessions."""

import contextlib
import sqlite3
import time
from collections.abc import Iterator, Sequence
from typing import Any

import msgspec

from redbutton_data.errors import RedbuttonError
from redbutton_data.log.faults import fault
from redbutton_data.log.ownership import idle
from redbutton_data.log.rows import SessionInfo
from redbutton_data.log.store import Log

_MOST_CHARACTERS = 10_000


def summaries(log: Log) -> list[dict[str, Any]]:
    columns = [row[1] for row in log.query("PRAGMA table_info(session_summaries)")]
    rows = log.query("SELECT * FROM session_summaries ORDER BY started_at, session")
    return [dict(zip(columns, row, strict=True)) for row in rows]


def choose_among(
    logs: Sequence[Log], wanted: Sequence[str] = (), env_id: str | None = None
) -> list[SessionInfo]:
    """The sessions with these names or beginnings of ids in any log; with none given, all."""
    names = {pair for log in logs for pair in log.query("SELECT uuid, name FROM sessions")}
    every = (session for log in logs for session in log.sessions())
    sessions = {session.uuid: session for session in every if env_id in (None, session.env_id)}
    where = " and ".join(str(log.path) for log in logs) + (" have" if logs[1:] else " has")
    of_env, chosen = f" of {env_id}" if env_id else "", set()
    for text in wanted:
        found = [uuid for uuid in sessions if (uuid, text) in names]
        found = found or [uuid for uuid in sessions if text and uuid.startswith(text.lower())]
        if len(found) != 1:
            count = "several sessions" if found else "no session"
            raise RedbuttonError(f"{where} {count} {text!r}{of_env}")
        chosen.update(found)
    if not sessions:
        raise RedbuttonError(f"{where} no session{of_env}")
    return sorted((sessions[uuid] for uuid in chosen or sessions), key=lambda info: info.order)


def choose(log: Log, wanted: Sequence[str] = (), env_id: str | None = None) -> list[SessionInfo]:
    return choose_among([log], wanted, env_id)


@contextlib.contextmanager
def writing(log: Log) -> Iterator[None]:
    """Turns SQLite's refusal to write into a plain error."""
    try:
        yield
    except sqlite3.Error as error:
        raise fault("write", log.path, error) from error


def annotate(log: Log, session: str, name: str | None, note: str | None) -> None:
    """An event keeps each name and note, also once it is changed, or a merge prefers another."""
    if max(len(name or ""), len(note or "")) > _MOST_CHARACTERS:
        raise RedbuttonError(f"a name or a note has at most {_MOST_CHARACTERS:,} characters")
    sql = "UPDATE sessions SET name = coalesce(?, name), note = coalesce(?, note) WHERE uuid = ?"
    detail = msgspec.json.encode({"name": name, "note": note}).decode()
    with writing(log), log.transaction():
        log.db.execute(sql, (name, note, session))
        log.db.execute(
            "INSERT INTO events VALUES (?, ?, 0, 'annotation', ?)",
            (log.key(session), time.time(), detail),
        )


def delete(log: Log, sessions: Sequence[SessionInfo]) -> None:
    with idle(log.path, sessions), writing(log), log.transaction():
        for session in sessions:
            log.db.execute("DELETE FROM sessions WHERE uuid = ?", (session.uuid,))
