"""Copying sessions between logs. In whatever order copies are merged, the rows come out alike."""

import contextlib
import math
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from redbutton_data.errors import RedbuttonError
from redbutton_data.files import check_output, replacing
from redbutton_data.log.faults import LogDamagedError
from redbutton_data.log.ownership import check_idle
from redbutton_data.log.reading import SessionReader
from redbutton_data.log.rows import TABLES, EpisodeRow, EventRow, SessionInfo, StopRow
from redbutton_data.log.sessions import choose_among, writing
from redbutton_data.log.store import NEXT_SESSION_KEY, Log

_SESSION_COLUMNS = ", ".join((*SessionInfo.__struct_fields__, "scene", "name", "note"))
# Which of two copies of a row stands: the episode that is further on, the press that its trainer
# applied (a console's own copy was not), and otherwise the earlier. SQLite before 3.35 wants the
# conflicting columns named.
_ON_CONFLICT = {
    EpisodeRow: """ON CONFLICT (session, episode) DO UPDATE
        SET steps = excluded.steps, ending = excluded.ending, task_return = excluded.task_return
        WHERE (excluded.steps, excluded.ending != 'unfinished')
            > (steps, ending != 'unfinished')""",
    StopRow: """ON CONFLICT (uuid) DO UPDATE SET logged_at = excluded.logged_at,
        applied_episode = excluded.applied_episode, applied_step = excluded.applied_step
        WHERE (excluded.applied_step IS NULL, excluded.logged_at)
            < (applied_step IS NULL, logged_at)""",
    EventRow: """EXCEPT SELECT session, logged_at, total_steps, kind, detail FROM main.events
        WHERE session = :target""",
}


class Extent(NamedTuple):
    """How far one copy of a session goes. Of two with one history, the greater is further on."""

    resumes: list[tuple[float, int, int | None]]
    """When each was, after how many steps, and the number of its first episode."""
    steps: int
    next_episode: int

    @classmethod
    def of(cls, log: Log, session: str, schema: str = "main") -> Extent:
        own = f"session = (SELECT id FROM {schema}.sessions WHERE uuid = ?)"
        resumes = log.query(
            f"""SELECT logged_at, total_steps, json_extract(detail, '$.episode')
            FROM {schema}.events WHERE {own} AND kind = 'resumed' ORDER BY logged_at""",
            session,
        )
        ((steps, next_episode),) = log.query(
            f"""SELECT coalesce(sum(steps * (NOT evaluation)), 0), coalesce(max(episode) + 1, 0)
            FROM {schema}.episodes WHERE {own}""",
            session,
        )
        return cls(resumes, steps, next_episode)

    def leads_to(self, later: Extent) -> bool:
        """Whether `later` holds all of this copy's training, and went on only from its end."""
        shared = len(self.resumes)
        if later.resumes[:shared] != self.resumes:
            return False
        _, steps, episode = [*later.resumes[shared:], (0.0, math.inf, None)][0]
        return self.steps <= steps and (episode is None or self.next_episode <= episode)


def merge(target: Log, source: Log, sessions: Sequence[str]) -> None:
    """Copy sessions as they were at one moment. One that is there already gains the new rows."""
    if source.path.samefile(target.path):
        raise RedbuttonError(f"cannot merge {source.path} into itself")
    # Read-only, so that a trainer that is writing the source is never made to wait.
    target.query("ATTACH ? AS source", f"{source.file.as_uri()}?mode=ro")
    try:
        with writing(target), target.transaction():
            for session in sessions:
                _check_one_history(target, source, session)
                _copy_session(target, session)
    except LogDamagedError:
        source.check()  # SQLite does not say which of the two it was.
        raise
    finally:
        target.query("DETACH source")


def _check_one_history(target: Log, source: Log, session: str) -> None:
    ours, theirs = (Extent.of(target, session, schema) for schema in ("main", "source"))
    if not (ours.leads_to(theirs) or theirs.leads_to(ours)):
        raise RedbuttonError(
            f"session {session[:8]} was trained on separately in {source.path} and in another "
            "copy, so their episodes would be mixed up; use one copy at a time, or choose the "
            "other sessions with --session"
        )
    if len(theirs.resumes) > len(ours.resumes):  # A trainer here would number its episodes alike.
        check_idle(target.path, (info for info in target.sessions() if info.uuid == session))


def _copy_session(log: Log, session: str) -> None:
    log.db.execute(
        f"""INSERT INTO main.sessions (id, {_SESSION_COLUMNS})
        SELECT {NEXT_SESSION_KEY}, {_SESSION_COLUMNS} FROM source.sessions WHERE uuid = ?
        ON CONFLICT (uuid) DO UPDATE SET name = coalesce(name, excluded.name), note = CASE
            WHEN note IS NULL OR instr(excluded.note, note) THEN excluded.note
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


def merge_files(target: Path, sources: Sequence[Path], wanted: Sequence[str] = ()) -> None:
    """Nothing is copied until every source has been found whole."""
    with contextlib.ExitStack() as stack:
        logs = [stack.enter_context(Log(source)) for source in sources]
        for log in logs:
            log.check()
        chosen = choose_among(logs, wanted)
        into = stack.enter_context(Log(target, create=True))
        for log in logs:
            merge(into, log, [info.uuid for info in chosen if log.has(info.uuid)])


def extract(source: Log, sessions: Sequence[str], path: Path) -> None:
    """Write a new log that is one file, with no write-ahead log beside it."""
    if path.exists():
        raise RedbuttonError(f"{path} exists already; choose another name, or use --merge")
    check_output(path)
    with replacing(path) as partial, Log(partial, create=True, shared=False) as target:
        merge(target, source, sessions)


@contextlib.contextmanager
def read_as_merged(
    paths: Sequence[Path], wanted: Sequence[str] = (), env_id: str | None = None
) -> Iterator[list[SessionReader]]:
    """The chosen sessions of these logs. One that is in several is merged in a scratch file."""
    with contextlib.ExitStack() as stack:
        distinct = {path.resolve(): path for path in paths}.values()
        logs = [stack.enter_context(Log(path)) for path in distinct]
        readers, scratch = [], None
        for info in choose_among(logs, wanted, env_id):
            holders = [log for log in logs if log.has(info.uuid)]
            if len(holders) > 1:
                if scratch is None:
                    file = Path(stack.enter_context(tempfile.TemporaryDirectory()), "merged.db")
                    scratch = stack.enter_context(Log(file, create=True, shared=False))
                for log in holders:
                    merge(scratch, log, [info.uuid])
                holders = [scratch]
            readers.append(SessionReader(holders[0], info))
        yield readers
