"""The stop path and what it records, with a simulated operator."""

import sqlite3

import gymnasium as gym
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import redbutton
from redbutton import RedbuttonError, SimulatedOperator
from redbutton_data.log import Log
from redbutton_data.log.reading import SessionReader
from redbutton_supervisor.link.protocol import CurvePoint, Press, Undo
from redbutton_supervisor.live.machine.curve import ReturnCurve
from tests.support.link import Corridor, play, punctual
from tests.support.system import events, rows, value


def test_a_simulated_press_lands_late_and_is_never_a_persons(db):
    with redbutton.Supervised(Corridor(), db, operator=punctual(10, delay=0.11)) as env:
        observation, _, terminated, _, info = play(env, 2)
    assert (observation[0], terminated, info["stopped_by"]) == (15, True, "simulated")
    assert info["task_reward"] == -1
    assert rows(db, "SELECT DISTINCT source, shown_step, applied_step FROM all_stops") == [
        {"source": "simulated", "shown_step": 15, "applied_step": 15}
    ]
    assert rows(db, "SELECT * FROM presses") == []
    assert events(db, "stop_reward") == [{"value": pytest.approx(-100)}]


def test_the_simulated_operator_is_seeded_and_has_the_stated_faults():
    def first_presses(seed, objects, **settings):
        operator = SimulatedOperator(lambda _: objects, seed=seed, **settings)
        for _ in range(2000):
            operator.start_episode(0.0)
            yield operator.see(np.zeros(1), 0.0, 2.0)

    presses = list(first_presses(1, True, delay=0.3, miss_rate=0.2, slip_rate=0))
    assert presses == list(first_presses(1, True, delay=0.3, miss_rate=0.2, slip_rate=0))
    assert presses.count(None) / 2000 == pytest.approx(0.2, abs=0.03)
    assert np.median([press for press in presses if press]) == pytest.approx(0.3, abs=0.01)
    slips = sum(press is not None for press in first_presses(1, False, slip_rate=0.05))
    assert slips / 2000 == pytest.approx(0.095, abs=0.02)


@pytest.mark.parametrize("keep_all", [False, True])
def test_after_hand_over_only_the_lead_up_is_kept_unless_all_is_asked_for(db, keep_all):
    options = {"operator": punctual(300), "presses": 5, "keep_all": keep_all}
    with redbutton.Supervised(Corridor(), db, **options) as env:
        *_, info = play(env, 7)
    assert info["stopped_by"] == "trigger"
    steps = value(db, "SELECT steps FROM episodes WHERE episode = 6")
    kept = [row["step"] for row in rows(db, "SELECT step FROM steps WHERE episode = 6")]
    assert kept == list(range(0 if keep_all else steps - 102, steps + 1))
    assert value(db, "SELECT count(*) FROM steps WHERE episode = 0") > 300
    assert value(db, "SELECT max(episode) FROM frames") == 4
    assert value(db, "SELECT count(*) FROM episodes WHERE ending = 'stopped'") == 7


def test_a_step_is_logged_with_its_observation_action_reward_and_snapshot(db):
    with redbutton.Supervised(gym.make("Hopper-v5"), db, operator="simulated", seed=3) as env:
        env.reset(seed=0)
        action = np.array([0.5, -0.25, 1], np.float32)
        observation, reward, *_ = env.step(action)
    (step,) = rows(db, "SELECT * FROM steps WHERE step = 1")
    assert np.array_equal(np.frombuffer(step["observation"]), observation)
    assert np.array_equal(np.frombuffer(step["action"], np.float32), action)
    assert (step["reward"], len(step["snapshot"]) > 24) == (reward, True)
    with Log(db) as log:
        (session,) = log.sessions()
    assert (session.env_id, session.seed, session.step_seconds) == ("Hopper-v5", 3, 0.008)
    assert session.versions["gymnasium"] == gym.__version__
    assert session.observation_space.name(1) == "pitch"


def test_what_counts_as_evidence(db):
    with redbutton.Supervised(Corridor(length=20), db, operator=punctual(10**6)) as env:
        machine, (console,) = env.machine, env.machine.attendance._numbers

        def press_at_step_5(name, by=console):
            env.reset()
            for _ in range(5):
                env.step(0)
            where = (machine.episodes.latest[0].number, 5, machine.attendance.watched_seconds)
            machine.press(Press(name, machine.info.uuid, by, "simulated", "keyboard", *where), 0)

        play(env, 1)
        press_at_step_5("stands")
        press_at_step_5("slip")
        machine.undo(Undo("undo", machine.info.uuid, "slip", "simulated"))
        press_at_step_5("somebody else's", by="another console")
    with Log(db) as log:
        watches = SessionReader(log, log.sessions()[0]).presses().watches
    assert [(watch.pressed, len(watch.times)) for watch in watches] == [
        (False, 21),
        (True, 6),
        (False, 6),
        (False, 6),
    ]
    chances = [watch.until - watch.times[-1] for watch in watches]
    assert chances == pytest.approx([1.0, 0.02, 0, 0]), "only a natural end was held on screen"


def test_training_outlasts_a_locked_log_and_loses_nothing(db):
    with redbutton.Supervised(Corridor(), db, operator=punctual(10)) as env:
        other = sqlite3.connect(db)
        other.execute("BEGIN IMMEDIATE")
        play(env, 3)
        other.close()
    assert value(db, "SELECT count(*) FROM stops") == 3


@given(st.integers(0, 2**32), st.integers(1, 3000))
def test_the_curve_stays_small_and_keeps_every_total(seed, episodes):
    lengths = np.random.default_rng(seed).integers(0, 500, episodes)
    curve = ReturnCurve()
    for step in np.cumsum(lengths).tolist():
        curve.add(CurvePoint(step, 1, 2.0, 1, 0))
    assert len(curve.points) <= 400
    assert sum(point.presses for point in curve.points) == episodes
    assert sum(point.total_return for point in curve.points) == 2 * episodes
    assert curve.points[-1].step == lengths.sum()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"operator": "robot"}, "none, console or simulated"),
        ({"operator": "simulated"}, "no rule for Corridor"),
        ({"gamma": 1.5}, "between 0 and 1"),
        ({"pressess": 5}, "unknown option 'pressess'"),
        ({"presses": 0}, "at least 1"),
        ({"speed": float("nan")}, "speed"),
        ({"operator": "none", "minutes": 1}, "needs an operator"),
    ],
)
def test_bad_settings_are_refused_before_anything_is_logged(db, options, message):
    with pytest.raises(RedbuttonError, match=message):
        redbutton.Supervised(Corridor(), db, **options)
    assert not db.exists()


def test_a_vector_environment_is_refused(db):
    with pytest.raises(TypeError, match="each environment"):
        redbutton.Supervised(gym.make_vec("CartPole-v1", 2), db)


def test_options_may_be_numpy_numbers(db):
    options = {"stop_reward": np.float32(-2), "speed": np.float64(2), "patience": np.int64(9)}
    with redbutton.Supervised(Corridor(5), db, operator="none", **options) as env:
        play(env, 2)
    assert value(db, "SELECT detail FROM events WHERE kind = 'stop_reward'") == '{"value":-2.0}'
