"""No command replaces a log or one of its own inputs, whatever the file is called."""

import os
import shutil
import sqlite3
import subprocess
import sys
from pathlib import Path

import pytest

import redbutton as library
from redbutton_data import files
from redbutton_data.log import Log
from tests.support.link import Corridor, play, punctual
from tests.support.system import redbutton, redbutton_json, value

FIXTURES = Path(__file__).parents[1] / "data/fixtures"
LAKE = "redbutton/EscapeLake-v0"
TASK = "import gymnasium as gym\ngym.register('Mine-v0', 'tests.support.link:Corridor')\n"


def everything():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    "arguments",
    [
        # Another log, under whatever name the command wants.
        "fit log.db --out other.db",
        "fit log.db --out other.db-wal",
        "report log.db --out other.db",
        "train --out other.db",
        "run --out link.json",
        "export t.json --out other.py",
        "export log.db --out other.csv",
        "evaluate t.json log.db --plot other.png",
        f"compare {LAKE} --trigger t.json --plot other.png",
        f"compare {LAKE} --trigger t.json --store other.db",
        "replay log.db --save other.gif",
        "reproduce figure3 --out figures",
        "sessions log.db --extract other.db-journal",
        # An input.
        "train --demos demos.csv --out demos.csv",
        "train --trigger t.json --out ./figures/../t.json",
        "train --db new.db --out new.db-wal",
        "train mytask:Mine-v0 --out mytask.py",
        "fit demos.csv --out hard-link.csv",
        "report log.db --trigger t.json --out t.json",
        "replay log.db --trigger t.gif --save t.gif",
        f"compare {LAKE} --trigger t.json --demos demos.png --plot demos.png",
    ],
)
def test_it_is_refused_and_nothing_changes(arguments, monkeypatch):
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")
    Log(shutil.copy(FIXTURES / "log-v1.db", "log.db")).close()
    Path("figures").mkdir()
    for name in ("other.db", "other.py", "other.csv", "other.png", "other.gif"):
        shutil.copy("log.db", name)
    shutil.copy("log.db", "figures/figure3.json")
    for name in ("t.json", "t.gif"):
        shutil.copy(FIXTURES / "trigger-v1.json", name)
    for name in ("demos.csv", "demos.png"):
        Path(name).write_text("episode,step,state,action\n0,0,0,1\n0,1,1,1\n")
    Path("mytask.py").write_text(TASK)
    os.link("demos.csv", "hard-link.csv")
    Path("link.json").symlink_to("other.db")
    before = everything()
    done = redbutton(*arguments.split())
    assert done.returncode == 2
    assert "choose another" in done.stderr.splitlines()[-1], done.stderr
    assert everything() == before


def test_an_earlier_output_is_replaced_but_a_resumed_run_keeps_its_checkpoint(db):
    Path("q.npz").write_text("old")
    result = redbutton_json("train", "--steps", 50, "--out", "q.npz", "--db", db)
    assert Path("q.npz").read_bytes().startswith(b"PK")
    (checkpoint,) = Path().glob(f"*{result['session'][:8]}/checkpoint.npz")
    done = redbutton("train", "--resume", "--steps", 99, "--db", db, "--out", checkpoint)
    assert (done.returncode, "own inputs" in done.stderr) == (2, True)


def test_a_datasets_own_files_are_inputs_but_its_folder_can_take_an_output():
    redbutton_json("export", shutil.copy(FIXTURES / "log-v1.db", "log.db"), "--out", "set-v0")
    before = everything()
    for source in ("set-v0", "set-v0/data/metadata.json"):
        done = redbutton("fit", source, "--out", "set-v0/data/main_data.hdf5")
        assert (done.returncode, "own inputs" in done.stderr, everything()) == (2, True, before)
    for _ in range(2):
        assert redbutton_json("fit", "set-v0", "--out", "set-v0/trigger.json")["presses"] == 10


def test_python_cannot_save_over_a_log_even_a_damaged_one(db):
    trigger = library.load_trigger(shutil.copy(FIXTURES / "trigger-v1.json", "t.json"))
    trigger.loosened(0.5).save("t.json")
    contents = (FIXTURES / "log-v1.db").read_bytes()
    for damaged in (contents, contents[:5000], contents[:16] + bytes(9000)):
        db.write_bytes(damaged)
        with pytest.raises(library.RedbuttonError, match="overwrite a log"):
            trigger.save(db)
        assert db.read_bytes() == damaged


def test_looking_at_a_log_that_this_process_is_writing_keeps_its_locks(db):
    """Without them, another process would take itself for the last, and delete the WAL."""
    with library.Supervised(Corridor(40), db, operator=punctual(10)) as env:
        play(env, 6)
        env.session.flush()
        library.fit(db)
        look = f"import sqlite3; sqlite3.connect({str(db)!r}).execute('SELECT * FROM stops')"
        subprocess.run([sys.executable, "-c", f"{look}.connection.close()"], check=True)
        assert Path(f"{db}-wal").exists()
        play(env, 2)
    assert value(db, "SELECT count(*) FROM stops") == 8


def test_a_file_and_then_its_name_are_made_durable(monkeypatch):
    synced, folder = [], Path("new/deeper").absolute()

    def note(descriptor):
        synced.append((Path(f"/proc/self/fd/{descriptor}").readlink(), (folder / "f").exists()))

    monkeypatch.setattr(os, "fsync", note)
    files.write_atomically(folder / "f", b"contents")
    *parents, (partial, renamed_first), last = synced
    assert {path for path, _ in parents} == {folder.parent, Path.cwd()}
    assert (partial.parent, partial.suffix, renamed_first) == (folder, ".partial", False)
    assert last == (folder, True)


def test_on_macos_the_drive_is_asked_to_empty_its_cache(monkeypatch, db):
    asked = []
    with monkeypatch.context() as patch:
        patch.setattr(sys, "platform", "darwin")
        patch.setattr("fcntl.F_FULLFSYNC", 51, raising=False)
        patch.setattr("fcntl.fcntl", lambda _, request: asked.append(request))
        files.write_atomically(Path("f"), b"contents")
    assert asked == [51, 51]
    with Log(db, create=True) as log:
        assert log.query("PRAGMA fullfsync") == log.query("PRAGMA checkpoint_fullfsync") == [(1,)]


def test_no_process_can_commit_while_the_log_is_checkpointed(db):
    """That race can corrupt a file in SQLite before 3.51.3."""
    with Log(db, create=True) as log:
        other, outcomes = sqlite3.connect(db, timeout=0), []

        def try_to_write(statement):
            if "wal_checkpoint" in statement:
                try:
                    other.execute("BEGIN IMMEDIATE").connection.rollback()
                    outcomes.append("written")
                except sqlite3.OperationalError as error:
                    outcomes.append(str(error))

        log.db.conn.set_trace_callback(try_to_write)
        assert log.query("PRAGMA wal_autocheckpoint") == [(0,)]
        log.db.execute("CREATE TABLE ballast (data)")
        for _ in range(30):
            with log.transaction():
                log.db.execute("INSERT INTO ballast VALUES (zeroblob(1000000))")
        assert set(outcomes) == {"database is locked"}
        assert Path(f"{db}-wal").stat().st_size < 6 << 20 < 24 << 20 < db.stat().st_size
        other.close()
