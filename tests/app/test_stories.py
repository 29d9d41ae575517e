"""The whole job in a real window: start, press, see it saved, hand over, automatic stops."""

import json
import signal
import sys
import time

import numpy as np
import psutil
import pytest

from redbutton import load_trigger
from redbutton.ui import theme
from tests.support.desktop import Window, xdotool
from tests.support.link import BareConsole
from tests.support.system import (
    assert_valid,
    command,
    events,
    gone,
    rows,
    value,
    wait_for,
)

LAKE = "redbutton/EscapeLake-v0"
# Parts of a window of the default size.
VIEW = (16, 82, 758, 486)
MODE = (1070, 14, 30, 28)
FEEDBACK = (790, 314, 310, 26)
BUTTON = (944, 200)
TRIGGER_PANEL = (784, 560, 320, 130)
PAYOFF = (405, 82, 365, 486)
RESULTS_TITLE = (790, 90, 310, 40)


def wait_for_mode(window, colour):
    wait_for(lambda: window.shows(colour, MODE), f"a mode pill in {colour}")


def wait_until_ready(window):
    wait_for_mode(window, theme.GREEN)


def start(window, key=lambda window: window.key("Return")):
    wait_until_ready(window)
    key(window)
    wait_for_mode(window, theme.RED_LIGHT)


def presses(db):
    return rows(db, "SELECT * FROM presses ORDER BY logged_at")


def press_and_see_it_saved(window, db, press):
    before = len(presses(db))
    press()
    wait_for(lambda: len(presses(db)) > before, "the press in the log")
    wait_for(lambda: window.shows(theme.GREEN, FEEDBACK), "'saved' on the screen")


def wait_for_new_episode(db):
    """Until the episode after the last press has been on screen for a while."""
    last = value(db, "SELECT coalesce(max(episode), -1) FROM stops")
    sql = "SELECT max(shown_at) - min(shown_at) FROM frames WHERE episode > ?"
    wait_for(lambda: (value(db, sql, last) or 0) > 0.2, "a new episode")


def agent_cell(window):
    """Where the agent is drawn on the lake, read from the pixels alone."""
    found = np.argwhere((abs(window.pixels(VIEW).astype(int) - theme.AGENT) < 6).all(axis=2))
    if len(found) < 200:
        return None
    side = int(0.96 * VIEW[3] / 8)
    corner = np.array([VIEW[3] / 2, VIEW[2] / 2]) - 4 * side
    return tuple(((found.mean(axis=0) - corner) // side).astype(int))


def supervise_the_lake(window, db, press, count=8):
    """Press a moment after the picture shows the agent below the top two rows."""
    for _ in range(count):
        wait_for(lambda: (agent_cell(window) or (9, 9))[0] < 2, "the agent at the top")
        wait_for(lambda: (agent_cell(window) or (0, 0))[0] >= 2, "the agent to stray")
        time.sleep(0.2)
        press_and_see_it_saved(window, db, press)


def check_lake_results(window, process, db, device):
    wait_for(lambda: window.shows(theme.GREEN, RESULTS_TITLE, 300), "the results", 120)
    picture = window.pixels(VIEW).astype(int)
    shaded = (picture[..., 0] > picture[..., 2] + 40) & (picture[..., 2] > 120)
    assert shaded.sum() > 1000, "the trigger's cells are shaded"
    assert window.shows(theme.BLUE, TRIGGER_PANEL)
    assert window.shows(theme.GREEN, PAYOFF), "what the presses bought"
    children = process.children(recursive=True)
    window.close()
    result = json.loads(process.communicate(timeout=60)[0])

    assert process.returncode == 0
    assert all(map(gone, children))
    assert result["completed"]
    assert result["automatic_stops"] > 0
    assert result["automatic_stops"] == value(
        db, "SELECT count(*) FROM stops WHERE source = 'trigger'"
    )
    cells = load_trigger(result["trigger"]).cells
    assert any(cell // 8 == 2 for cell in cells), "it stops where the presses were meant"
    assert len(presses(db)) == result["presses"] >= 8
    for press in presses(db):
        assert (press["operator"], press["device"]) == ("Ada", device)
        assert press["applied_step"] >= press["shown_step"] > 0
        ending = rows(db, "SELECT steps, ending FROM episodes WHERE episode = ?", press["episode"])
        assert ending == [{"steps": press["applied_step"], "ending": "stopped"}]
    assert_valid(db)


def test_the_lake_from_the_picker_with_a_keyboard(display, spawn, db):
    process = spawn(command("--db", db, "--steps", 30_000, "--name", "Ada", "--json"))
    window = Window()
    wait_for(lambda: window.shows(theme.RED, (0, 90, 200, 100), 300), "the picker")
    window.key("Down", "Up", "Return")
    wait_until_ready(window)
    assert agent_cell(window) == (0, 0)
    start(window)
    supervise_the_lake(window, db, lambda: window.key("space"))
    window.key("h")
    check_lake_results(window, process, db, "keyboard")


def test_the_lake_with_a_gamepad_that_is_bound_and_unplugged(display, spawn, db):
    arguments = command("run", LAKE, "--db", db, "--steps", 30_000, "--name", "Ada", "--json")
    process = spawn([sys.executable, "-m", "tests.support.virtual_pad", *arguments[3:]])

    def pad(*lines):
        for line in lines:
            print(line, file=process.stdin, flush=True)
            time.sleep(0.15)

    window = Window()
    wait_until_ready(window)
    pad("plug")
    window.key("b")
    wait_for(lambda: not window.shows(theme.GREEN, MODE), "the controls screen")
    pad("tap 0", "tap 1", "tap 2", "tap 3", "tap 4", "tap 5", "axis 32767", "axis 0")
    start(window, lambda _: pad("tap 1"))
    supervise_the_lake(window, db, lambda: pad("tap 0"), 4)

    pad("unplug")
    wait_for_mode(window, theme.AMBER)
    wait_for(lambda: {"why": "gamepad unplugged", "by": "Ada"} in events(db, "pause"), "the pause")
    pad("plug", "tap 1")
    wait_for_mode(window, theme.RED_LIGHT)
    supervise_the_lake(window, db, lambda: pad("tap 7"), 4)  # A button with no job is a stop.
    pad("axis 32767")
    check_lake_results(window, process, db, "Virtual Joystick")


def test_half_cheetah_with_ddpg(display, mesa, spawn, db):
    process = spawn(command("run", "HalfCheetah-v5", "--algo", "ddpg", "--db", db, "--json"))
    window = Window()
    start(window)
    first = window.pixels(VIEW).astype(int)
    tan = (first[..., 0] > first[..., 2] + 40) & (first[..., 1] > first[..., 2] + 15)
    assert tan.sum() > 500, "the cheetah is drawn"
    assert abs(np.argwhere(tan)[:, 1].mean() - VIEW[2] / 2) < 80, "the camera is on it"
    wait_for(lambda: (window.pixels(VIEW) != first).mean() > 0.01, "the picture to move")

    eyes = BareConsole()  # A second console, never started, tells the test what the picture shows.

    def pitch():
        return abs(np.frombuffer(eyes.state.frame.snapshot.data, "<f4")[2])

    for episode in range(8):
        eyes.until(lambda e=episode: eyes.state.frame.episode == e and pitch() > 0.3)
        time.sleep(0.25)
        press_and_see_it_saved(window, db, lambda: window.key("space"))
    eyes.close()
    window.key("h")
    wait_for_mode(window, theme.BLUE)
    wait_for(lambda: value(db, "SELECT count(*) > 3 FROM stops WHERE source = 'trigger'"), "stops")
    assert window.shows(theme.BLUE, TRIGGER_PANEL)
    assert value(db, "SELECT count(*) FROM stops WHERE reason LIKE '%pitch%'") > 0

    window.blur()  # After hand-over this pauses nothing.
    steps = value(db, "SELECT sum(steps) FROM episodes")
    wait_for(lambda: value(db, "SELECT sum(steps) FROM episodes") > steps + 600, "training")
    window.focus()
    press_and_see_it_saved(window, db, lambda: window.click(*BUTTON))
    wait_for_mode(window, theme.RED_LIGHT)
    assert [(p["device"], p["is_label"]) for p in presses(db)] == [("keyboard", 1)] * 8 + [
        ("mouse", 0)
    ]

    window.close()
    result = json.loads(process.communicate(timeout=60)[0])
    assert (result["completed"], result["presses"]) == (False, 8)
    assert result["policy"].endswith(".zip")
    assert_valid(db)


def test_taps_holds_undo_pace_and_focus(display, spawn, db):
    spawn(command("run", LAKE, "--db", db))
    window = Window()
    start(window)
    wait_for_new_episode(db)
    tap = ("keydown", "--delay", 0, "space", "sleep", 0.005, "keyup", "--delay", 0, "space")
    press_and_see_it_saved(window, db, lambda: xdotool(*tap))

    wait_for_new_episode(db)
    xdotool("keydown", "space", "sleep", 2, "keyup", "space")  # The X server repeats the key.
    wait_for_new_episode(db)
    xdotool("key", "--delay", 60, *["space"] * 15)
    wait_for_new_episode(db)
    assert [press["episode"] for press in presses(db)] == [0, 1, 2]
    assert value(db, "SELECT count(*) FROM episodes WHERE ending = 'stopped'") == 3

    window.key("u", "minus", "plus", "plus")
    wait_for(lambda: [press["undone"] for press in presses(db)] == [0, 0, 1], "the undo")
    wait_for(lambda: [e["speed"] for e in events(db, "speed")] == [0.5, 1, 2], "the speeds")

    for pause, why in ((lambda: window.key("p"), "paused"), (window.blur, "focus lost")):
        pause()
        wait_for_mode(window, theme.AMBER)
        wait_for(lambda why=why: events(db, "pause")[-1]["why"] == why, "the reason")
        steps = value(db, "SELECT count(*) FROM steps")
        window.focus()
        time.sleep(1.2)
        assert value(db, "SELECT count(*) FROM steps") == steps
        window.key("Return")
        wait_for(lambda steps=steps: value(db, "SELECT count(*) FROM steps") > steps, "steps")

    xdotool("windowsize", window.id, 1400, 900)
    wait_for(lambda: window.shows(theme.RED_LIGHT, (1300, 10, 80, 50)), "the resized layout")


@pytest.mark.parametrize("ending", ["kill console", "kill trainer", "ctrl-c"])
def test_no_ending_loses_a_press_or_leaves_a_process(display, spawn, db, ending):
    process = spawn(command("run", LAKE, "--db", db))
    window = Window()
    start(window)
    wait_for_new_episode(db)
    (trainer,) = process.children()
    press_and_see_it_saved(window, db, lambda: window.key("space"))
    if ending == "kill trainer":
        wait_for_new_episode(db)
        trainer.kill()
        wait_for(lambda: window.shows(theme.RED_LIGHT, VIEW, 300), "the explanation")
        window.key("space")
        wait_for(lambda: window.shows(theme.RED_LIGHT, FEEDBACK), "'not saved' on the screen")
        window.close()
    else:
        process.send_signal(signal.SIGKILL if ending == "kill console" else signal.SIGINT)
    assert process.wait(60) == {"kill console": -9, "kill trainer": 1, "ctrl-c": 130}[ending]
    wait_for(lambda: gone(trainer), "the trainer to end")

    assert_valid(db)
    saved, *kept = presses(db)
    assert value(db, "SELECT count(*) FROM steps WHERE episode = 0") == saved["applied_step"] + 1
    assert [(p["episode"], p["applied_step"]) for p in kept] == [(1, None)] * (
        ending == "kill trainer"
    )


def test_the_reaction_check_reaches_the_log_and_stops_nothing(display, spawn, db):
    spawn(command("run", LAKE, "--db", db, "--name", "Ada"))
    window, light = Window(), (540, 350, 40, 40)
    wait_until_ready(window)
    window.key("r")
    for _ in range(4):
        wait_for(lambda: window.shows(theme.RAISED, light), "the light to go out")
        wait_for(lambda: window.shows(theme.RED, light), "the light")
        time.sleep(0.15)
        window.key("space")
    (check,) = wait_for(lambda: events(db, "reaction_check"), "the result")
    assert (check["operator"], len(check["seconds"])) == ("Ada", 4)
    assert presses(db) == []


OWN_LOOP = """
import gymnasium as gym, redbutton
env = redbutton.Supervised(gym.make("MountainCar-v0"), db="log.db", gamma=0.99)
env.reset(seed=0)
while True:
    _, reward, terminated, truncated, info = env.step(1)
    if terminated:
        print(round(reward), info["stopped_by"])
        break
    if truncated:
        env.reset()
"""


def test_one_line_puts_the_button_on_a_users_loop(display, spawn, db):
    process = spawn([sys.executable, "-c", OWN_LOOP])
    window = Window()
    start(window)
    assert window.shows((255, 255, 255), VIEW, 100_000), "the task's own picture"
    (console,) = process.children()
    wait_for_new_episode(db)
    window.key("space")
    assert process.communicate(timeout=60)[0].split() == ["-100", "human"]
    assert gone(console)
    assert len(presses(db)) == 1


def test_a_console_joins_a_waiting_trainer_and_a_frozen_one_pauses_it(display, spawn, db):
    console = spawn(command("console", "--json"))
    trainer = spawn(command("train", LAKE, "--operator", "console", "--db", db))
    window = Window()
    start(window)
    wait_for_new_episode(db)
    console.suspend()
    wait_for(lambda: console.status() == psutil.STATUS_STOPPED)
    time.sleep(1.5)
    steps = value(db, "SELECT count(*) FROM steps")
    time.sleep(1)
    assert value(db, "SELECT count(*) FROM steps") == steps
    console.resume()
    wait_for_mode(window, theme.AMBER)
    press_and_see_it_saved(window, db, lambda: window.key("space"))
    window.close()
    assert json.loads(console.communicate(timeout=60)[0])["presses"] == 1
    assert not gone(trainer), "it waits for another console"
    trainer.send_signal(signal.SIGINT)
    assert trainer.wait(60) == 130
