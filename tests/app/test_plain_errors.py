"""A fault is one line with its cure: never a traceback, a silent exit 0 or the wrong file."""

import json
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from redbutton.ui import theme
from redbutton_data.log import Log
from tests.app.test_faults import last_line
from tests.app.test_stories import RESULTS_TITLE, start
from tests.support.desktop import Window
from tests.support.link import BareConsole
from tests.support.robot import ROBOT
from tests.support.system import command, redbutton, redbutton_json, value, wait_for

FIXTURES = Path(__file__).parents[1] / "data/fixtures"


def patched(code, *arguments):
    """The command, in a process that runs `code` first."""
    program = f"{code}\nfrom redbutton.cli import main\nmain()"
    return [sys.executable, "-c", program, *map(str, arguments)]


def test_a_crash_of_the_link_is_an_error_and_the_run_can_be_resumed(spawn, db):
    crash = "import redbutton_supervisor.live.machine.supervision as s\ns.Supervision.undo = None"
    trainer = spawn(patched(crash, "train", "--operator", "console", "--db", db))
    console = BareConsole()
    console.watch_until(0, 3)
    console.press()
    console.state.undo(time.monotonic())
    console.until(lambda: trainer.poll() is not None)
    errors = trainer.communicate()[1]
    console.close()
    assert (trainer.returncode, "Traceback" in errors) == (2, False)
    assert "the link to the console crashed with TypeError" in errors.splitlines()[-1]
    assert "--resume carries on" in errors.splitlines()[-1]
    assert value(db, "SELECT undone FROM presses") == 1


def zero_a_page_of_steps(contents):
    middle = len(contents) // 8192 * 4096
    return contents[:middle] + bytes(4096) + contents[middle + 4096 :]


@pytest.mark.parametrize(
    ("harm", "arguments"),
    [
        (zero_a_page_of_steps, "train --db bad.db --steps 9"),
        (zero_a_page_of_steps, "sessions good.db --merge bad.db"),
        (zero_a_page_of_steps, "sessions bad.db --merge good.db"),
        (zero_a_page_of_steps, "sessions bad.db --extract part.db"),
        (zero_a_page_of_steps, "fit good.db bad.db --out t.json"),
        (lambda contents: contents[:-100], "sessions bad.db"),
        (lambda contents: contents[:-100], "fit bad.db --out t.json"),
        (lambda contents: contents[:-4096], "report bad.db"),
        (lambda contents: contents.replace(b'{"size"', b'["size"'), "report bad.db"),
    ],
)
def test_the_damaged_log_is_the_one_that_is_named(harm, arguments):
    with Log(shutil.copy(FIXTURES / "log-v1.db", "good.db")) as log, log.transaction():
        rows = [(step, bytes(200)) for step in range(3000)]
        log.db.conn.executemany(
            "INSERT INTO steps VALUES (1, 99, ?, ?, NULL, NULL, '', NULL)", rows
        )
    damaged = harm(Path("good.db").read_bytes())
    Path("bad.db").write_bytes(damaged)
    line = last_line(redbutton(*arguments.split()))
    assert ("bad.db" in line, "it is damaged" in line, "good.db" in line) == (True, True, False)
    assert Path("bad.db").read_bytes() == damaged


@pytest.mark.parametrize(
    "arguments",
    ["sessions log.db --session x --note \udcff", "run --name caf\udce9", "train --db \udcff.db"],
)
def test_bytes_that_are_not_utf_8(arguments):
    assert "not UTF-8; retype it" in last_line(redbutton(*arguments.split()))


@pytest.mark.parametrize("contents", ["", "{", '{"format": 3}', "[" * 10_000])
def test_a_bad_trigger_file(contents):
    Path("t.json").write_text(contents)
    assert "t.json is not a usable" in last_line(redbutton("export", "t.json", "--out", "t.py"))


def test_a_checkpoint_that_is_cut_or_missing():
    shutil.copytree(FIXTURES / "runs-v1", "runs")
    (checkpoint,) = Path("runs").glob("Pendulum*/checkpoint.npz")
    checkpoint.write_bytes(checkpoint.read_bytes()[:-100])
    assert "cut short or damaged; copy it again" in last_line(redbutton("train", "--resume"))
    checkpoint.unlink()
    assert "keep the session's folder beside" in last_line(redbutton("train", "--resume"))


@pytest.mark.parametrize("library", ["gymnasium", "typer", "torch"])
@pytest.mark.parametrize("script", [True, False])
def test_ctrl_c_during_any_import(library, script, monkeypatch):
    Path("first").mkdir()
    Path(f"first/{library}.py").write_text(
        "import signal\ntry:\n    signal.raise_signal(signal.SIGINT)\n"
        "except KeyboardInterrupt:\n    raise ImportError('as compiled libraries do')\n"
    )
    monkeypatch.setenv("PYTHONPATH", "first", prepend=os.pathsep)
    program = [Path(sys.executable).with_name("redbutton")] if script else command()
    done = subprocess.run([*program, "train", "CartPole-v1"], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (130, "redbutton: interrupted\n")


def test_a_program_that_imports_redbutton_keeps_its_own_ctrl_c():
    code = "import signal, redbutton; print(signal.getsignal(2) is signal.default_int_handler)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "True\n"


def test_ctrl_c_in_a_command_that_has_nothing_to_save(spawn):
    shutil.copy(FIXTURES / "log-v1.db", "log.db")
    session = value("log.db", "SELECT uuid FROM sessions")
    process = spawn(command("sessions", "log.db", "--session", session, "--delete"))
    while "Delete for good" not in os.read(process.stderr.fileno(), 9999).decode():
        assert process.poll() is None
    process.send_signal(signal.SIGINT)
    assert process.wait(60) == 130
    assert process.stderr.read().strip() == "redbutton: interrupted"


def test_an_unforeseen_fault_is_one_line_too(monkeypatch):
    broken = patched("import redbutton_data.log\nredbutton_data.log.Log = None", "sessions")
    done = subprocess.run(broken, capture_output=True, text=True)
    assert "unexpected TypeError" in last_line(done)
    monkeypatch.setenv("REDBUTTON_TRACEBACK", "1")
    assert "Traceback" in subprocess.run(broken, capture_output=True, text=True).stderr


def test_with_nowhere_to_cache_compiled_code_it_still_trains(monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_LOCATOR_CLASSES", "UserProvidedCacheLocator")
    monkeypatch.delenv("NUMBA_CACHE_DIR", raising=False)
    done = redbutton("train", "Pendulum-v1", "--steps", 5, "--eval-episodes", 0)
    assert (done.returncode, done.stderr.count("set NUMBA_CACHE_DIR")) == (0, 1), done.stderr


def test_a_task_that_prints_does_not_spoil_the_json():
    chatty = ("--env-arg", "chatter=1")
    done = redbutton("train", ROBOT, *chatty, "--steps", 5, "--json")
    assert (json.loads(done.stdout)["steps"], done.stderr.count("hello from")) == (5, 3)
    Path("shown.csv").write_text("episode,step,place\n0,0,0\n0,1,1\n")
    assert redbutton_json("fit", "shown.csv", "--env", ROBOT, *chatty, "--out", "t.json")


def test_a_task_that_prints_a_lot_does_not_hang_behind_the_console(display):
    options = ("--env-arg", "chatter=5000", "--steps", 2, "--eval-episodes", 0, "--json")
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(command("run", ROBOT, *options), **pipes) as process:
        try:
            window = Window()
            start(window)
            wait_for(lambda: window.shows(theme.GREEN, RESULTS_TITLE, 300), "the results")
            window.close()
            assert json.loads(process.communicate(timeout=60)[0])["completed"]
        finally:
            process.kill()
