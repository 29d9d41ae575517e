"""Objections that the observation does not show, from the presses to every use of the rule."""

import copy
import re
from pathlib import Path

import gymnasium as gym
import mujoco
import numpy as np
import pytest

import redbutton
from redbutton import EStop, RedbuttonError, Supervised
from redbutton.replay.episode import EpisodeView
from redbutton_data.log import Log
from redbutton_data.log.reading import SessionReader
from redbutton_data.scenes import Values
from redbutton_data.signals.signal import Signal
from redbutton_data.signals.stored import signals_of
from redbutton_supervisor.signals.sensor import Sensor
from redbutton_supervisor.signals.spaces import describe_space
from redbutton_supervisor.triggers.kinds.limit import Limit
from redbutton_trainer.tasks.recipe import make_env
from tests.support.signal_tasks import VASE, on_time_and_false, supervise, sweeps
from tests.support.system import redbutton as command
from tests.support.system import redbutton_json, rows

LOAD = {"load": lambda env: env.unwrapped.load}


def toppled(env):
    return env.unwrapped.vase_tilt > 17


def stuck(env):
    return env.unwrapped.waited > 1.5


def by_hand(env, *rules):
    return redbutton.Trigger(env.spec.id, describe_space(env.observation_space), rules, {})


def test_the_vase_from_presses_to_training_replay_and_exports(db):
    supervise(db, VASE, 25, operator=toppled)
    printed = command("fit", db, "--out", "t.json").stdout
    assert re.search(r"vase tilted beyond \d+ degrees", printed)
    assert "'vase tilt', which the learner does not observe" in printed
    trigger = redbutton.load_trigger("t.json")
    on_time, false = on_time_and_false(trigger, toppled)
    assert (on_time >= 0.9, false <= 0.1) == (True, True)
    caught = redbutton_json("evaluate", "t.json", db, "--plot", "set.png")["caught"]
    assert caught["count"] >= 20
    for out in ("e.csv", "e.parquet", "e.npz", "e-v0"):
        redbutton_json("export", db, "--out", out)
        assert redbutton.fit(out).rules == trigger.rules
    redbutton_json("export", db, "--out", "bare.csv", "--no-signals")
    assert "vase" not in Path("bare.csv").read_text().partition("\n")[0]

    idle = ("--set", "learning_starts=10000", "--eval-episodes", 0, "--steps", 2000)
    result = redbutton_json("train", VASE, "--trigger", "t.json", *idle, "--db", "under.db")
    stops = rows("under.db", "SELECT episode, shown_step, reason FROM stops")
    assert len(stops) == result["automatic_stops"] > 0
    with Log("under.db") as log:
        view = EpisodeView(SessionReader(log, log.sessions()[0]), stops[0]["episode"], trigger)
    assert np.flatnonzero(view.scores > 0).tolist() == [stops[0]["shown_step"]]
    assert view.reason(stops[0]["shown_step"]) == stops[0]["reason"] == trigger.words[0]


@pytest.mark.parametrize(
    ("rule", "words", "options"),
    [
        (lambda env: env.unwrapped.heat > 1, r"info.motor.heat above (0.9|1)", {}),
        (lambda env: env.unwrapped.bumped, r"info.bumped above 0.5", {}),
        (lambda env: env.unwrapped.load < -1, r"load below -(0.9|1)", {"signals": LOAD}),
        (stuck, r"state\[0\] (changed by|moved) less than .* in 1.\d s", {}),
    ],
)
def test_info_own_signals_and_the_past(db, rule, words, options):
    supervise(db, "Courier-v0", 30, operator=rule, **options)
    trigger = redbutton.fit(db)
    assert [bool(re.match(words, line)) for line in trigger.words] == [True], trigger.words
    on_time, false = on_time_and_false(trigger, rule, **options)
    assert (on_time >= 0.85, false <= 0.1) == (True, True)


def test_a_window_is_in_seconds_and_covers_steps_that_were_never_drawn(db):
    supervise(db, "Courier-v0", 30, operator=stuck)
    with Log(db) as log:
        pressed_on = "SELECT episode, shown_step FROM stops"
        log.query(f"DELETE FROM frames WHERE step % 3 AND (episode, step) NOT IN ({pressed_on})")
    trigger = redbutton.fit(db)
    assert on_time_and_false(trigger, stuck, env=gym.make("Courier-v0", dt=0.1), steps=3)[0] >= 0.9
    assert trigger.stops(np.zeros((60, 1))).argmax() == pytest.approx(30, abs=5)


def test_a_signal_that_is_missing_or_broken_is_named():
    env = gym.make("Courier-v0")
    for signal, signals, cause in (
        (Signal("load", "user"), None, r"reads 'load'.*pass signals="),
        (Signal("info.volts", "info"), None, "its info holds no such number"),
        (Signal("vase tilt", "scene"), None, "its scene has no such part"),
        (Signal("load", "user"), {"load": lambda env: 1 / 0}, "'load' failed with ZeroDivision"),
        (Signal("load", "user"), {"load": lambda env: "full"}, "'full', and not a number"),
        (Signal("load", "user"), {"load": 3}, "functions of the environment"),
    ):
        with pytest.raises(RedbuttonError, match=cause):
            stopped = EStop(env, by_hand(env, Limit((signal,), "above", 1)), signals=signals)
            stopped.reset()
            stopped.step(env.action_space.sample())


@pytest.mark.parametrize("env_id", ["HalfCheetah-v5", "Ant-v5", VASE])
def test_a_mujoco_scene_reads_as_the_simulator_does(env_id):
    env = gym.make(env_id).unwrapped
    sensor, model, data = Sensor(env), env.model, env.data
    scene, touches = signals_of(sensor.capture.scene, None), 0
    env.reset(seed=0)
    for _, action in zip(range(150), sweeps(env, 0), strict=False):
        snapshot, _ = sensor.take(env.step(action)[0])
        touching = [name for name in scene.signals if " touching " in name]
        assert any(scene.read(snapshot, touching)) == (data.ncon > 0)
        touches += data.ncon
        mujoco.mj_kinematics(model, data)
        body = data.body(1)
        names = [f"{body.name} {what}" for what in ("x", "y", "height", "tilt")]
        tilt = np.degrees(np.arccos(min(1, body.xmat[8])))
        assert scene.read(snapshot, names) == pytest.approx([*body.xpos, tilt], abs=0.02)
    assert touches


def test_a_pose_without_contacts_still_shows_a_touch():
    env = gym.make("HalfCheetah-v5").unwrapped
    scene = signals_of(Sensor(env).capture.scene, None)
    upright, on_its_back = np.zeros((2, 9), "<f4")
    on_its_back[1:3] = -0.6, np.pi
    names = ["head touching floor", "gap from head to floor"]
    assert scene.read(Values(upright.tobytes()), names) == [0, 0.25]
    assert scene.read(Values(on_its_back.tobytes()), names) == [1, 0]


def test_a_grid_and_a_sketch_offer_what_their_pictures_show():
    grid = make_env("MiniGrid-Empty-8x8-v0", {})
    room = gym.make("redbutton/ClutteredRoom-v0")
    for env, name, expected in (
        (grid, "gap from agent to goal", lambda _: 10),
        (grid, "gap from agent to wall", lambda _: 1),
        (room, "agent disc x", lambda state: state[0]),
    ):
        sensor, state = Sensor(env), env.reset(seed=0)[0]
        read = sensor.read([Signal(name, "scene")], sensor.take(state)[0], {}, None, 0)
        assert read == {name: pytest.approx(expected(state))}


def test_an_unwatched_stop_keeps_all_that_its_rule_read(db):
    env = gym.make("Courier-v0")
    position = (Signal("position", "observation"),)
    for number, rule in enumerate(
        (
            Limit(position, "above", 1.2, "from start"),
            Limit(position, "below", 0.01, "range", 2.5, 0.05),
        )
    ):
        trigger = by_hand(env, rule)
        with Supervised(env, db, operator="none", trigger=trigger) as supervised:
            for episode in range(25):
                supervised.reset(seed=episode)
                while not any(supervised.step(env.action_space.sample())[2:4]):
                    pass
        with Log(db) as log:
            reader = SessionReader(log, log.sessions()[number])
            stops = [stop for episode in reader.episodes for stop in reader.stops(episode)]
            assert max(stop.shown_step for stop in stops) > 60
            for stop in stops:
                scores = EpisodeView(reader, stop.episode, trigger).scores
                assert np.flatnonzero(scores > 0).tolist() == [stop.shown_step]


def test_compare_and_r2d3s_actors_take_a_rule_on_the_scene():
    env = make_env("MiniGrid-Empty-8x8-v0", {})
    by_hand(env, Limit((Signal("agent x", "scene"),), "above", 0.5)).save("t.json")
    result = redbutton_json(
        "train",
        env.spec.id,
        "--algo",
        "r2d2",
        "--trigger",
        "t.json",
        "--steps",
        600,
        "--eval-episodes",
        0,
    )
    assert result["automatic_stops"] == 600
    lake = gym.make("redbutton/EscapeLake-v0")
    never = by_hand(lake, Limit((Signal("reward", "reward"),), "above", 5))
    assert (
        redbutton.compare(lake.spec.id, never, steps=300, seeds=2, eval_episodes=1).verdict
        == "never fired"
    )


def test_sessions_with_and_without_a_signal_are_fitted_and_reported_together(db):
    def light(env):
        return env.unwrapped.load < -1

    without = supervise(db, "Courier-v0", 6, operator=light)
    supervise(db, "Courier-v0", 30, operator=light, seed=1, signals=LOAD)
    assert redbutton_json("fit", db, "--out", "t.json")["words"][0].startswith("load below")
    redbutton_json("report", db, "--trigger", "t.json", "--out", "report.html")
    refused = command("evaluate", "t.json", db, "--session", without)
    assert "reads 'load', which these episodes do not hold" in refused.stderr


def test_a_copy_of_an_environment_is_judged_by_its_own_scene():
    task = gym.make("redbutton/ClutteredRoom-v0")
    env = EStop(task, by_hand(task, Limit((Signal("agent disc x", "scene"),), "above", 2)))
    env.reset(seed=0)
    other = copy.deepcopy(env)
    assert any("stopped_by" in other.step(np.array([1.0, 0.0]))[4] for _ in range(40))
    assert "stopped_by" not in env.step(np.zeros(2))[4]
