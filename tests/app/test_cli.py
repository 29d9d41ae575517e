import json
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.system import assert_valid, redbutton, redbutton_json, value


def test_with_no_display_the_simulated_operator_runs_the_whole_loop():
    done = redbutton("--steps", 40_000)
    assert done.returncode == 0
    assert "no display" in done.stderr
    for expected in ("by the simulated operator: 50", "Automatic stops", "Return without stops"):
        assert expected in done.stdout
    assert_valid("runs/redbutton.db")


def test_train_is_repeatable_and_its_trigger_serves_another_run(db):
    arguments = ("train", "--operator", "simulated", "--presses", 20, "--steps", 5000, "--db", db)
    first, second = redbutton_json(*arguments), redbutton_json(*arguments)
    same = ("steps", "episodes", "stops", "eval_return", "trigger_words")
    assert [first[name] for name in same] == [second[name] for name in same]
    assert first["stops"] > first["presses"] == 20
    assert value(db, "SELECT sum(steps) FROM episode_summaries") == 2 * first["steps"]

    third = redbutton_json("train", "--trigger", first["trigger"], "--steps", 999, "--out", "q.npz")
    assert third["stops"] == third["automatic_stops"] > 0
    assert Path("q.npz").is_file()
    refused = redbutton("train", "CliffWalking-v1", "--trigger", first["trigger"])
    assert (refused.returncode, "not CliffWalking-v1" in refused.stderr) == (2, True)


def test_arguments_and_hyperparameters_are_passed_on_and_logged(db):
    options = ("--env-arg", "is_slippery=False", "--set", "epsilon=0.3", "--db", db)
    lake = ("FrozenLake-v1", "--steps", 30_000, "--eval-episodes", 100)
    assert redbutton_json("train", *lake, *options)["eval_return"] == 1
    settings = json.loads(value(db, "SELECT settings FROM sessions"))
    assert settings["env_args"]["is_slippery"] is False
    assert settings["hyperparameters"]["epsilon"] == 0.3


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("train Nope-v0", "Nope"),
        ("train --algo magic", "choose from"),
        ("train Pendulum-v1 --algo q-learning", "discrete"),
        ("train CartPole-v1 --algo ddpg", "continuous"),
        ("train CartPole-v1 --set colour=3", "colour"),
        ("train --set epsilon=7", "epsilon"),
        ("train --set epsilon", "NAME=VALUE"),
        ("train --env-arg size=3", "size"),
        ("train --steps 0", "at least 1"),
        ("train --steps many", "--steps"),
        ("train --operator robot", "--operator"),
        ("train --trigger missing.json", "missing.json"),
        ("train --out .", "folder"),
        ("train --db a.db --out a.db", "overwrite"),
        ("run Acrobot-v1", "no rule"),
        ("console", "no display"),
        ("console nonsense", "address"),
        ("console redbutton://host:5555/AwAA", "incomplete"),
        ("train --listen 5555", "HOST:PORT"),
        ("train --resume", "no log"),
        ("dance", "dance"),
    ],
)
def test_bad_input_exits_2_with_one_line_and_leaves_nothing(arguments, cause):
    done = redbutton(*arguments.split())
    assert (done.returncode, done.stdout) == (2, "")
    (line,) = done.stderr.splitlines()
    assert cause in line
    assert not list(Path().rglob("*.db"))


def test_help_and_the_console_never_load_torch():
    code = "import sys, redbutton.cli, redbutton.cli.run; print('torch' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"
    assert "train" in redbutton("--help").stdout


def test_a_task_in_the_working_folder_is_found_and_its_values_are_named():
    Path("mytask.py").write_text(
        "import gymnasium as gym\n"
        "def make():\n"
        "    env, Box = gym.make('CartPole-v1'), gym.spaces.Box\n"
        "    space = gym.spaces.Dict(pole=Box(-9, 9, (2,)), cart=Box(-9, 9, (1,)))\n"
        "    split = lambda state: {'cart': state[:1], 'pole': state[2:]}\n"
        "    return gym.wrappers.TransformObservation(env, split, space)\n"
        "gym.register('Mine-v0', make)\n"
    )
    arguments = ["train", "mytask:Mine-v0", "--steps", "20", "--eval-episodes", "0"]
    subprocess.run([sys.executable, "-P", "-m", "redbutton", *arguments], check=True)
    space = json.loads(value("runs/redbutton.db", "SELECT observation_space FROM sessions"))
    assert space["names"] == ["cart", "pole[0]", "pole[1]"]
