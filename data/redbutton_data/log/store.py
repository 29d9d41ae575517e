"""Opening the log, and writing to it durably."""

import contextlib
import sqlite3
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, Self

import msgspec

from redbutton_data import scenes
from redbutton_data.errors import RedbuttonError
from redbutton_data.files import make_folder
from redbutton_data.log.events import Event
from redbutton_data.log.faults import check_local, code_of, damage, fault, network_file_system
from redbutton_data.log.rows import TABLES, EpisodeRow, Row, SessionInfo

NEXT_SESSION_KEY = """(SELECT 1 + coalesce(max(id), 0) FROM (
    SELECT max(id) AS id FROM main.sessions UNION SELECT max(id) FROM main.deleted_sessions))"""
"""Never a deleted session's, which a process that still has it open would write into."""
_JSON_COLUMNS = ("observation_space", "action_space", "settings", "versions")
_OPEN_SECONDS = 10.0
_WAL_BYTES = 4 << 20


def _connect(path: Path, timeout: float) -> sqlite3.Connection:
    return sqlite3.connect(path.as_uri(), timeout=timeout, check_same_thread=False, uri=True)


class Log:
    """A log file. It may be used from several threads, one at a time.

    Attributes:
        file: What is open: `path`, or a migrated copy of an old log that cannot be changed.
    """

    def __init__(self, path: str | Path, *, create: bool = False, shared: bool = True) -> None:
        """One that is not `shared` gets no write-ahead log, and so may be on any disk.

        With `create`, the whole file is checked, since nothing may be added to a damaged one.
        """
        self.path = self.file = Path(path).absolute()
        if not create and not self.path.is_file():
            raise RedbuttonError(f"there is no log at {path}")
        self._wal = Path(f"{self.path.resolve()}-wal")
        self._disk_checked = not shared
        try:
            with contextlib.ExitStack() as self._closing:
                if create or self._wal.exists():
                    self._check_disk()
                make_folder(self.path.parent)
                self._open()
                self._prepare(create, shared)
                self._closing = self._closing.pop_all()
        except msgspec.DecodeError as error:
            raise fault("open", Path(path), damage(error)) from error
        except (OSError, sqlite3.Error, RedbuttonError) as error:
            raise fault("open", Path(path), error) from error

    def _open(self) -> None:
        from sqlite_utils import Database  # Slow to import, and a console seldom opens a log.

        self._connection = _connect(self.file, _OPEN_SECONDS)
        self._closing.callback(self._connection.close)
        self.db = Database(self._connection, execute_plugins=False)

    def _check_disk(self) -> None:
        if not self._disk_checked:
            check_local(self.path)
            self._disk_checked = True

    def _prepare(self, create: bool, shared: bool) -> None:
        from redbutton_data.log.schema import migrations

        self.db.execute("BEGIN")  # One view of a file that another process may be creating.
        applied = len(migrations.applied(self.db))
        tables = self.db.table_names()
        pending = migrations.pending(self.db)
        self._check_length()
        self.db.rollback()
        if not applied and (tables or not create):
            raise RedbuttonError("it is not a redbutton log")
        if applied + len(pending) > len(migrations.pending(type(self.db)(memory=True))):
            raise RedbuttonError("a newer redbutton wrote it; upgrade redbutton")
        if create:
            self._check_pages()
        if create and shared:
            self._enable_wal()
        self._configure()
        if pending and not self._migrated_in_place(create):
            self._open_migrated_copy()

    def _pragma(self, setting: str) -> Any:
        rows = self._connection.execute(f"PRAGMA {setting}").fetchall()
        return rows[0][0] if rows else None

    def _configure(self) -> None:
        self._has_wal = self._pragma("journal_mode") == "wal"
        for setting in (
            "foreign_keys = ON",
            # What each kind of journal needs to survive a power cut, and then what macOS does.
            "synchronous = FULL" if self._has_wal else "synchronous = EXTRA",
            "fullfsync = ON",
            "checkpoint_fullfsync = ON",
            # See `_checkpoint`.
            "wal_autocheckpoint = 0",
            f"journal_size_limit = {_WAL_BYTES}",
        ):
            self._pragma(setting)

    def _migrate(self) -> None:
        from redbutton_data.log.schema import migrations

        with self.transaction():
            migrations.apply(self.db)

    def _migrated_in_place(self, create: bool) -> bool:
        if not create and network_file_system(self.path):
            return False
        try:
            self._migrate()
        except sqlite3.Error as error:
            if create or code_of(error) in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
                raise
            return False  # It is read-only or locked, or its disk is full.
        return True

    def _open_migrated_copy(self) -> None:
        original = self._connection
        self.file = Path(self._closing.enter_context(tempfile.TemporaryDirectory()), "log.db")
        self._open()
        original.backup(self._connection)
        self._has_wal = False
        self._migrate()
        self._pragma("query_only = ON")  # A label that was written here would be lost.

    def _check_length(self) -> None:
        """SQLite reads the missing end of a last page as zeros."""
        cut = self.path.stat().st_size % self._pragma("page_size")
        if cut and self._pragma("page_count") and not self._wal_bytes():
            raise damage("its end is missing")

    def _check_pages(self) -> None:
        if (finding := self._pragma("quick_check(1)")) != "ok":
            raise damage(finding.splitlines()[-1])

    def check(self) -> None:
        """Read the whole file, and refuse it if it is damaged."""
        try:
            self._check_pages()
        except sqlite3.Error as error:
            raise fault("read", self.path, error) from error

    def _enable_wal(self) -> None:
        # Changing the journal mode ignores the busy timeout when two processes try at once.
        deadline = time.monotonic() + _OPEN_SECONDS
        while True:
            try:
                self._pragma("journal_mode = WAL")
            except sqlite3.OperationalError as error:
                if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                    raise
                time.sleep(0.01)
            else:
                return

    def set_busy_timeout(self, seconds: float) -> None:
        """Set how long a write waits for another process's lock before it fails."""
        self._pragma(f"busy_timeout = {round(seconds * 1000)}")

    @contextlib.contextmanager
    def transaction(self) -> Iterator[None]:
        """Take the write lock at once, so that what is read inside still holds when written."""
        if self._has_wal:
            self._check_disk()
        self._connection.execute("BEGIN IMMEDIATE")
        try:
            yield
            self._connection.commit()
        except BaseException:
            self._connection.rollback()
            raise
        if self._has_wal and self._wal_bytes() > _WAL_BYTES:
            self._checkpoint()

    def _wal_bytes(self) -> int:
        try:
            return self._wal.stat().st_size
        except FileNotFoundError:
            return 0

    def _checkpoint(self) -> None:
        """Move the write-ahead log into the file, while no other process can commit.

        Before 3.51.3, SQLite can corrupt a file if a commit meets another process's checkpoint.
        If this fails nothing is lost, and the next commit tries again.
        """
        with contextlib.suppress(sqlite3.Error), contextlib.closing(_connect(self.file, 0)) as lock:
            lock.execute("BEGIN IMMEDIATE")
            self._pragma("main.wal_checkpoint(PASSIVE)")

    def add_session(self, info: SessionInfo, scene: bytes) -> int:
        """Start a session with its encoded scene, and return the key that its rows carry."""
        values = msgspec.structs.asdict(info) | {"scene": scene}
        for column in _JSON_COLUMNS:
            values[column] = msgspec.json.encode(values[column], enc_hook=repr).decode()
        with self.transaction():
            self._connection.execute(
                f"INSERT INTO sessions (id, {', '.join(values)}) "
                f"VALUES ({NEXT_SESSION_KEY}{', ?' * len(values)})",
                list(values.values()),
            )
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

    @contextlib.contextmanager
    def decoding(self) -> Iterator[None]:
        """Names this file if something that is stored in it makes no sense."""
        try:
            yield
        except (msgspec.DecodeError, TypeError, UnicodeDecodeError) as error:
            raise fault("read", self.path, damage(error)) from error

    def events[E: Event](self, key: int, *types: type[E]) -> list[tuple[int, E]]:
        """Those of these types in order, each with the session's steps at the time."""
        named = {each.kind(): each for each in types}
        sql = f"""SELECT total_steps, kind, detail FROM events WHERE session = ?
            AND kind IN ({", ".join("?" * len(types))}) ORDER BY logged_at, detail"""
        rows = self.query(sql, key, *named)
        with self.decoding():
            return [(at, msgspec.json.decode(text, type=named[kind])) for at, kind, text in rows]

    def has(self, uuid: str) -> bool:
        return bool(self.query("SELECT 1 FROM sessions WHERE uuid = ?", uuid))

    def key(self, uuid: str) -> int:
        found = self.query("SELECT id FROM sessions WHERE uuid = ?", uuid)
        if not found:
            raise RedbuttonError(f"{self.path} has no session {uuid}")
        return int(found[0][0])

    def sessions(self) -> list[SessionInfo]:
        """Every session, oldest first."""
        columns = SessionInfo.__struct_fields__
        sessions = []
        with self.decoding():
            for row in self.query(f"SELECT {', '.join(columns)} FROM sessions"):
                values = dict(zip(columns, row, strict=True))
                values |= {column: msgspec.json.decode(values[column]) for column in _JSON_COLUMNS}
                sessions.append(msgspec.convert(values, SessionInfo))
        return sorted(sessions, key=lambda session: session.order)

    def scene(self, uuid: str) -> scenes.Scene:
        ((encoded,),) = self.query("SELECT scene FROM sessions WHERE id = ?", self.key(uuid))
        with self.decoding():
            return scenes.decode_scene(encoded)

    def close(self) -> None:
        self._closing.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
