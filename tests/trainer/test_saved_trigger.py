"""What is saved is what was in force, also after a stall, an interrupted fit and a resume."""

import contextlib
import json
import os
import signal
import subprocess
import time
from pathlib import Path

import psutil
import pytest

import redbutton as library
from redbutton.console.machine.state import Pause
from redbutton_data.log import Log
from redbutton_data.log.events import Speed
from redbutton_data.spaces import Space
from redbutton_supervisor.fitting import worker
from redbutton_supervisor.triggers.kinds.box import Box, Face
from redbutton_supervisor.triggers.kinds.table import Table
from tests.support.link import BareConsole, Corridor, Loop, play
from tests.support.system import command, events, redbutton_json, rows, value, wait_for

WATCHED = ("--operator", "simulated", "--presses", 10, "--eval-episodes", 0)


def table(*cells):
    rule = Table(tuple((cell,) for cell in cells), spare=tuple((cell,) for cell in cells))
    library.Trigger(None, Space(1, "<i8", counts=(64,)), [rule], {}).save("given.json")
    return "given.json"


def stopped_cells(db, since=0):
    sql = """SELECT DISTINCT observation FROM stops JOIN steps USING (session, episode)
        WHERE source = 'trigger' AND step = shown_step AND episode >= ?"""
    return {int.from_bytes(row["observation"], "little") for row in rows(db, sql, since)}


def test_a_given_and_a_fitted_trigger_are_saved_reported_and_resumed_together(db):
    result = redbutton_json("train", *WATCHED, "--trigger", table(5), "--steps", 4000, "--db", db)
    saved = library.load_trigger(result["trigger"])
    assert {5} < stopped_cells(db) <= set(saved.cells)
    assert list(saved.words) == result["trigger_words"]
    redbutton_json("report", db)
    assert "; or ".join(saved.words) in Path("report.html").read_text()
    assert redbutton_json("evaluate", result["trigger"], db)["method"] == "cross-validated"

    Path(result["trigger"]).unlink()
    Path("given.json").unlink()
    resumed = redbutton_json("train", "--resume", "--steps", 4100, "--db", db)
    assert library.load_trigger(resumed["trigger"]).to_json() == saved.to_json()


def test_a_trigger_that_was_loosened_for_a_stall_is_saved_loosened(db):
    options = ("--on-stall", "loosen", "--steps", 2000, "--eval-episodes", 0, "--db", db)
    result = redbutton_json("train", "--trigger", table(1, 16, 17, 18), *options)
    assert events(db, "stall") == []
    assert library.load_trigger(result["trigger"]).words == ("in any of 4 states",)

    result = redbutton_json("train", "--trigger", table(1, 8, 17, 18), *options)
    assert "every way to the goal" in events(db, "stall")[0]["reason"]
    assert library.load_trigger(result["trigger"]).stops([1, 8]).tolist() == [False, True]

    result = redbutton_json("train", "--trigger", table(16), *options, "--lift-at", 100)
    assert (result["trigger_words"], result["trigger_grown"]) == (["at state 16"], 1)


def fit_worker(trainer):
    """Frozen, so that the fit lasts until the test has done its harm."""

    def find():
        with contextlib.suppress(psutil.NoSuchProcess):
            return [child for child in trainer.children() if worker.__name__ in child.cmdline()]

    (found,) = wait_for(find, "the fit")
    found.suspend()
    return found


@pytest.mark.parametrize(
    ("harm", "code", "then"),
    [("ctrl-c", 130, ()), ("kill", -9, ("--operator", "none")), ("kill the fit", 2, ())],
)
def test_an_interrupted_fit_is_done_again(db, harm, code, then):
    arguments = command("train", *WATCHED, "--steps", 3000, "--db", db)
    trainer = psutil.Popen(arguments, stderr=subprocess.PIPE, text=True, process_group=0)
    try:
        fit = fit_worker(trainer)
        if harm == "ctrl-c":  # As a terminal sends it.
            os.killpg(trainer.pid, signal.SIGINT)
        else:
            (fit if harm == "kill the fit" else trainer).kill()
        errors = trainer.communicate(timeout=60)[1]
    finally:
        for process in (trainer, fit):
            if process.is_running():
                process.kill()
    assert (trainer.returncode, "Traceback" in errors) == (code, False)
    assert code != 2 or "the hand-over's fit failed" in errors.splitlines()[-1]
    assert events(db, "no_trigger") == events(db, "hand_over") == []

    steps = value(db, "SELECT steps FROM session_summaries")
    result = redbutton_json("train", "--resume", "--db", db, *then)
    assert (result["presses"], result["automatic_stops"] > 0) == (10, True)
    assert value(db, "SELECT total_steps FROM events WHERE kind = 'hand_over'") == steps


def test_a_fit_that_fails_leaves_the_person_with_the_button(spawn, db):
    trainer = spawn(command("train", "--operator", "console", "--db", db, "--json"))
    console = BareConsole()
    console.watch_until(0, 2)
    console.state.hand_over(time.monotonic())
    console.turn()
    fit_worker(trainer).kill()
    console.until(lambda: console.state.status.notice and console.state.mode == "watching")
    assert "you still have the button" in console.state.hint(time.monotonic())
    console.close()
    trainer.terminate()
    assert json.loads(trainer.communicate(timeout=60)[0])["trigger"] is None


def test_the_very_next_step_after_each_hand_over_is_judged_by_its_trigger(db, monkeypatch):
    """Also when no step came between a take-back and the next hand-over."""
    limits = iter([20, 3])

    def fit(_):
        return library.Trigger(None, Space(1, "<f8"), [Box((Face(0, "above", next(limits)),))], {})

    monkeypatch.setattr("redbutton_supervisor.live.fitter.Fitter._fit", fit)
    loop = Loop(library.Supervised(Corridor(), db, window=False, on_stall="continue"))
    loop.start()
    console = BareConsole()
    assert "Stop it when" in console.headline
    console.watch_until(0, 25)
    for limit in (20, 3):
        console.state.pause = Pause.ASKED
        console.idle(0.7)
        place, ended = loop.env.unwrapped.position, len(loop.endings)
        console.state.hand_over(time.monotonic())
        console.until(lambda ended=ended: len(loop.endings) > ended + 3)
        assert limit == 3 or loop.endings[ended][0][0] in (place, place + 1)
        assert loop.endings[ended + 2][0][0] == limit + 1
        assert library.load_trigger(loop.env.session.trigger_path).words == (
            f"state[0] above {limit}",
        )
        console.until(lambda: console.state.mode == "automatic")
        assert "The trigger or your button" in console.headline
        console.press()
        console.until(lambda: console.state.mode == "watching")
    console.close()
    loop.end()


def test_events_keep_their_order_when_the_clock_is_set_back(db, monkeypatch):
    with library.Supervised(Corridor(2), db, operator="none") as env:
        play(env, 1)
        env.session.log(Speed(1))
        monkeypatch.setattr(time, "time", lambda: 5.0)
        env.session.log(Speed(0.5))
        monkeypatch.undo()
    with Log(db) as log:
        speeds = log.events(log.key(env.session.info.uuid), Speed)
    assert speeds == [(2, Speed(1)), (2, Speed(0.5))]
