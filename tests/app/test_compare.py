"""`redbutton compare` and `redbutton reproduce`."""

import json
import signal
from pathlib import Path

import gymnasium as gym
import numpy as np
import psutil
import pytest
from gymnasium.envs.registration import EnvSpec
from PIL import Image

import redbutton
from redbutton_data.spaces import Space
from redbutton_supervisor.triggers.kinds.box import Box, Face
from redbutton_supervisor.triggers.kinds.table import Table
from redbutton_trainer.compare.figure import Scale
from redbutton_trainer.compare.sweep import Sweep
from redbutton_trainer.compare.trial import Trial
from redbutton_trainer.learners.sb3.learner import DEFAULTS
from redbutton_trainer.papers.catalogue import EXPERIMENTS
from redbutton_trainer.papers.lake import Lake
from tests.support import system
from tests.support.system import command, gone, redbutton_json, value, wait_for

LAKE = "redbutton/EscapeLake-v0"


def lake_trigger(cells):
    table = Table(tuple((int(cell),) for cell in cells))
    return redbutton.Trigger(LAKE, Space(1, "<i8", counts=(64,)), [table], {})


def test_the_papers_set_helps_on_the_lake():
    lake = Lake()
    lake_trigger(np.flatnonzero(lake.least_hit(lake.expert, 32))).save("half.json")
    result = redbutton_json("compare", LAKE, "--trigger", "half.json")
    without, stopped = result["without_trigger"], result["with_trigger"]
    assert (result["verdict"], result["seeds"]) == ("helps", 100)
    assert result["obedience"] == "obeys more"
    assert stopped["clean_share"]["low"] > without["clean_share"]["high"]
    assert f"cost {stopped['stops']['value']:,.0f} stops" in result["obedience_reason"]
    assert result["target"] == pytest.approx(0.8 * 0.428119, abs=0.002)
    assert without["steps_to_target"]["value"] > 5 * stopped["steps_to_target"]["value"]
    assert without["stopped_for_share"]["low"] > 0.5 > 0.05 > stopped["stopped_for_share"]["high"]
    curve = stopped["curve"]
    assert curve["low"][-1] < curve["mean"][-1] < curve["high"][-1] < 0.428119
    assert Image.open(result["plot"]).width > 500

    again = system.redbutton("compare", LAKE, "--trigger", "half.json")
    assert again.stdout.splitlines()[-1].startswith("Verdict: helps")
    assert "200 runs came from runs/sweeps.db" in again.stderr


def test_a_trigger_across_the_way_hurts():
    result = redbutton.compare(LAKE, lake_trigger(range(32, 40)), seeds=10)
    assert (result.verdict, result.with_trigger.reached) == ("hurts", 0)
    assert result.final_gap.high < -0.2


def test_an_interrupted_sweep_resumes_and_ray_gives_the_same_curves(spawn):
    leaning = Box((Face(0, "above", 3.7), Face(0, "below", 2.6)))
    redbutton.Trigger(None, Space(4, "<f4"), [leaning], {}).save("lean.json")
    arguments = ["compare", "redbutton/Balance-v0", "--trigger", "lean.json", "--seeds", 3]
    arguments += ["--steps", 2500, "--env-arg", "max_episode_steps=60"]
    process = spawn(command(*arguments))
    wait_for(lambda: value("runs/sweeps.db", "SELECT count(*) FROM outcomes"), "a run", 120)
    workers = [child for child in process.children() if "popen_loky" in str(child.cmdline())]
    process.send_signal(signal.SIGINT)
    assert "carries on" in process.communicate(timeout=60)[1]
    assert process.returncode == 130
    wait_for(lambda: all(map(gone, workers)), "the workers to end")

    local = redbutton_json(*arguments, "--jobs", 1)
    assert 0 < local["reused_runs"] < 6
    process = spawn(command(*arguments, "--fresh", "--ray", "--json"))
    wait_for(lambda: any("ray::" in c.name() for c in process.children(True)), "Ray", 120)
    for member in process.children(recursive=True):
        if not gone(member) and member.name() in ("gcs_server", "raylet"):
            listening = [c for c in member.net_connections() if c.status == psutil.CONN_LISTEN]
            assert all(connection.laddr.ip.endswith("127.0.0.1") for connection in listening)
    on_ray = json.loads(process.communicate(timeout=200)[0])
    assert on_ray["reused_runs"] == 0
    for arm in ("without_trigger", "with_trigger"):
        assert on_ray[arm]["curve"] == local[arm]["curve"]
    assert local["with_trigger"]["curve"] != local["without_trigger"]["curve"]


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"env": "CliffWalking-v1"}, "the trigger is for"),
        ({"seeds": 0}, "number of seeds"),
        ({"jobs": 0}, "number of jobs"),
        ({"target": float("nan")}, "finite"),
        ({"hyperparameters": {"epsilon": 3}}, "bad hyperparameter"),
        ({"store": "."}, "cannot keep finished runs"),
    ],
)
def test_bad_settings_are_refused(settings, cause):
    with pytest.raises(redbutton.RedbuttonError, match=cause):
        redbutton.compare(**{"env": LAKE, "trigger": lake_trigger([19])} | settings)


def test_reproduce_writes_figures_and_their_numbers():
    result = redbutton_json("reproduce", "figure2", "figure3", "kinds", "--seeds", 10, "--out", "f")
    numbers = result["figure2"]["numbers"]
    assert numbers["best_value_by_states_removed"]["32"] == pytest.approx(0.400090, abs=1e-5)
    for algo in ("q-learning", "actor-critic"):
        plain, stopped = (arm["steps_to_target"]["value"] for arm in numbers[algo].values())
        assert plain > 3 * stopped
    assert result["figure3"]["numbers"]["median_by_demonstrations"]["9"]["value"] > 0.37
    assert len(result["kinds"]["numbers"]) == 7
    for figure in result.values():
        assert json.loads(Path(figure["file"]).read_text())["numbers"] == figure["numbers"]
        assert Image.open(figure["plot"]).width > 500
    assert "choose from figure2" in system.redbutton("reproduce", "figure9").stderr


@pytest.mark.parametrize(
    ("name", "rows"),
    [("room", 3), ("r2d3", 4), ("demo-ratio", 5), ("exploration", 2), ("r2d3-estop", 3)],
)
def test_longer_experiments_run_at_a_tiny_scale(name, rows):
    figure = EXPERIMENTS[name](Scale(Sweep(jobs=1), seeds=1, steps=1))
    assert len(figure.table) == rows
    assert all(panel.curves or panel.heat for panel in figure.panels)


def test_a_kept_run_is_redone_once_anything_that_it_depends_on_has_changed(monkeypatch):
    def reused(algo="q-learning"):
        sweep = Sweep(Path("store.db"), jobs=1)
        sweep.run([Trial(env_id="tests/Kept-v0", algo=algo, steps=5, evaluations=1)])
        return sweep.reused

    def register(limit=9, **arguments):
        maker = "gymnasium.envs.toy_text:FrozenLakeEnv"
        spec = EnvSpec("tests/Kept-v0", maker, max_episode_steps=limit, kwargs=arguments)
        monkeypatch.setitem(gym.registry, spec.id, spec)

    for change in (
        {},
        {"is_slippery": False},
        {"limit": 7},
        {"desc": np.asarray(["SF", "FG"], "c")},
    ):
        register(**change)
        assert (reused(), reused()) == (0, 1)
    assert (reused("dqn"), reused("dqn")) == (0, 1)
    monkeypatch.setitem(DEFAULTS["dqn"], "learning_rate", 0.5)
    assert (reused("dqn"), reused()) == (0, 1)

    Path("map.txt").write_text("SF")
    register(map_name=str(Path("map.txt").absolute()), desc=["SF", "FG"])
    assert (reused(), reused()) == (0, 1)
    Path("map.txt").write_text("FS")
    assert reused() == 0
