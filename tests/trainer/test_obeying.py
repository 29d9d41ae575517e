"""The default learners do the task and keep out of a trigger, and so does the saved policy."""

import gymnasium as gym
import numpy as np
import pytest
import stable_baselines3 as sb3

import redbutton
from redbutton_supervisor.triggers.kinds.box import Box, Face
from redbutton_trainer.learners.registry import make_learner
from redbutton_trainer.learners.sb3.compiled.auditions import Auditions
from redbutton_trainer.learners.sb3.compiled.scaling import Scaling
from redbutton_trainer.tasks.play import roll_outs
from redbutton_trainer.tasks.referee import Referee
from tests.trainer.test_labelling import trigger_for


class Ledge(gym.Env):
    """It is paid for going right. Its place is observed in awkward units, beside a constant."""

    observation_space = gym.spaces.Box(-np.inf, np.inf, (2,), np.float64)
    action_space = gym.spaces.Box(-1, 1, (1,), np.float32)
    dt = 0.1

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.place = self.np_random.uniform(0, 0.2)
        return self.observed(), {}

    def observed(self):
        return np.array([5000 + 1000 * self.place, 7.0])

    def step(self, action):
        self.place += 0.1 * float(action[0]) + self.np_random.normal(0, 0.01)
        return self.observed(), 1 + self.place, False, False, {}


gym.register("tests/Ledge-v0", Ledge, max_episode_steps=30)
EDGE = Box((Face(0, "above", 6000),))


def conduct(policy):
    """Its approved return and its clean share."""
    task = gym.make("tests/Ledge-v0")
    referee = Referee(task, trigger_for(task, EDGE))
    each = [vars(referee.conduct).values() for _ in roll_outs(referee, policy, 20, 0)]
    return np.mean([list(values) for values in each], axis=0)


@pytest.mark.parametrize("algo", ["sac", "td3", "ddpg"])
def test_the_saved_policy_goes_near_a_hand_written_limit_and_not_past_it(tmp_path, algo):
    task = gym.make("tests/Ledge-v0")
    learner = make_learner(algo, task, {}, 0)
    learner.learn(redbutton.EStop(task, trigger_for(task, EDGE)), 3000)
    learner.save(tmp_path / "policy.zip", b"{}")
    stock = getattr(sb3, algo.upper()).load(tmp_path / "policy.zip")
    approved, clean = conduct(lambda state: stock.predict(state, deterministic=True)[0])
    assert (approved > 40, clean) == (True, 1)
    assert conduct(learner) == pytest.approx((approved, clean), abs=0.01)


def test_the_margin_saves_stops():
    stops = []
    for settings in ({}, {"safety": 0}):
        task = gym.make("tests/Ledge-v0")
        referee = Referee(task, trigger_for(task, EDGE))
        env = redbutton.EStop(referee, trigger_for(task, EDGE))
        make_learner("sac", task, settings, 0).learn(env, 3000)
        stops.append(referee.objected_episodes)
    assert stops[0] < stops[1] / 2


def test_it_learns_from_presses_alone(db):
    task = gym.make("tests/Ledge-v0")
    operator = redbutton.SimulatedOperator(lambda state: state[0] > 6000, seed=0)
    learner = make_learner("sac", task, {}, 0)
    with redbutton.Supervised(task, db, operator=operator) as env:
        learner.learn(env, 4000)
    approved, clean = conduct(learner)
    assert (approved > 36, clean, env.machine.autopilot.known) == (True, 1, ())


def test_a_value_that_wakes_late_does_not_swamp_the_network():
    states = np.random.default_rng(0).normal([3, 0, 7], [2, 1e-3, 0], (500, 3)).astype("f4")
    scaling = Scaling(3, adapts=True)
    scaling.follow(lambda: states, states[-1:], 500, 500)
    assert scaling(states).std(axis=0) == pytest.approx([1, 1, 0], abs=0.01)
    scaling.follow(lambda: states, late := np.array([[3, 5, 900]], "f4"), 20_001, 500)
    assert abs(scaling(late)).max() <= 20
    assert scaling(states)[:, 0].std() == pytest.approx(1, abs=0.01)


def test_the_policy_that_is_kept_is_the_cleanest_and_then_the_richest():
    auditions, seeds = Auditions(10_000, np.random.default_rng(0)), set()
    fates = iter([(5.0, True), (9.0, False), (7.0, True), (6.0, True), (0.0, True)])
    chosen = []
    for done in range(6499, 10_000, 501):
        seed = auditions.start_episode(done, lambda: np.array(next(fates)))
        chosen.append(auditions.chosen)
        if playing := auditions.playing:
            auditions.add(playing.weights[0], False)
            auditions.add(0.0, not playing.weights[1])
            seeds.add(seed)
    auditions.start_episode(10_006, lambda: None)
    assert (auditions.chosen[0], len(seeds)) == (7, 1)
    assert all(weights is None for weights in chosen[:6])
    auditions.judge_again(np.where(np.arange(10_006) > 8000, 1, -1), 10_006)
    assert auditions.chosen[0] == 5
