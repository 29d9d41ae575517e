"""Episodes out of the log, and back into a fit."""

import csv

import gymnasium as gym
import minari
import numpy as np
import pandas as pd
import pytest

import redbutton as api
from redbutton_data.log import Log
from redbutton_data.log.events import ReactionCheck
from redbutton_data.log.labels import Relabeller
from redbutton_data.log.reading import SessionReader
from redbutton_trainer.tasks.recipe import make_env
from tests.support.system import redbutton, redbutton_json, rows, value

FORMULA = '=HYPERLINK("x"), <b>\'; DROP TABLE stops; --'
OUTPUTS = ("e.csv", "e.parquet", "e.npz", "e-v0")


def record(db, env_id, rule, episodes):
    operator = api.SimulatedOperator(rule, seed=0)
    env = gym.wrappers.TimeLimit(make_env(env_id, {}), 40)
    with api.Supervised(env, db, operator=operator, presses=12, keep_all=True) as env:
        env.action_space.seed(0)
        env.session.log(ReactionCheck("simulated", (0.2, 0.3, 0.35)))
        for episode in range(episodes):
            env.reset(seed=episode)
            while not any(env.step(env.action_space.sample())[2:4]):
                pass
    with Log(db) as log:
        labels = Relabeller(SessionReader(log, log.sessions()[0]), FORMULA)
        labels.add(episodes - 1, 1)
        labels.watched(0, [(0, 5.0), (2, 5.3)], None)


@pytest.mark.parametrize(
    ("env_id", "rule"),
    [
        ("redbutton/EscapeLake-v0", lambda state: state[0] in (3, 18, 19)),
        ("Pendulum-v1", lambda state: abs(state[2]) > 5),
        ("HalfCheetah-v5", lambda state: abs(state[1]) > 0.3),
    ],
)
def test_every_export_fits_the_same_trigger_as_its_log(db, env_id, rule):
    record(db, env_id, rule, 45)
    from_presses, from_whole_episodes = api.fit(db), api.fit(demos=[db])
    assert "presses" in from_presses.origin
    for out in OUTPUTS:
        redbutton_json("export", db, "--out", out)
        for expected, actual in (
            (from_presses, api.fit(out)),
            (from_whole_episodes, api.fit(demos=[out])),
        ):
            assert (actual.env_id, actual.space, actual.rules) == (
                env_id,
                expected.space,
                expected.rules,
            )
            assert actual.origin | {"sources": 0} == expected.origin | {"sources": 0}


def test_real_minari_loads_it_and_the_flags_are_right(db, tmp_path, monkeypatch):
    record(db, "Pendulum-v1", lambda state: abs(state[2]) > 5, 40)
    for out in OUTPUTS:
        redbutton_json("export", db, "--out", out)
    endings = [row["ending"] for row in rows(db, "SELECT ending FROM episodes WHERE steps")]
    presses = value(db, "SELECT count(*) FROM stops WHERE is_label")

    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path))
    dataset = minari.load_dataset("e-v0")
    episodes = list(dataset.iterate_episodes())
    assert dataset.observation_space == gym.make("Pendulum-v1").observation_space
    assert [e.infos["stopped"][-1] for e in episodes] == [ending == "stopped" for ending in endings]
    assert all(len(e.observations) == len(e.actions) + 1 for e in episodes)
    assert all(e.terminations[-1] != e.truncations[-1] for e in episodes)
    assert sum(e.infos["pressed"].sum() for e in episodes) == presses

    total_return = value(db, "SELECT sum(task_return) FROM episodes")
    with np.load("e.npz") as arrays:
        assert arrays["stopped"].sum() == endings.count("stopped")
        assert arrays["rewards"].sum() == pytest.approx(total_return)
    table = pd.read_parquet("e.parquet").query("watch == 0")
    assert (table.stopped.sum(), table.reward.sum()) == (
        endings.count("stopped"),
        pytest.approx(total_return),
    )
    with (tmp_path / "e.csv").open(newline="") as file:
        assert {row["operator"] for row in csv.DictReader(file)} == {"simulated", "", f"'{FORMULA}"}


def test_an_export_that_cannot_be_made_leaves_nothing(db, tmp_path):
    redbutton_json("train", "--steps", 50, "--db", db)
    before = set(tmp_path.iterdir())
    for out, cause in (
        ("e.csv", "no steps are stored"),
        ("e-v0", "no steps"),
        ("e.xlsx", "Minari"),
    ):
        done = redbutton("export", db, "--out", out)
        assert (done.returncode, cause in done.stderr) == (2, True)
    assert set(tmp_path.iterdir()) == before
