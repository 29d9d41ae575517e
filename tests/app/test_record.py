"""Recording demonstrations, and learning, fitting and exporting from them."""

import json
import sys
import time
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest

import redbutton
from redbutton.api.sources import demonstrations_for
from redbutton.record.take import Take
from redbutton.ui import theme
from redbutton_data.spaces import Space
from redbutton_supervisor.triggers.kinds.box import Box, Face
from redbutton_trainer.learners.r2d3.sequences import from_demonstrations
from redbutton_trainer.learners.r2d3.settings import Settings
from redbutton_trainer.papers.exploration import TASKS
from redbutton_trainer.runs.options import TrainOptions
from redbutton_trainer.tasks.demonstrations import DemonstrationLog
from redbutton_trainer.tasks.experts import expert_plays
from redbutton_trainer.tasks.recipe import make_env
from tests.support import system
from tests.support.desktop import Window
from tests.support.link import BareConsole
from tests.support.system import command, redbutton_json, rows, value, wait_for

ROOM, DOOR_KEY = "MiniGrid-Empty-5x5-v0", "MiniGrid-DoorKey-5x5-v0"


@pytest.mark.parametrize("task", TASKS)
def test_the_planner_solves_each_task_and_sloppily_takes_longer(task):
    env = make_env(*TASKS[task][:2])
    neat, sloppy = (list(expert_plays(env, 15, 0, share)) for share in (0, 0.3))
    assert all(play.task_return > 0 for play in neat + sloppy)
    assert len({play.states[0].tobytes() for play in neat}) > 5
    lengths = [np.mean([len(play.actions) for play in plays]) for plays in (neat, sloppy)]
    assert lengths[0] < 25
    assert lengths[1] > 1.3 * lengths[0]


def demonstrations(source, env_id=DOOR_KEY):
    return demonstrations_for(TrainOptions(env_id=env_id, demos=(str(source),)))


def test_one_set_of_demonstrations_serves_r2d3_a_trigger_a_film_and_every_export(db):
    recorded = redbutton_json("record", DOOR_KEY, "--expert", "--episodes", 30, "--db", db)
    assert (recorded["episodes"], value(db, "SELECT sum(steps) FROM episodes")) == (
        30,
        recorded["steps"],
    )
    redbutton_json("fit", db, "--out", "view.json")
    trigger = redbutton.load_trigger("view.json")
    assert not any(trigger.stops(demo.states).any() for demo in demonstrations(db))
    redbutton_json("replay", db, "--episode", 0, "--to-episode", 0, "--save", "first.gif")
    assert Path("first.gif").stat().st_size > 1000

    def sequences(source):
        return from_demonstrations(demonstrations(source), trigger.space, range(7), Settings())

    assert sequences(db)["terminated"].sum() == 30
    for name in ("d.csv", "d.parquet", "d.npz", "d-v0"):
        redbutton_json("export", db, "--out", name)
        assert (sequences(name) == sequences(db)).all(), name
    arrays = dict(np.load("d.npz"))
    np.savez(
        "d4rl.npz", **{n: arrays[n] for n in ("observations", "actions", "rewards", "terminals")}
    )
    for field in ("actions", "rewards", "length", "terminated"):
        assert (sequences("d4rl.npz")[field] == sequences(db)[field]).all(), "the last step counts"

    options = ("--demos", db, "--db", db, "--steps", 24_000, "--eval-episodes", 100)
    result = redbutton_json("train", DOOR_KEY, *options)
    assert (result["algo"], result["steps"]) == ("r2d3", 24_000)
    assert result["eval_success"] > 0.8
    assert value(db, "SELECT count(DISTINCT actor) FROM episodes") == 16
    assert len(demonstrations(db)) == 30, "the learner's own episodes are not demonstrations"
    rolled_out = demonstrations(result["policy"])
    assert np.mean([demo.terminated for demo in rolled_out]) > 0.8


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["train", ROOM, "--algo", "r2d3"], "needs --demos"),
        (["train", ROOM, "--algo", "r2d2", "--demo-ratio", "1/8"], "r2d2 is r2d3 with demo_ratio"),
        (["train", ROOM, "--demo-ratio", "1/8"], "--demo-ratio is for r2d3"),
        (["train", ROOM, "--demo-ratio", "1/0"], "must be a finite number"),
        (["record", "CartPole-v1", "--expert"], "no built-in expert"),
        (["record", ROOM], "no display"),
    ],
)
def test_bad_input(arguments, cause):
    done = system.redbutton(*arguments)
    assert (done.returncode, done.stderr.count("\n")) == (2, 1)
    assert cause in done.stderr


def test_a_person_supervises_one_actor_and_a_trigger_stops_them_all(db, spawn):
    facing_up = Box((Face(0, "above", 2.5),))
    redbutton.Trigger(None, Space(148, "<i8"), [facing_up], {}).save("up.json")
    arguments = ["--algo", "r2d2", "--operator", "console", "--trigger", "up.json", "--db", db]
    process = spawn(command("train", ROOM, *arguments, "--hold", 0.1, "--speed", 2, "--json"))
    console = BareConsole()
    assert len(console.state.frame.snapshot.tiles) == 2 * 5 * 5, "the whole map"
    console.watch_until(0, 1)
    console.until(lambda: console.state.status.steps > 300)
    console.until(lambda: console.state.frame.ending is None and console.state.frame.step > 0)
    press = console.press().message
    process.terminate()
    result = json.loads(process.communicate(timeout=60)[0])
    assert value(db, "SELECT actor FROM episodes WHERE episode = ?", press.episode) == 0
    stopped = rows(
        db, "SELECT actor, reason FROM stops JOIN episodes USING (episode) WHERE source = 'trigger'"
    )
    assert len({stop["actor"] for stop in stopped}) > 1
    assert all("above 2.5" in stop["reason"] for stop in stopped)
    assert (result["presses"], result["automatic_stops"]) == (1, len(stopped))
    redbutton_json("report", db)


def test_a_person_plays_a_grid_at_their_own_pace_and_keeps_or_discards(display, db, spawn):
    process = spawn(command("record", ROOM, "--db", db, "--name", "Ada", "--episodes", 2, "--json"))
    window = Window()
    wait_for(lambda: window.shows(theme.RED_LIGHT), "the recording pill")
    window.key("Up", "Left", "BackSpace", "Up", "Up", "Right")
    time.sleep(0.5)
    window.key("Up", "Up", "Up")
    wait_for(lambda: window.shows(theme.GREEN), "the end of the episode")
    assert rows(db, "SELECT * FROM episodes") == []
    window.key("Return", "Right", "Up", "Up", "Left", "Up", "Up", "Return")
    assert json.loads(process.communicate(timeout=60)[0])["episodes"] == 2
    played = demonstrations(db, ROOM)
    assert [demo.actions.ravel().tolist() for demo in played] == [
        [2, 2, 1, 2, 2],
        [1, 2, 2, 0, 2, 2],
    ]
    assert all(demo.terminated and demo.rewards[-1] > 0.9 for demo in played)
    assert '"demonstrator":"Ada"' in value(db, "SELECT settings FROM sessions")


def test_a_stick_gives_continuous_actions(display, db, spawn):
    arguments = ["record", "redbutton/Balance-v0", "--db", db, "--env-arg", "max_episode_steps=8"]
    process = spawn([sys.executable, "-m", "tests.support.virtual_pad", *map(str, arguments)])
    window = Window()

    def work(line):
        print(line, file=process.stdin, flush=True)
        time.sleep(0.3)

    wait_for(lambda: window.shows(theme.AGENT), "the pendulum")
    work("plug")
    work("axis 24576")
    wait_for(lambda: work("tap 7") or value(db, "SELECT count(*) FROM episodes"), "an episode")
    window.close()
    assert process.wait(60) == 0
    actions = demonstrations(db, "redbutton/Balance-v0")[0].actions
    assert actions == pytest.approx(np.full_like(actions, 0.75 * 0.5), abs=0.01)


def test_in_real_time_a_quick_tap_counts_and_losing_the_focus_pauses(db):
    env = gym.make("MountainCar-v0")
    with DemonstrationLog(env, db, "Ada", 0) as log:
        take = Take(env, log, seed=0, speed=1, repeat=2)
        take.advance(5.0, ())
        take.down("key/right", 6.0)
        take.up("key/right")
        for now in (6.0, 6.01, 6.07):
            take.advance(now, ())
        take.pause()
        take.advance(9.0, ())
        take.down("key/return", 9.0)
    (demo,) = demonstrations(db, "MountainCar-v0")
    assert (demo.actions.ravel().tolist(), demo.terminated) == ([2, 2, 1, 1], False)
