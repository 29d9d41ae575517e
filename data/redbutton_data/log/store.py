"""Opening the log, and writing to it durably."""

import contextlib
import sqlite3
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, Self

import msgspec

from redbutton_data import scenes
from redbutton_data.errors import RedbuttonError
from redbutton_data.log.faults import check_local, fault
from redbutton_data.log.rows import TABLES, EpisodeRow, Row, SessionInfo

_JSON_COLUMNS = ("observation_space", "action_space", "settings", "versions")
_OPEN_SECONDS = 10.0


def is_log(path: Path) -> bool:
    """Whether it is an SQLite file, whatever its name."""
    try:
        with path.open("rb") as file:
            return file.read(16) == b"SQLite format 3\0"
    except OSError:
        return False


class Log:
    """A log file. It may be used from several threads, one at a time."""

    def __init__(self, path: str | Path, *, create: bool = False, shared: bool = True) -> None:
        """One that is not `shared` gets no write-ahead log, and so may be on any disk."""
        from sqlite_utils import Database  # Slow to import, and a console seldom opens a log.

        self.path = Path(path).absolute()
        if not create and not self.path.is_file():
            raise RedbuttonError(f"there is no log at {path}")
        try:
            if shared and (create or Path(f"{self.path}-wal").exists()):
                check_local(self.path)
            self.path.parent.mkdir(parents=True, exist_ok=True)
            self._connection = sqlite3.connect(
                self.path.as_uri(), timeout=_OPEN_SECONDS, check_same_thread=False, uri=True
            )
        except (OSError, sqlite3.Error, RedbuttonError) as error:
            raise fault("open", Path(path), error) from error
        try:
            self.db = Database(self._connection, execute_plugins=False)
            self._prepare(create, shared)
        except (sqlite3.Error, RedbuttonError) as error:
            self._connection.close()
            raise fault("open", Path(path), error) from error

    def _prepare(self, create: bool, shared: bool) -> None:
        from redbutton_data.log.schema import migrations

        self.db.execute("BEGIN")  # One view of a file that another process may be creating.
        applied = len(migrations.applied(self.db))
        tables = self.db.table_names()
        pending = migrations.pending(self.db)
        self.db.rollback()
        if not applied and (tables or not create):
            raise RedbuttonError("it is not a redbutton log")
        if applied + len(pending) > len(migrations.pending(type(self.db)(memory=True))):
            raise RedbuttonError("a newer redbutton wrote it; upgrade redbutton")
        self.db.execute("PRAGMA foreign_keys = ON")
        self.db.execute("PRAGMA synchronous = FULL")  # WAL alone does not survive a power cut.
        if create and shared:
            self._enable_wal()
        if pending:
            with self.transaction():
                migrations.apply(self.db)

    def _enable_wal(self) -> None:
        # Changing the journal mode ignores the busy timeout when two processes try at once.
        deadline = time.monotonic() + _OPEN_SECONDS
        while True:
            try:
                self.db.execute("PRAGMA journal_mode = WAL").fetchall()
            except sqlite3.OperationalError as error:
                if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                    raise
                time.sleep(0.01)
            else:
                return

    def set_patience(self, seconds: float) -> None:
        """Set how long a write waits for another process's lock before it fails."""
        self.db.execute(f"PRAGMA busy_timeout = {round(seconds * 1000)}")

    @contextlib.contextmanager
    def transaction(self) -> Iterator[None]:
        """Take the write lock at once, so that what is read inside still holds when written."""
        self._connection.execute("BEGIN IMMEDIATE")
        try:
            yield
            self._connection.commit()
        except BaseException:
            self._connection.rollback()
            raise

    def add_session(self, info: SessionInfo, scene: scenes.Scene) -> int:
        """Start a session, and return the key that its rows carry."""
        values = msgspec.structs.asdict(info) | {"scene": scenes.encode(scene)}
        for column in _JSON_COLUMNS:
            values[column] = msgspec.json.encode(values[column], enc_hook=repr).decode()
        with self.transaction():
            self.db.table("sessions").insert(values)
        return self.key(info.uuid)

    def append(self, session: int, rows: Iterable[Row]) -> None:
        """Commit rows, all or none. A row that is there already is left as it is.

        The one exception is an episode's summary, which is rewritten until the episode ends.
        """
        by_type: dict[type[Row], list[Row]] = defaultdict(list)
        for row in rows:
            by_type[type(row)].append(row)
        with self.transaction():
            for kind, group in by_type.items():
                verb = "REPLACE" if kind is EpisodeRow else "INSERT"
                conflict = "" if kind is EpisodeRow else "ON CONFLICT DO NOTHING"
                self._connection.executemany(
                    f"{verb} INTO {TABLES[kind]} (session, {', '.join(kind._fields)}) "
                    f"VALUES ({session:d}{', ?' * len(kind._fields)}) {conflict}",
                    group,
                )

    def query(self, sql: str, *parameters: object) -> list[Any]:
        try:
            return self._connection.execute(sql, parameters).fetchall()
        except sqlite3.Error as error:
            raise fault("read", self.path, error) from error

    def check(self) -> None:
        """Read the whole file, and refuse it if it is damaged."""
        (finding,), *_ = self.query("PRAGMA quick_check")
        if finding != "ok":
            error = sqlite3.DatabaseError(finding.splitlines()[-1])
            error.sqlite_errorcode = sqlite3.SQLITE_CORRUPT
            raise fault("read", self.path, error)

    def key(self, uuid: str) -> int:
        found = self.query("SELECT id FROM sessions WHERE uuid = ?", uuid)
        if not found:
            raise RedbuttonError(f"{self.path} has no session {uuid}")
        return int(found[0][0])

    def sessions(self) -> list[SessionInfo]:
        """Every session, oldest first."""
        columns = SessionInfo.__struct_fields__
        sessions = []
        for row in self.query(f"SELECT {', '.join(columns)} FROM sessions ORDER BY id"):
            values = dict(zip(columns, row, strict=True))
            values |= {column: msgspec.json.decode(values[column]) for column in _JSON_COLUMNS}
            sessions.append(msgspec.convert(values, SessionInfo))
        return sessions

    def scene(self, uuid: str) -> scenes.Scene:
        ((encoded,),) = self.query("SELECT scene FROM sessions WHERE id = ?", self.key(uuid))
        return scenes.decode_scene(encoded)

    def close(self) -> None:
        self._connection.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
