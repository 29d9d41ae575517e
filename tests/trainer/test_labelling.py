"""What an off-policy learner has stored follows the triggers, as if they had always been there."""

import gymnasium as gym
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import redbutton
from redbutton import SimulatedOperator, Trigger
from redbutton_data.signals.signal import reported_signal
from redbutton_supervisor.signals.spaces import describe_space
from redbutton_supervisor.stops.reward import StopReward
from redbutton_supervisor.stops.wrapper import StopWrapper
from redbutton_supervisor.triggers.kinds.box import Box, Face
from redbutton_supervisor.triggers.kinds.limit import Limit
from redbutton_trainer.learners import experience, labelling
from redbutton_trainer.learners.labelling import Labeller
from redbutton_trainer.learners.registry import make_learner
from tests.support.drifter import too_far
from tests.support.signal_tasks import VASE, sweeps

PRICE = -5.0


class Ring:
    """Each row is a reward, a carry and a margin."""

    def __init__(self, size):
        self.rows, self.added = np.full((size, 3), np.nan), 0

    def label(self, ages, *columns):
        self.rows[(self.added - 1 - ages) % len(self.rows)] = np.transpose(columns)


class Advised(StopWrapper):
    known_triggers = ()
    """They are not enforced, so that every run takes the same steps."""


def trigger_for(env, *rules):
    return Trigger(None, describe_space(env.observation_space), rules, {})


def stored(env_id, rule_of, known_from, steps, size, restart_at=None):
    env, ring = Advised(gym.make(env_id), StopReward(0.9, fixed=PRICE)), Ring(size)
    labeller, actions = Labeller(ring, size, 0.9, relabels=True), sweeps(env, 0)
    env.reset(seed=0)
    known = (trigger_for(env, rule_of(env)),)
    for step in range(steps):
        env.known_triggers = known if step >= known_from else ()
        ended = any(env.step(next(actions))[2:4])
        ring.added += 1
        labeller.add(env, env.transition, env.opening)
        if step == restart_at:
            state, labeller = labeller.state(), Labeller(ring, size, 0.9, relabels=True)
            labeller.restore(state)
        if ended or step == restart_at:
            env.reset()
    return ring.rows[:steps]


HEAT = (reported_signal("info.motor.heat"),)
RULES = {
    "observed": ("Courier-v0", lambda _: Box((Face(0, "above", 1.33), Face(0, "below", -1.62)))),
    "info": ("Courier-v0", lambda _: Limit(HEAT, "above", 0.1)),
    "past": ("Courier-v0", lambda _: Limit(HEAT, "above", 0.1, "change", 0.5, 0.05)),
    "scene": (VASE, lambda env: Limit((env.sensor.scene.signals["vase tilt"],), "above", 17)),
}


@settings(max_examples=15, deadline=None)
@given(
    st.sampled_from(sorted(RULES)),
    st.integers(1, 499),
    st.sampled_from([130, 500]),
    st.none() | st.integers(0, 498),
)
def test_a_late_trigger_labels_the_past_as_an_early_one_does(name, known_from, size, restart_at):
    early, late = (stored(*RULES[name], at, 500, size, restart_at) for at in (0, known_from))
    np.testing.assert_allclose(late[:, :2], early[:, :2], atol=1e-5)
    np.testing.assert_array_equal(late[:, 2] > 0, late[:, 1] == 0.9)
    assert abs(late[:, 2]).max() <= 1


@pytest.mark.parametrize("name", RULES)
def test_each_of_those_rules_fires_and_its_usual_margin_is_minus_one(name):
    rewards, carries, margins = stored(*RULES[name], 250, 500, 500).T
    assert 5 < (margins > 0).sum() < 400
    assert np.median(margins[margins < 0]) < -0.5
    assert (rewards[carries == 0.9] <= 0.9 + 0.1 * PRICE).all()


def test_an_endless_episode_takes_bounded_memory_and_its_latest_steps_are_relabelled(monkeypatch):
    monkeypatch.setattr(labelling, "_LONGEST_STRETCH", 20)
    monkeypatch.setattr(experience, "_MOST_BYTES", 20_000)
    early, late = (stored(*RULES["observed"], at, 500, 500) for at in (0, 499))
    np.testing.assert_array_equal(late[-100:, 1], early[-100:, 1])
    assert (late[:200, 1] == 1).all()
    assert (early[:200, 1] < 1).any()


@pytest.mark.parametrize("settings", [{}, {"optimize_memory_usage": False}])
def test_a_hand_over_moves_the_blame_from_the_presses_to_the_steps_past_the_limit(db, settings):
    def rows():
        if learner.compiled:
            columns = learner.compiled.replay.state()["replay"].T
            return columns[3], columns[6]
        buffer = learner.model.replay_buffer
        return buffer.next_observations[: buffer.pos, 0, 0], 1 - buffer.dones[: buffer.pos, 0]

    def at_ten_presses(_):
        if len(env.machine.episodes.labels) == 10:
            before[:] = [column.copy() for column in rows()]

    operator, before = SimulatedOperator(too_far, seed=0, slip_rate=0, miss_rate=0), []
    task = gym.make("tests/Drifter-v0", max_episode_steps=300)
    learner = make_learner("ddpg", task, {"learning_starts": 10**6, **settings}, 0)
    with redbutton.Supervised(task, db, operator=operator, presses=15) as env:
        learner.learn(env, 1900, at_ten_presses)
    assert (before[1] == 0).sum() == 10
    places, carries = rows()
    assert (carries > 0).all()
    assert (carries[places > 1.15] < 0.95).all()
    assert (carries[places < 0.85] > 0.95).mean() > 0.9
    if learner.compiled:
        replay = learner.compiled.replay
        drawn = np.concatenate([replay.draw(np.random.default_rng(seed)) for seed in range(20)])
        starts = replay.state()["replay"][:, 0]
        assert starts.max() > 1.15 > max(starts[drawn].max(), replay.states()[:, 0].max())
