import sqlite3
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from redbutton_data.errors import RedbuttonError
from redbutton_data.log import Log
from redbutton_data.log.rows import EpisodeRow, SessionInfo, StepRow, StopRow
from redbutton_data.scenes import GridScene, encode
from redbutton_data.spaces import Space
from tests.support.system import assert_valid, rows, value

SPACE = Space(1, "<i8", counts=(4,))
INFO = SessionInfo("id", "2027-01-01", "Task-v0", 1, 0.1, 1.0, SPACE, SPACE, {"a": [1]}, {})
SCENE = GridScene(2, 2, bytes(8))


def test_a_session_comes_back_as_it_went_in(db):
    with Log(db, create=True) as log:
        log.add_session(INFO, encode(SCENE))
        assert log.query("PRAGMA journal_mode") == [("wal",)]
        assert log.query("PRAGMA synchronous") == [(2,)]
    with Log(db) as log:
        assert (log.sessions(), log.scene("id")) == ([INFO], SCENE)


def test_an_append_is_all_or_nothing_and_may_be_repeated(db):
    good = [StepRow(0, 0, b"x", None, None, b""), StopRow("press", "human", 0, 0)]
    with Log(db, create=True) as log:
        key = log.add_session(INFO, encode(SCENE))
        with pytest.raises(sqlite3.IntegrityError):
            log.append(key, [*good, EpisodeRow(0, 0, 0, 0, 0.0, None)])
        assert value(db, "SELECT count(*) FROM steps") == 0
        log.append(key, good)
        log.append(key, good)
    assert value(db, "SELECT count(*) FROM presses") == 1


@given(st.text(), st.uuids())
def test_an_operators_name_stays_text(db, name, press):
    with Log(db, create=True) as log:
        key = log.key("id") if log.sessions() else log.add_session(INFO, encode(SCENE))
        log.append(key, [StopRow(f"{press}{name}", "human", 0, 0, operator=name)])
    assert value(db, "SELECT operator FROM presses WHERE id = ?", f"{press}{name}") == name


def test_other_files_are_refused_and_left_alone(db, tmp_path):
    with pytest.raises(RedbuttonError, match="no log at"):
        Log(db)
    db.write_text("my thesis" * 100)
    with pytest.raises(RedbuttonError, match="not a database"):
        Log(db, create=True)
    assert db.read_text() == "my thesis" * 100

    other = tmp_path / "other.db"
    sqlite3.connect(other).execute("CREATE TABLE recipes (name)").connection.close()
    with pytest.raises(RedbuttonError, match="not a redbutton log"):
        Log(other, create=True)
    assert rows(other, "SELECT name FROM sqlite_master") == [{"name": "recipes"}]


def test_a_log_from_a_newer_release_is_refused(db):
    with Log(db, create=True) as log:
        log.db["_sqlite_migrations"].insert({"migration_set": "redbutton", "name": "future"})
    with pytest.raises(RedbuttonError, match="upgrade redbutton"):
        Log(db)


def test_processes_may_create_one_log_at_once(db):
    code = f"from redbutton_data.log import Log; input(); Log({str(db)!r}, create=True).close()"
    starters = [
        subprocess.Popen([sys.executable, "-c", code], stdin=subprocess.PIPE) for _ in "abcd"
    ]
    for starter in starters:
        starter.stdin.write(b"\n")
        starter.stdin.close()
    assert [starter.wait() for starter in starters] == [0] * 4
    assert_valid(db)
