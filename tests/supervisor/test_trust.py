"""A fit is not fooled, drops no objection without a word, and spares the expert."""

from dataclasses import replace

import gymnasium as gym
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import redbutton
from redbutton import RedbuttonError, SimulatedOperator
from redbutton_data.episodes import Dataset, Trajectory, Watch
from redbutton_data.signals.signal import reported_signal
from redbutton_data.signals.stored import StoredSignals
from redbutton_data.spaces import Space
from redbutton_supervisor.fitting.fit import fit_trigger
from redbutton_supervisor.fitting.options import FitOptions
from redbutton_supervisor.triggers.trigger import parse_trigger
from tests.benchmarks.press_cases import default_fit, watch_episodes
from tests.benchmarks.press_trust import at_random, harmed_by_a_try_out
from tests.support.episodes import DT, SPACE, wandering, watched


def faces(trigger):
    return {(f.index, f.stop): f.limit for rule in trigger.rules for f in rule.faces}


@pytest.mark.parametrize("seed", range(4))
def test_presses_at_random_give_no_trigger(seed):
    random, watches = np.random.default_rng(seed), []
    for states in wandering(seed, 40):  # In each episode, at any moment.
        steps = np.arange(random.integers(2, len(states)))
        frames = Trajectory(states[steps]), steps, steps * DT
        watches.append(Watch("a", *frames, len(steps) * DT, pressed=True))
    steady = watched(lambda _: False, 30, seed, slip_rate=0.15)
    assert [default_fit(Dataset(SPACE, watches=each)) for each in (watches, steady)] == [None] * 2
    assert not at_random("redbutton/EscapeLake-v0", seed, 0)


@pytest.mark.parametrize("seed", [0, 1, 3])
def test_one_try_out_blocks_no_cell(seed):
    assert harmed_by_a_try_out(seed) == [False, False]


def test_a_careless_operators_limit_is_not_pulled_tight():
    limits = []
    for seed in range(5):
        operator = SimulatedOperator.careless(lambda s: abs(s[1]), limit=0.9, seed=seed)
        watches = watch_episodes(wandering(seed, 400), operator, DT, 40)
        trigger = fit_trigger(Dataset(SPACE, watches=watches), FitOptions("readable"))
        limits.append(faces(trigger)[1, "above"])
    assert limits == pytest.approx([0.9] * 5, abs=0.15)
    assert np.mean(limits) == pytest.approx(0.9, abs=0.05)


def test_the_careless_operators_failings():
    operator, ramp = (
        SimulatedOperator.careless(float, limit=10, seed=0, drift=0),
        np.arange(600) * DT,
    )
    pressed = watch_episodes([ramp] * 600, operator, DT, None)
    after = np.array([watch.lags[0] for watch in pressed if watch.pressed])
    assert after[:2].max() <= 3
    assert after.std() == pytest.approx(2.5, abs=0.4)
    for options, cause in (
        ({"waver": 2}, "waver"),
        ({"limit": 0}, "limit"),
        ({"rule": None}, "needs"),
    ):
        with pytest.raises(RedbuttonError, match=cause):
            SimulatedOperator(**{"rule": float} | options)


def old(state):
    return state[0] > 0.8


def new(state):
    return state[2] < -0.8


@pytest.mark.parametrize("same_session", [True, False])
@pytest.mark.parametrize("later", [new, lambda state: old(state) or new(state)])
def test_an_objection_that_is_taken_up_late_gets_its_rule(later, same_session):
    added = watched(later, 15 if later is new else 30, seed=1)
    added = [replace(watch, session="" if same_session else "next") for watch in added]
    found = faces(fit_trigger(Dataset(SPACE, watches=watched(old, 40) + added)))
    assert found == pytest.approx({(0, "above"): 0.8, (2, "below"): -0.8}, abs=0.08)


def test_each_reason_gets_its_rule_and_plain_presses_count_towards_it():
    watches = watched({"too far": old, "too low": new}, 50)
    watches = [replace(w, reason=None) if n % 3 == 0 else w for n, w in enumerate(watches)]
    trigger = fit_trigger(Dataset(SPACE, watches=watches))
    assert sorted(line[:18] for line in trigger.words) == [
        "too far: x above 0",
        "too low: z below -",
    ]
    follower = trigger.follow([0, 0, 0, 0])
    assert follower.stops([0, 0, -1, 0])
    assert trigger.explain(follower).startswith("too low: z below")
    assert trigger.origin["presses"]["unexplained"] <= 5
    assert trigger.cautions == ()


def test_presses_that_no_rule_explains_are_counted():
    unseen = watched(lambda state: state[3] > 0.8, 12, seed=1)
    blind = [
        replace(w, trajectory=Trajectory(w.states * [1, 1, 1, 0]))
        for w in watched(old, 30) + unseen
    ]
    trigger = fit_trigger(Dataset(SPACE, watches=blind))
    assert 7 <= trigger.origin["presses"]["unexplained"] <= 16
    assert any("no rule fires before" in caution for caution in trigger.cautions)


def test_no_face_stands_at_a_values_own_bound(tmp_path):
    random = np.random.default_rng(0)
    angles = np.linspace(1, 0, 40) * random.uniform(-2, 2, (60, 1))
    angles = np.where(abs(angles) < 5e-4, 5e-4, angles)
    states = np.stack([np.cos(angles), np.sin(angles), random.normal(size=angles.shape)], axis=-1)
    np.savez("expert.npz", obs=states.astype("f4"))
    for options in ({"env": "Pendulum-v1"}, {}, {"env": "Pendulum-v1", "kind": "time"}):
        trigger = redbutton.fit("expert.npz", **options)
        assert not trigger.stops(np.vstack([states[0], [[1, 0, 0]]]))[-1]
        assert trigger.stops([[1, 0, 7.9]])[0]
        assert not any(line.endswith("above 1") for line in trigger.words)


@pytest.mark.parametrize("kind", ["auto", "time", "visits", "state-action"])
@pytest.mark.parametrize("env", ["FrozenLake-v1", None])
def test_an_expert_whose_last_state_was_not_stored_is_not_stopped(kind, env):
    moves, cells = [2, 2, 1, 1, 1, 2], [0, 1, 2, 6, 10, 14]
    np.savez(
        "expert.npz", observations=cells * 20, actions=moves * 20, terminals=([0] * 5 + [1]) * 20
    )
    task = redbutton.EStop(
        gym.make("FrozenLake-v1", is_slippery=False),
        redbutton.fit("expert.npz", env=env, kind=kind),
    )
    task.reset()
    steps = [task.step(move) for move in moves]
    assert (sum(step[1] for step in steps), any("stopped_by" in step[4] for step in steps)) == (
        1,
        False,
    )
    task.reset()
    assert "stopped_by" in task.step(1)[4]


@settings(max_examples=40)
@given(
    st.integers(0, 2**31),
    st.booleans(),
    st.sampled_from([1, 2, 5, 40]),
    st.sampled_from([0, 1, 1e30]),
)
def test_any_small_evidence_gives_a_usable_trigger_or_a_plain_answer(seed, discrete, longest, size):
    random, watches = np.random.default_rng(seed), []
    for _ in range(random.integers(5, 9)):
        length = random.integers(1, longest + 1)
        states = (
            random.integers(3, size=(length, 2)) if discrete else size * random.random((length, 2))
        )
        reported = StoredSignals({"info.a": random.choice([0, 1, np.nan, np.inf], length)})
        played = Trajectory(states, signals=reported, first_step=random.choice([0, 9]))
        steps = np.unique(random.integers(length, size=length))
        times = steps * random.choice([0, 0.05, 30])
        outcome = (
            times[-1] + random.choice([0, 0.3]),
            random.random() < 0.9,
            random.random() < 0.2,
        )
        watches.append(Watch(random.choice(["a", "b"]).item(), played, steps, times, *outcome))
    space = Space(2, "<f8", counts=(3, 3) if discrete else None)
    trigger = default_fit(Dataset(space, watches=watches, signals=(reported_signal("info.a"),)))
    assert trigger is None or parse_trigger(trigger.to_json(), "").words == trigger.words != ()


def test_a_rare_reason_takes_the_delay_that_a_common_one_shows():
    """It always falls at one rate, so alone it cannot tell a long delay from a far limit."""
    random, episodes, limits = np.random.default_rng(0), np.zeros((48, 120, 4)), []
    for number, states in enumerate(episodes):
        index, rate = (0, random.uniform(0.01, 0.06)) if number % 6 else (2, -0.03)
        states[:, index] = rate * np.arange(120)
    for seed in range(4):
        operator = SimulatedOperator({"too far": old, "too low": new}, seed=seed, delay=0.8)
        dataset = Dataset(SPACE, watches=watch_episodes(episodes, operator, DT, 48))
        limits.append(faces(fit_trigger(dataset, FitOptions("box")))[2, "below"])
    assert np.mean(limits) == pytest.approx(-0.8, abs=0.09)
