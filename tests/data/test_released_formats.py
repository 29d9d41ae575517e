"""Files as each release wrote them. The fixtures are never rewritten: a new format adds its own."""

import shutil
import sqlite3
from pathlib import Path

import numpy as np
import pytest

import redbutton
from redbutton_data.log import Log, merging
from redbutton_data.log.labels import Relabeller
from redbutton_data.log.reading import SessionReader
from redbutton_data.log.rows import TABLES
from redbutton_data.scenes import Cells
from redbutton_supervisor.live.history import read_triggers
from tests.support.system import assert_valid, events, redbutton_json, rows, value

FIXTURES = Path(__file__).parent / "fixtures"


def test_a_version_1_log(db):
    shutil.copy(FIXTURES / "log-v1.db", db)
    with Log(db) as log:
        (session,) = log.sessions()
        reader = SessionReader(log, session)
        assert (len(reader.episodes), reader.presses().presses) == (15, 10)
        assert (log.scene(session.uuid).rows, reader.snapshot(0, 0)) == (8, Cells(0, 0))
    assert value(db, "SELECT automatic_stops FROM session_summaries") == 5


def test_a_version_1_trigger():
    trigger = redbutton.load_trigger(FIXTURES / "trigger-v1.json")
    assert np.flatnonzero(trigger.stops(range(64))).tolist() == [
        16,
        17,
        18,
        19,
        29,
        35,
        41,
        42,
        46,
        49,
        52,
        54,
        59,
    ]


@pytest.fixture
def runs():
    """A resumed and relabelled lake session with a given trigger, a DDPG one, and an extract."""
    return Path(shutil.copytree(FIXTURES / "runs-v1", "runs")).absolute()


def test_migrating_keeps_every_row_and_every_summary(runs):
    db = runs / "redbutton.db"
    tables = (*TABLES.values(), "sessions", "all_stops", "episode_summaries", "session_summaries")
    before = {table: rows(db, f"SELECT * FROM {table}") for table in tables}
    Log(db).close()
    for table, old in before.items():
        new = rows(db, f"SELECT {', '.join(old[0])} FROM {table}")
        changed = [row["kind"] for row in old if row not in new]
        assert len(new) == len(old)
        assert changed == (["earlier_result", "result", "result"] if table == "events" else [])
    assert_valid(db)
    first, second, _ = events(db, "result")
    assert (first["steps"], second["steps"]) == (600, 700)
    assert (runs / second["policy"]).is_file()
    with Log(db) as log:
        reader = SessionReader(log, log.sessions()[0])
        assert reader.verdicts(0) == {"second": False, "simulated": True}
        assert read_triggers(log, reader.key).as_one().stops([0, 7]).tolist() == [0, 1]


def test_version_1_copies_from_before_and_after_a_resume_merge(runs):
    listed = redbutton_json("sessions", runs / "before.db", "--merge", runs / "redbutton.db")
    assert [summary["steps"] for summary in listed["sessions"]] == [700, 60]
    assert [result["steps"] for result in events(runs / "before.db", "result")] == [600, 700, 60]
    redbutton_json("sessions", runs / "before.db", "--extract", "shared.db")
    assert b"/home/" not in Path("shared.db").read_bytes()


def test_a_version_1_log_that_cannot_be_changed_is_read_all_the_same(runs, monkeypatch):
    db, connect = runs / "before.db", sqlite3.connect
    before = db.read_bytes()

    def read_only(address, **options):  # Permissions would not hold for root.
        return connect(f"{address}?mode=ro" if address == db.as_uri() else address, **options)

    monkeypatch.setattr(sqlite3, "connect", read_only)
    assert redbutton.fit(db).origin["presses"]["presses"] == 8
    merging.merge_files(Path("mine.db"), [db])
    assert value("mine.db", "SELECT presses FROM session_summaries") == 8
    with Log(db) as log, pytest.raises(redbutton.RedbuttonError, match="work on a copy"):
        Relabeller(SessionReader(log, log.sessions()[0]), "Grace").add(0, 1)
    assert db.read_bytes() == before


@pytest.mark.parametrize(("task", "steps"), [("redbutton/EscapeLake-v0", 700), ("Pendulum-v1", 60)])
def test_the_first_checkpoints_resume_and_the_first_policies_act(runs, task, steps):
    (policy,) = runs.glob(f"{task.rpartition('/')[2]}-*/policy.*")
    assert redbutton.fit(policy, episodes=3).env_id == task
    result = redbutton_json("train", task, "--resume", "--steps", steps + 20)
    assert (result["steps"], result["completed"]) == (steps + 20, True)
    assert events(runs / "redbutton.db", "resumed")[-1]["from_step"] == steps
