import math

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from hypothesis import given
from hypothesis import strategies as st

from redbutton_supervisor.triggers.judging import flatten
from redbutton_trainer.tasks.catalogue import TASKS, profile_for
from redbutton_trainer.tasks.envs import room
from redbutton_trainer.tasks.recipe import make_env


@pytest.mark.parametrize("name", ["EscapeLake-v0", "Balance-v0", "ClutteredRoom-v0"])
def test_built_in_tasks_pass_gymnasiums_checker(name, monkeypatch):
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    monkeypatch.setenv("SDL_AUDIODRIVER", "dummy")
    check_env(gym.make(f"redbutton/{name}").unwrapped)


def test_the_lake_has_the_papers_optimal_value():
    model, values = gym.make("redbutton/EscapeLake-v0").unwrapped.P, np.zeros(64)
    for _ in range(2000):
        for state in range(63):
            values[state] = max(
                sum(p * (reward + 0.99 * values[to]) for p, to, reward, _ in outcomes)
                for outcomes in model[state].values()
            )
    assert values[0] == pytest.approx(0.428119, abs=1e-5)


def test_the_lake_samples_its_own_model():
    lake = gym.make("redbutton/EscapeLake-v0").unwrapped
    lake.reset(seed=0)

    def shares(state, action):
        arrivals = []
        for _ in range(20_000):
            lake.s = state
            arrivals.append(lake.step(action)[0])
        return np.bincount(arrivals, minlength=64) / 20_000

    assert shares(9, 2)[[1, 10, 17]] == pytest.approx([1 / 3] * 3, abs=0.015)
    assert shares(19, 0)[19] == pytest.approx(0.99, abs=0.003)


def test_a_balance_step_by_hand():
    env = gym.make("redbutton/Balance-v0").unwrapped
    env.reset(seed=0)
    env.angle, env.speed = math.pi / 2, 1.0
    observation, reward, *_ = env.step(np.array([9.0]))
    speed = 1 + (0.5 / 0.1 - 9.8) * 0.05
    assert observation[:2] == pytest.approx([math.pi / 2 + speed * 0.05, speed])
    assert reward == pytest.approx(1 - (math.pi**2 / 4 + 0.1 + 0.00025) / (math.pi**2 + 62.50025))


@given(st.lists(st.tuples(st.floats(-2, 2), st.floats(-2, 2)), min_size=1, max_size=6))
def test_the_robot_never_enters_an_obstacle(headings):
    env = gym.make("redbutton/ClutteredRoom-v0").unwrapped
    env.reset(seed=0)
    for heading in np.repeat(headings, 40, axis=0):
        observation = env.step(heading)[0]
        assert observation in env.observation_space
        for disc in room.OBSTACLES:
            gap = math.dist(observation[:2], (disc.x, disc.y)) - disc.radius - room.ROBOT_RADIUS
            assert gap > -1e-5


@pytest.mark.parametrize("env_id", TASKS)
def test_every_task_has_a_rule_that_applies_to_it(env_id):
    env = make_env(env_id, TASKS[env_id].picker_args)
    profile, state = profile_for(env), flatten(env.reset(seed=0)[0])
    assert (profile.rule(state) if profile.rule else profile.env_rule(env)) in (True, False)


def test_a_task_forgets_what_its_wrappers_and_arguments_change():
    wider = gym.make("Hopper-v5", exclude_current_positions_from_observation=False)
    assert (profile_for(wider).rule, profile_for(wider).state_names) == (None, ())
    scaled = gym.wrappers.TransformReward(gym.make("CliffWalking-v1"), lambda reward: 10 * reward)
    assert profile_for(scaled).bad_reward is None
