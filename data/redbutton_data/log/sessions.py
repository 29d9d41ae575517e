"""Listing, choosing, naming, copying and deleting whole sessions."""

import contextlib
import sqlite3
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from redbutton_data.errors import RedbuttonError
from redbutton_data.files import replacing
from redbutton_data.log.faults import fault
from redbutton_data.log.rows import TABLES, EpisodeRow, EventRow, SessionInfo
from redbutton_data.log.store import Log

_MOST_CHARACTERS = 10_000
_SESSION_COLUMNS = ", ".join((*SessionInfo.__struct_fields__, "scene", "name", "note"))
# Of two copies of an episode's summary, the one that is further on wins.
_ON_CONFLICT = {
    EpisodeRow: """ON CONFLICT DO UPDATE SET steps = excluded.steps, ending = excluded.ending,
        task_return = excluded.task_return
        WHERE ending = 'unfinished' AND excluded.steps >= steps""",
    EventRow: """EXCEPT SELECT session, logged_at, total_steps, kind, detail FROM main.events
        WHERE session = :target""",
}


def summaries(log: Log) -> list[dict[str, Any]]:
    columns = [row[1] for row in log.query("PRAGMA table_info(session_summaries)")]
    rows = log.query("SELECT * FROM session_summaries ORDER BY started_at")
    return [dict(zip(columns, row, strict=True)) for row in rows]


def choose(log: Log, wanted: Sequence[str] = (), env_id: str | None = None) -> list[SessionInfo]:
    """The sessions with these names or beginnings of ids; with none given, all of them."""
    names = dict(log.query("SELECT uuid, name FROM sessions"))
    sessions = [session for session in log.sessions() if env_id in (None, session.env_id)]
    of_env, chosen = f" of {env_id}" if env_id else "", set()
    for text in wanted:
        found = [s.uuid for s in sessions if names[s.uuid] == text]
        found = found or [s.uuid for s in sessions if text and s.uuid.startswith(text.lower())]
        if len(found) != 1:
            count = "several sessions" if found else "no session"
            raise RedbuttonError(f"{log.path} has {count} {text!r}{of_env}")
        chosen.update(found)
    if not sessions:
        raise RedbuttonError(f"{log.path} has no session{of_env}")
    return [session for session in sessions if session.uuid in chosen or not wanted]


@contextlib.contextmanager
def writing(log: Log) -> Iterator[None]:
    """Turns SQLite's refusal to write into a plain error."""
    try:
        yield
    except sqlite3.Error as error:
        raise fault("write", log.path, error) from error


def annotate(log: Log, session: str, name: str | None, note: str | None) -> None:
    if max(len(name or ""), len(note or "")) > _MOST_CHARACTERS:
        raise RedbuttonError(f"a name or a note has at most {_MOST_CHARACTERS:,} characters")
    sql = "UPDATE sessions SET name = coalesce(?, name), note = coalesce(?, note) WHERE uuid = ?"
    with writing(log), log.transaction():
        log.db.execute(sql, (name, note, session))


def reopen(log: Log, session: str) -> None:
    """Set its result aside, since `session_summaries` shows the first that it finds."""
    sql = "UPDATE events SET kind = 'earlier_result' WHERE session = ? AND kind = 'result'"
    with writing(log), log.transaction():
        log.db.execute(sql, (log.key(session),))


def delete(log: Log, sessions: Sequence[str]) -> None:
    with writing(log), log.transaction():
        for session in sessions:
            log.db.execute("DELETE FROM sessions WHERE uuid = ?", (session,))


def merge(target: Log, source: Log, sessions: Sequence[str]) -> None:
    """Copy sessions as they were at one moment. One that is there already gains the new rows."""
    if source.path.samefile(target.path):
        raise RedbuttonError(f"cannot merge {source.path} into itself")
    # Read-only, so that a trainer that is writing the source is never made to wait.
    target.query("ATTACH ? AS source", f"{source.path.as_uri()}?mode=ro")
    try:
        with writing(target), target.transaction():
            for session in sessions:
                _copy_session(target, session)
    finally:
        target.query("DETACH source")


def _copy_session(log: Log, session: str) -> None:
    log.db.execute(
        f"""INSERT INTO main.sessions ({_SESSION_COLUMNS})
        SELECT {_SESSION_COLUMNS} FROM source.sessions WHERE uuid = ?
        ON CONFLICT (uuid) DO UPDATE SET name = coalesce(name, excluded.name), note = CASE
            WHEN note IS NULL THEN excluded.note
            WHEN excluded.note IS NULL OR instr(note, excluded.note) THEN note
            ELSE note || char(10) || excluded.note END""",
        (session,),
    )
    keys = {"target": log.key(session), "session": session}
    for kind, table in TABLES.items():
        columns = ", ".join(kind._fields)
        log.db.execute(
            f"""INSERT INTO main.{table} (session, {columns})
            SELECT :target, {columns} FROM source.{table}
            WHERE session = (SELECT id FROM source.sessions WHERE uuid = :session)
            {_ON_CONFLICT.get(kind, "ON CONFLICT DO NOTHING")}""",
            keys,
        )


def extract(source: Log, sessions: Sequence[str], path: Path) -> None:
    """Write a new log that is one file, with no write-ahead log beside it."""
    if path.exists():
        raise RedbuttonError(f"{path} exists already; choose another name, or use --merge")
    with replacing(path) as partial, Log(partial, create=True, shared=False) as target:
        merge(target, source, sessions)
