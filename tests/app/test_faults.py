"""Each fault names its cause and its cure, and loses nothing that was saved."""

import resource
import shutil
import sqlite3
import time
import types
from pathlib import Path

import gymnasium as gym
import numpy as np
import psutil
import pytest

import redbutton as library
from redbutton.console import wording
from redbutton.ui import theme
from redbutton_data.errors import RedbuttonError
from redbutton_data.log import Log, merging, sessions
from redbutton_trainer.runs.options import TrainOptions
from redbutton_trainer.runs.resuming import options_to_resume
from redbutton_trainer.runs.training import Training
from tests.support.desktop import Window
from tests.support.link import BareConsole, Corridor
from tests.support.system import (
    assert_valid,
    command,
    redbutton,
    redbutton_json,
    value,
    wait_for,
)

FAULTY = "tests.support.faulty:tests/Faulty-v0"


def last_line(done):
    assert (done.returncode, "Traceback" in done.stderr) == (2, False), done.stderr
    return done.stderr.splitlines()[-1]


def test_on_a_full_disk_a_press_stops_the_episode_and_is_saved_once_there_is_room(spawn, db):
    trainer = spawn(command("train", "--operator", "console", "--db", db, "--speed", 8))
    console = BareConsole()
    console.watch_until(0, 10)
    console.press()
    limits = trainer.rlimit(resource.RLIMIT_FSIZE)
    trainer.rlimit(resource.RLIMIT_FSIZE, (0, limits[1]))
    console.watch_until(1, 15)
    console.tap()
    console.until(lambda: console.state.button.latest.problem and console.state.frame.episode == 2)
    assert "free some space" in console.state.button.latest.problem
    assert value(db, "SELECT count(*) FROM presses") == 1

    trainer.rlimit(resource.RLIMIT_FSIZE, limits)
    console.until(lambda: not console.state.button.unsaved)
    console.close()
    stopped = value(db, "SELECT applied_step FROM presses WHERE episode = 1")
    assert value(db, "SELECT count(*) FROM steps WHERE episode = 1") == stopped + 1
    assert_valid(db)


def test_a_full_disk_ends_an_unwatched_run_and_leaves_its_checkpoint(spawn, db):
    trainer = spawn(command("train", "CliffWalking-v1", "--db", db, "--steps", 10**9))
    wait_for(lambda: list(db.parent.glob("*/checkpoint.npz")), "the first checkpoint")
    trainer.rlimit(resource.RLIMIT_FSIZE, (0, 0))
    errors = trainer.communicate(timeout=60)[1]
    assert (trainer.returncode, "Traceback" in errors) == (2, False)
    assert "free some space" in errors.splitlines()[-1]
    assert_valid(db)
    assert redbutton_json("train", "--resume", "--db", db, "--steps", 100)["completed"]


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ("raise", r"OSError: the arm is unplugged \(.*faulty.py, line \d+\)"),
        ("state", "gave nan as value 1 of an observation"),
        ("reward", "gave a reward of inf"),
    ],
)
def test_a_faulty_environment_is_named_and_the_run_resumes_once_it_is_mended(db, fault, cause):
    Path("broken").touch()
    settings = TrainOptions(env_id=FAULTY, env_args={"fault": fault}, steps=100, db=str(db))
    with (
        pytest.raises(RedbuttonError, match=f"{cause}; mend .* --resume carries on from step 49"),
        Training(settings) as training,
    ):
        training.run()
    assert value(db, "SELECT steps FROM session_summaries") == 49
    Path("broken").unlink()
    with pytest.raises(RedbuttonError, match="name that in the command"):
        options_to_resume(db, None, {})
    with Training(options_to_resume(db, None, {"env_id": FAULTY})) as training:
        assert training.run().eval_return == 20


@pytest.mark.filterwarnings("ignore:overflow")
def test_a_learner_that_diverges_spoils_neither_its_checkpoint_nor_its_policy(db):
    settings = TrainOptions(
        env_id=FAULTY,
        env_args={"fault": "huge"},
        hyperparameters={"learning_starts": 10},
        steps=40,
        db=str(db),
    )
    with Training(settings) as training:
        folder = Path(training.run().policy).parent
    files = {path: path.read_bytes() for path in folder.glob("[!.]*")}
    Path("broken").touch()
    with (
        pytest.raises(RedbuttonError, match="diverged"),
        Training(options_to_resume(db, None, {"env_id": FAULTY, "steps": 5000})) as training,
    ):
        training.run()
    assert (folder / "policy.zip").read_bytes() == files[folder / "policy.zip"]
    with Training(options_to_resume(db, None, {"env_id": FAULTY})) as training:
        assert (training.done, np.isfinite(training.learner.act(np.zeros(2))).all()) == (40, True)


def test_the_console_shows_why_the_trainer_failed(spawn, db):
    Path("broken").touch()
    trainer = spawn(command("train", FAULTY, "--operator", "console", "--hold", 0, "--db", db))
    console = BareConsole()
    console.until(lambda: console.state.resume(time.monotonic()) or console.state.status.failure)
    console.close()
    assert "the arm is unplugged" in wording.banner(console.state, time.monotonic(), "").detail
    assert trainer.wait(60) == 2


def test_without_opengl_the_console_says_so_and_nothing_runs_unseen(
    display, spawn, db, monkeypatch
):
    monkeypatch.setenv("MUJOCO_GL", "egl")
    monkeypatch.setenv("__EGL_VENDOR_LIBRARY_FILENAMES", "none.json")
    with library.Supervised(gym.make("Hopper-v5"), db, window=False) as env:
        env.reset()
        console = spawn(command("console"))
        window = Window()
        wait_for(lambda: window.shows(theme.RED_LIGHT, (16, 400, 758, 168), 500), "the banner")
        window.key("Return")
        time.sleep(0.5)
        assert env.machine.attendance.lease == 0
        window.close()
        assert console.wait() == 0


def test_a_damaged_log_is_named_and_left_as_it_is(db):
    redbutton_json("train", "--steps", 3000, "--keep-all", "--db", db)
    damaged = db.read_bytes()[:8192] + b"\xff" * (db.stat().st_size - 8192)
    db.write_bytes(damaged)
    for arguments in (("sessions", db), ("train", "--db", db)):
        assert "it is damaged" in last_line(redbutton(*arguments))
    assert db.read_bytes() == damaged


def test_a_locked_log_is_named_at_the_start(db, monkeypatch):
    monkeypatch.setattr("redbutton_data.log.store._OPEN_SECONDS", 0.05)
    Log(db, create=True).close()
    other = sqlite3.connect(db)
    other.execute("BEGIN IMMEDIATE")
    with pytest.raises(RedbuttonError, match="locked; another program is writing to it"):
        library.Supervised(Corridor(), db, operator="none")
    other.close()


@pytest.mark.parametrize(
    ("kind", "options", "named"),
    [
        *((kind, "rw", kind) for kind in ("nfs4", "9p", "virtiofs", "vboxsf", "fuse.sshfs")),
        ("NTFS", "rw,remote", "a mapped drive"),
    ],
)
def test_a_log_on_a_network_disk_is_refused_but_an_extract_may_go_there(
    db, monkeypatch, kind, options, named
):
    library.Supervised(Corridor(), db, operator="none").close()
    share = db.parent / "share"
    mounts = [*psutil.disk_partitions(all=True)]
    mounts.append(types.SimpleNamespace(mountpoint=str(share), fstype=kind, opts=options))
    monkeypatch.setattr(psutil, "disk_partitions", lambda all: mounts)
    with pytest.raises(RedbuttonError, match=rf"network file system \({named}\).*local disk"):
        library.Supervised(Corridor(), share / "runs/log.db", operator="none")
    assert not share.exists()
    with Log(db) as log:
        merging.extract(log, [log.sessions()[0].uuid], share / "copy.db")
    with Log(share / "copy.db") as copy:
        assert len(copy.sessions()) == 1
    with Log(shutil.copy(db, share)) as whole, pytest.raises(RedbuttonError, match="network"):
        sessions.annotate(whole, whole.sessions()[0].uuid, "name", None)


def test_a_state_past_the_limit_is_refused(db):
    env = Corridor()
    env.observation_space = gym.spaces.Box(0, 255, ((1 << 23) + 1,), np.uint8)
    with pytest.raises(RedbuttonError, match="limit"):
        library.Supervised(env, db, operator="none")
    assert not db.exists()


def test_a_dataset_past_the_limit_is_refused():
    with Path("huge.csv").open("wb") as file:
        file.truncate(17 << 30)
    with pytest.raises(RedbuttonError, match="16 GB"):
        library.fit("huge.csv")
