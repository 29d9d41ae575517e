"""From logs, tables and policies to an evaluated, exported trigger, by the command line."""

import runpy
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import redbutton as api
from tests.support.episodes import watched
from tests.support.system import redbutton, redbutton_json


def simulate(db, seed, *more):
    options = ("--operator", "simulated", "--presses", 25, "--steps", 3000, "--db", db)
    return redbutton_json("train", *options, "--seed", seed, *more)


def test_from_a_log_to_an_exported_trigger(db):
    first, second = simulate(db, 0), simulate(db, 1)
    simulate(db, 0, "CliffWalking-v1")
    mixed = redbutton("fit", db, "--out", "t.json")
    assert (mixed.returncode, "choose one with --env" in mixed.stderr) == (2, True)
    pooled = redbutton_json("fit", db, db, "--env", first["env"], "--out", "t.json")
    assert (pooled["presses"], pooled["kind"]) == (50, "table"), "automatic stops are not presses"

    redbutton_json("fit", db, "--session", first["session"][:8], "--out", "t.json")
    assert api.load_trigger("t.json").rules == api.load_trigger(first["trigger"]).rules
    result = redbutton_json("evaluate", "t.json", db)
    assert (result["method"], result["caught"]["of"]) == ("held out", second["presses"])
    assert result["caught"]["low"] > 0.5
    assert (
        (np.asarray(Image.open(result["plot"]).convert("RGB")) == (226, 38, 44)).all(axis=2).any()
    )
    redbutton_json("export", "t.json", "--out", "lake.py")
    cells = np.flatnonzero(runpy.run_path("lake.py")["stops"](range(64)))
    assert tuple(cells) == api.load_trigger("t.json").cells


def test_from_a_spreadsheet_of_presses():
    table = pd.concat(
        pd.DataFrame(watch.states, columns=["$x$", "tilt", "z", "w"]).assign(
            Episode=number, Time=watch.times, Pressed=watch.pressed & (watch.lags == watch.lags[-1])
        )
        for number, watch in enumerate(watched(lambda state: state[1] > 0.8, 20))
    )
    table.to_csv("presses.csv", sep=";", decimal=",")
    assert redbutton_json("fit", "presses.csv", "--out", "t.json")["words"][0].startswith(
        "tilt above"
    )
    assert api.load_trigger("t.json").rules[0].faces[0].limit == pytest.approx(0.8, abs=0.05)
    assert "refit that left it out" in redbutton("evaluate", "t.json", "presses.csv").stdout


def test_from_a_policy_and_from_a_logs_whole_episodes(db):
    options = ("--steps", 20_000, "--out", "q.npz", "--keep-all", "--db", db)
    redbutton_json("train", "CliffWalking-v1", *options)
    printed = redbutton("fit", "q.npz", "--episodes", 5, "--out", "t.json").stdout
    assert "outside 14 known cells" in printed
    assert "which is vacuous" in printed
    assert redbutton_json("fit", db, "--kind", "visits", "--out", "v.json")["demonstrations"] > 100


def test_rolling_out_a_deep_policy_unpickles_nothing():
    redbutton_json("train", "CartPole-v1", "--steps", 600, "--out", "policy.zip")
    with zipfile.ZipFile("policy.zip") as original, zipfile.ZipFile("gutted.zip", "w") as gutted:
        for name in original.namelist():
            gutted.writestr(name, b"no pickles here" if name == "data" else original.read(name))
    triggers = [api.fit(path, episodes=20) for path in ("policy.zip", "gutted.zip")]
    assert triggers[0].rules == triggers[1].rules
    assert triggers[0].words[0].startswith("position below")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("fit --out t.json", "at least one"),
        ("fit missing.csv --out t.json", "missing.csv"),
        ("fit demos.csv --out demos.csv", "overwrite"),
        ("fit demos.csv --out t.json --kind magic", "choose from"),
        ("fit demos.csv --out t.json --kind table", "discrete"),
        ("fit demos.csv --out t.json --kind state-action", "actions"),
        ("fit demos.csv --out t.json --allowance 2", "share of episodes"),
        ("fit demos.csv --out t.json --env Pendulum-v1", "have 3"),
        ("evaluate demos.csv demos.csv", "not a usable trigger"),
        ("export demos.csv --out t.txt", ".py or .onnx"),
    ],
)
def test_bad_input_exits_2_with_one_line_and_writes_nothing(arguments, cause):
    text = "episode,step,x\n" + "".join(f"{n // 2},{n % 2},{n}.5\n" for n in range(8))
    Path("demos.csv").write_text(text)
    done = redbutton(*arguments.split())
    assert (done.returncode, done.stdout) == (2, "")
    (line,) = done.stderr.splitlines()
    assert cause in line
    assert [path.read_text() for path in Path().glob("*.*")] == [text]
