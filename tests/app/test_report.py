"""The session list, the report and TensorBoard."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from redbutton_data.log import Log
from redbutton_data.log.labels import Relabeller
from redbutton_data.log.reading import SessionReader
from tests.support.system import command, need, redbutton, redbutton_json, rows, value

NASTY = "<script>document.title='ran'</script> $x^$ '); DROP TABLE stops; -- \x1b[2J"


@pytest.fixture
def session(db):
    options = ("--operator", "simulated", "--presses", 30, "--steps", 8000, "--db", db)
    result = redbutton_json("train", *options, "--tensorboard", "live", "--reason", "hole")
    with Log(db) as log:  # A second operator goes over ten episodes, and lets three pass.
        reader = SessionReader(log, log.sessions()[0])
        for episode in range(10):
            frames = [(step, step / 8) for step in range(reader.episodes[episode].steps + 1)]
            Relabeller(reader, NASTY).watched(
                episode, frames, frames[-1][1] + 0.05 if episode > 2 else None
            )
    return result


def test_sessions_are_listed_named_and_deleted_only_after_asking(db, session):
    short = session["session"][:6]
    (listed,) = redbutton_json(
        "sessions", db, "--session", short, "--name", "pilot", "--note", NASTY
    )["sessions"]
    assert (listed["name"], listed["note"], listed["presses"]) == ("pilot", NASTY, 37)
    for name in ("steps", "episodes", "automatic_stops", "eval_return"):
        assert listed[name] == session[name]
    assert listed["minutes_watched"] > session["watched_seconds"] / 60
    assert "\x1b" not in redbutton("sessions", db).stdout

    redbutton_json("sessions", db, "--session", "pilot", "--extract", "pilot.db")
    deleting = command("sessions", db, "--session", "pilot", "--delete")
    for answer, code, left in (("", 2, 1), ("n\n", 2, 1), ("y\n", 0, 0)):
        assert (
            subprocess.run(deleting, input=answer, text=True, capture_output=True).returncode
            == code
        )
        assert value(db, "SELECT count(*) FROM sessions") == left
    assert redbutton_json("sessions", db, "--merge", "pilot.db")["sessions"] == [listed]


def test_the_report_in_a_real_browser(db, session, tmp_path):
    need(shutil.which("chromium"), "chromium")
    redbutton_json(
        "sessions", db, "--session", session["session"], "--name", NASTY, "--note", NASTY
    )
    redbutton_json("train", "CliffWalking-v1", "--steps", 500, "--db", db)
    redbutton_json("report", db, "--out", "report.html")
    source = Path("report.html").read_text()
    assert f">{session['clean_share']:.0%}<" in source
    assert source.count("not judged") == 1
    assert {link.partition(";")[0] for link in re.findall(r'(?:src|href)="(.*?)"', source)} == {
        "data:image/png"
    }

    quiet = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
    browser = [
        "chromium",
        "--headless",
        "--disable-gpu",
        "--no-first-run",
        "--disable-quic",
        *quiet,
    ]
    browser += ["--no-sandbox"] * (os.geteuid() == 0) + [f"--user-data-dir={tmp_path / 'profile'}"]
    page = subprocess.run(
        [*browser, "--dump-dom", (tmp_path / "report.html").as_uri()],
        capture_output=True,
        text=True,
        timeout=90,
    ).stdout
    assert "<script" not in page
    assert page.count("&lt;script&gt;document.title='ran'") >= 4
    assert page.count("<img") == 4
    rule = session["trigger_words"][0]
    for expected in ("minutes of attention", "Presses caught", rule, "No evaluation"):
        assert expected in page
    assert re.search(r"and simulated</td><td>7 of 10 ", page), "three were let pass"
    assert re.search(r"simulated</td>.*?<td>0\.[345]\d s \(", page, re.S), "its reaction time"


def test_curves_reach_tensorboard_live_and_afterwards(db, session):
    redbutton_json("report", db, "--tensorboard", "later")
    ended = rows(
        db,
        "SELECT first_step + steps AS step, task_return FROM episode_summaries "
        "WHERE ending != 'unfinished'",
    )
    for folder in ("live", "later"):
        (run,) = Path(folder).iterdir()
        curves = EventAccumulator(str(run), {"scalars": 0}, purge_orphaned_data=False).Reload()
        assert [(e.step, e.value) for e in curves.Scalars("episode/return")] == [
            tuple(r.values()) for r in ended
        ]
        assert sum(e.value for e in curves.Scalars("stops/automatic")) == session["automatic_stops"]
        assert [e.value for e in curves.Scalars("reasons/hole")] == [0] * len(ended)
