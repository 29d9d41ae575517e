"""The final evaluation is under the button, on the one open task, and in the log."""

import json
import signal
import time
from pathlib import Path

import pytest

from redbutton.console.machine.state import Pause
from redbutton.ui import theme
from redbutton_data.log import Log
from redbutton_data.log.reading import SessionReader
from tests.app.test_stories import RESULTS_TITLE, TRIGGER_PANEL, start, wait_for_mode
from tests.support.desktop import Window
from tests.support.link import BareConsole
from tests.support.robot import ROBOT, moves
from tests.support.system import (
    command,
    events,
    redbutton,
    redbutton_json,
    rows,
    value,
    wait_for,
)

ENDLESS = ("--env-arg", "length=9999")


def evaluated(db):
    return rows(db, "SELECT episode, steps, ending FROM evaluation_summaries ORDER BY episode")


def pause_and_see_nothing_move(window, db):
    pauses = len(events(db, "pause"))
    window.key("p")
    wait_for_mode(window, theme.AMBER)
    wait_for(lambda: len(events(db, "pause")) > pauses, "the trainer to hear")
    wait_for(lambda: value(db, "SELECT sum(steps) FROM episodes") == moves(), "the last move")
    before = moves()
    time.sleep(1.5)
    assert moves() == before
    window.key("Return")
    wait_for(lambda: moves() > before, "the task to move again")


def test_nothing_moves_while_paused_and_space_stops_an_evaluation_episode(display, spawn, db):
    options = ("--steps", 60, "--eval-episodes", 3, "--db", db, "--json")
    process = spawn(command("run", ROBOT, *ENDLESS, *options))
    window = Window()
    start(window)
    wait_for(lambda: moves() > 2, "training")
    pause_and_see_nothing_move(window, db)
    assert moves() < 60

    wait_for(lambda: window.shows(theme.AMBER, TRIGGER_PANEL, 300), "the evaluation's panel")
    shown = "SELECT max(step) > 3 FROM frames WHERE episode = ? AND watched"
    wait_for(lambda: value(db, shown, 1), "the evaluation on screen")
    pause_and_see_nothing_move(window, db)
    window.key("space")
    wait_for(lambda: value(db, shown, 2), "the next episode")
    (press,) = rows(db, "SELECT episode, applied_step, is_label FROM presses")
    assert evaluated(db)[0] == {"episode": 1, "steps": press["applied_step"], "ending": "stopped"}
    assert (press["episode"], press["is_label"]) == (1, 1)

    window.key("h")
    wait_for(lambda: window.shows(theme.GREEN, RESULTS_TITLE, 300), "the results")
    window.close()
    result = json.loads(process.communicate(timeout=60)[0])
    wanted = {"steps": 60, "episodes": 1, "stops": 0, "presses": 1, "completed": True}
    wanted |= {"eval_return": 1000, "eval_episodes": 2, "eval_stopped": 1, "eval_cut_short": None}
    assert {name: result[name] for name in wanted} == wanted
    assert moves() == 60 + press["applied_step"] + 2000
    assert [episode["ending"] for episode in evaluated(db)[1:]] == ["truncated"] * 2
    (summary,) = rows(db, "SELECT steps, episodes, eval_stopped FROM session_summaries")
    assert summary == {"steps": 60, "episodes": 1, "eval_stopped": 1}
    assert redbutton_json("replay", db, "--episode", 1, "--save", "stopped.gif")["seconds"] > 1


@pytest.fixture
def evaluating(spawn, db):
    """A trainer whose evaluation would go on for hours, and a console that is watching it."""
    options = ("--operator", "console", "--steps", 3, "--eval-episodes", 10**6, "--hold", 0)
    trainer = spawn(command("train", ROBOT, *ENDLESS, *options, "--db", db, "--json"))
    console = BareConsole()
    console.watch_until(1, 2)
    console.until(lambda: console.state.evaluation)
    yield trainer, console
    console.close()


def test_a_paused_evaluation_can_be_skipped(evaluating, db):
    trainer, console = evaluating
    console.state.pause = Pause.ASKED
    console.state.skip_evaluation()
    console.until(lambda: console.state.mode == "finished")
    result = json.loads(trainer.communicate(timeout=60)[0])
    assert (trainer.returncode, result["completed"]) == (0, True)
    assert (result["eval_return"], result["eval_cut_short"]) == (None, "skipped")
    assert "The evaluation was skipped." in console.state.status.results
    assert events(db, "evaluation_skipped") == [{"operator": "tester"}]


def test_an_unwatched_evaluation_says_so_and_a_press_takes_it_back(evaluating, db):
    trainer, console = evaluating
    console.state.hand_over(time.monotonic())
    console.until(lambda: console.state.mode == "automatic" and console.state.evaluation[0] > 2)
    assert "evaluated at full speed. Only your button" in console.headline
    assert not console.press().message.is_label
    console.state.pause = Pause.ASKED
    console.until(lambda: console.state.mode == "watching" and events(db, "evaluation_watched"))
    console.state.pause = Pause.ASKED
    console.until(lambda: value(db, "SELECT sum(steps) FROM episodes") == moves())
    console.idle(1)
    before = moves()
    console.idle(1)
    assert moves() == before
    assert events(db, "take_back") == events(db, "fitting") == []

    trainer.send_signal(signal.SIGINT)
    console.until(lambda: console.state.mode == "finished")
    result = json.loads(trainer.communicate(timeout=60)[0])
    assert (trainer.returncode, result["eval_cut_short"]) == (130, "interrupted")
    assert (result["eval_return"], result["eval_episodes"] >= 1) == (1000, True)


@pytest.mark.parametrize(("episodes", "score"), [(12, 20), (0, None)])
def test_a_task_that_opens_only_once_runs_to_a_result(db, episodes, score):
    result = redbutton_json("train", ROBOT, "--steps", 50, "--eval-episodes", episodes, "--db", db)
    assert (result["eval_return"], moves()) == (score, 50 + 20 * episodes)
    assert Path(result["policy"]).is_file()
    assert not Path("port").exists()
    assert len(evaluated(db)) == episodes
    with Log(db) as log:
        reader = SessionReader(log, log.sessions()[0])
        assert sum(bool(reader.stretches(e)) for e in reader.episodes) == min(episodes, 10)
        assert reader.demonstrations().demonstrations == []

    more = redbutton_json("train", ROBOT, "--resume", "--steps", 70, "--db", db)
    assert (more["steps"], more["episodes"]) == (70, 4)


def test_a_fault_in_the_evaluation_says_where_the_policy_is(db):
    done = redbutton("train", ROBOT, "--steps", 50, "--env-arg", "breaks_at=55", "--out", "q.npz")
    assert done.returncode == 2
    assert done.stderr.endswith("training had finished, and its policy is q.npz\n")
    assert Path("q.npz").is_file()


def test_neither_a_trigger_nor_a_simulated_operator_stops_the_evaluation(db):
    options = ("--operator", "simulated", "--steps", 300, "--eval-episodes", 2, "--db", db)
    given = Path(__file__).parents[1] / "data/fixtures/trigger-v1.json"
    result = redbutton_json("train", *options, "--trigger", given)
    assert (result["eval_episodes"], result["eval_stopped"]) == (2, 0)
    assert value(db, "SELECT max(episode) FROM stops") < result["episodes"]


def test_a_learner_with_many_actors_says_how_to_run_it_on_one_robot():
    options = ("train", ROBOT, "--algo", "r2d2", "--steps", 40, "--eval-episodes", 1)
    assert "opens only once, --set actors=1" in redbutton(*options).stderr
    assert redbutton_json(*options, "--set", "actors=1")["eval_return"] == 20
