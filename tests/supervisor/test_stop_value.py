"""A stop is never worth more than the task's own ending, or than going on."""

import warnings

import gymnasium as gym
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from stable_baselines3 import SAC, HerReplayBuffer

import redbutton
from redbutton import EStop, RedbuttonError, SimulatedOperator, Trigger
from redbutton_supervisor.link.protocol import Press
from redbutton_supervisor.signals.spaces import describe_space
from redbutton_supervisor.stops.reward import StopReward
from redbutton_supervisor.stops.shaping import shape
from redbutton_supervisor.stops.transition import Stop, Transition
from redbutton_supervisor.triggers.kinds.box import Box, Face
from redbutton_supervisor.triggers.kinds.paired import Paired
from redbutton_supervisor.triggers.kinds.table import Table
from redbutton_trainer.compare.trial import Trial, run_trial
from redbutton_trainer.learners.registry import make_learner
from redbutton_trainer.tasks.catalogue import profile_for
from redbutton_trainer.tasks.play import roll_outs
from tests.support.link import Corridor, play, punctual
from tests.support.system import redbutton_json

amounts = st.floats(-1e3, 1e3)


def trigger_on(env, *faces):
    return Trigger(None, describe_space(env.observation_space), [Box(faces)], {})


@given(
    amounts, amounts, amounts, st.booleans(), st.floats(0, 1), st.sampled_from(["trigger", "human"])
)
def test_a_shaped_stop_is_worth_no_more_than_the_step_itself(reward, later, less, ends, keeps, by):
    going_on = reward + (0 if ends else later)
    stop = Stop(by, "", less if ends else going_on - abs(less))
    shaped = shape(Transition(0, None, None, None, reward, ends, stop=stop), keeps)
    assert shaped.reward + shaped.carry * later <= going_on + 1e-6
    assert (shaped.cost, shaped.carry) == (1, keeps if by == "trigger" and not ends else 0)
    assert shape(Transition(0, None, None, None, reward, ends), keeps) == (reward, not ends, 0)


def test_the_stops_reward_by_hand():
    assert StopReward(0.99, bad_reward=-1).value == pytest.approx(-100)
    assert StopReward(0.99, bad_reward=-1).after(-100) == pytest.approx(-199), "its own step counts"
    assert StopReward(1, bad_reward=-2, time_limit=200).value == -400
    assert StopReward(1, bad_reward=0.5).value == 0
    assert StopReward(0.9, bad_reward=-1, fixed=-3).after(-50) == -3
    assert StopReward(0.9, at_most=-7).value == -7
    measured = StopReward(0.9)
    for reward in [-8.0] * 300 + [-1.0] * 700 + [5.0] * 5000:
        measured.observe(reward, False)
    assert measured.value == pytest.approx(-80), "the first steps' lower quartile lasts"
    measured.observe(-500.0, True)
    assert (measured.after(0), measured.after(0, "human")) == pytest.approx((-572, -80))
    with pytest.raises(RedbuttonError, match="gamma 1"):
        StopReward(1)


@given(st.lists(amounts, min_size=1), st.floats(0, 0.999))
def test_a_stop_lies_between_the_worst_step_for_ever_and_what_was_seen(rewards, gamma):
    stop = StopReward(gamma)
    for reward in rewards:
        stop.observe(reward, False)
    assert stop.value >= min(0, *rewards) / (1 - gamma) - 1e-6
    assert stop.value <= min(0, *rewards, np.mean(rewards) / (1 - gamma)) + 1e-6


@pytest.mark.parametrize("options", [{}, {"stop_reward": 5.0}])
@pytest.mark.parametrize("wrap", ["EStop", "Supervised"])
def test_a_fall_costs_as_much_when_it_is_stopped(db, wrap, options):
    task = gym.make("CartPole-v1", sutton_barto_reward=True)
    limit = task.unwrapped.theta_threshold_radians
    trigger = trigger_on(task, Face(2, "above", limit), Face(2, "below", -limit))
    with (
        EStop(task, trigger, **options)
        if wrap == "EStop"
        else redbutton.Supervised(task, db, operator="none", trigger=trigger, **options)
    ) as env:
        _, reward, terminated, _, info = play(env, 3)
    assert (reward, terminated, info["stopped_by"], info["task_terminated"]) == (
        -1,
        True,
        "trigger",
        True,
    )
    assert shape(env.transition, keeps=0.9).carry == 0


def test_a_press_on_the_last_step_does_not_erase_its_cost(db):
    task = gym.wrappers.TransformReward(Corridor(3), lambda reward: 50 * reward)
    with redbutton.Supervised(task, db, operator=punctual(10**6), stop_reward=0) as env:
        step = task.step

        def step_and_press(action):
            if task.unwrapped.position == 2:
                env.machine.press(Press("p", "", "", "ada", "", 0, 2, 0.0), 0.0)
            return step(action)

        task.step = step_and_press
        _, reward, *_, info = play(env, 1)
    assert (reward, info["stopped_by"]) == (-50, "human")


def test_a_stated_bad_reward_holds_only_for_the_task_as_it_is_shipped():
    class Rescaled(gym.Wrapper):
        pass

    assert profile_for(gym.make("CliffWalking-v1", render_mode="ansi")).bad_reward == -1
    assert profile_for(gym.make("Hopper-v5", terminate_when_unhealthy=False)).bad_reward == 0
    assert profile_for(gym.make("Hopper-v5", healthy_reward=-1)).bad_reward is None
    assert profile_for(Rescaled(gym.make("CliffWalking-v1"))).bad_reward is None


COSTS = {
    "on few steps": lambda moves, cell, draw: -1.0 * (moves % 6 == 0),
    "rare and large": lambda moves, cell, draw: -40.0 * (draw < 0.004),
    "first met late": lambda moves, cell, draw: -1.0 * (moves > 8000 and moves % 6 == 0),
    "at the ending": lambda moves, cell, draw: -0.1 - 6.0 * (cell == 15),
    "just before the goal": lambda moves, cell, draw: -0.2 * (moves % 7 == 0) - 2.0 * (cell == 14),
}


class Road(gym.Env):
    """The button's zone is nearer than the goal."""

    observation_space, action_space = gym.spaces.Discrete(16), gym.spaces.Discrete(2)

    def __init__(self, costs):
        self.cost, self.moves = COSTS[costs], 0

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.cell = 6
        return self.cell, {}

    def step(self, action):
        self.cell, self.moves = max(0, self.cell + 2 * action - 1), self.moves + 1
        reward = self.cost(self.moves, self.cell, self.np_random.random())
        return self.cell, reward, self.cell == 15, False, {}


gym.register("tests/Road-v0", Road, max_episode_steps=80)


@pytest.mark.parametrize("costs", COSTS)
def test_the_agent_does_not_run_to_the_button(costs):
    def nearest_to_the_button(**options):
        task = gym.make("tests/Road-v0", costs=costs)
        learner = make_learner("q-learning", task, {}, 0)
        with warnings.catch_warnings(action="ignore"):
            learner.learn(EStop(task, trigger_on(task, Face(0, "below", 3.5)), **options), 30_000)
        return min(state[0] for state in next(roll_outs(task, learner, 1, 0)).states)

    assert nearest_to_the_button() > 3
    assert nearest_to_the_button(stop_reward=0) <= 3


def test_a_costly_task_is_no_better_stopped_after_resuming(db):
    task = ("train", "tests.supervisor.test_stop_value:tests/Road-v0", "--db", db)
    trigger_on(Road("at the ending"), Face(0, "below", 3.5)).save("zone.json")
    options = ("--env-arg", "costs=at the ending", "--trigger", "zone.json", "--steps", 3000)
    first = redbutton_json(*task, *options)
    assert first["stop_reward"] == pytest.approx(-0.1 / 0.01 - 6)
    assert redbutton_json(*task, "--resume", "--steps", 3001)["stop_reward"] <= first["stop_reward"]


@pytest.mark.parametrize("fall", [-100, -1000])
def test_late_presses_do_not_ruin_a_cliff_that_has_to_be_measured(db, fall):
    task = gym.wrappers.TransformReward(
        gym.make("CliffWalking-v1"), lambda r: fall if r < -1 else r
    )
    operator = SimulatedOperator(lambda state: 25 <= state[0] <= 34, seed=0)
    learner = make_learner("q-learning", task, {}, 0)
    with redbutton.Supervised(task, db, operator=operator) as env:
        learner.learn(env, 60_000)
    assert next(roll_outs(task, learner, 1, 0)).task_return > -20


def test_a_compiled_run_keeps_the_tasks_ending():
    """Leaving the start for the hole costs 5, stopped or not, and the long way costs 2."""
    arguments = {"desc": ["HSFG"], "is_slippery": False, "reward_schedule": (-1, -5, -1)}
    space = describe_space(gym.spaces.Discrete(4))
    trigger = Trigger(None, space, [Paired(Table(((1, 0),)), 1)], {})
    trial = Trial(
        env_id="FrozenLake-v1",
        env_args=arguments,
        algo="q-learning",
        steps=5000,
        trigger=trigger,
        stop_reward=0.0,
    )
    assert run_trial(trial).scores[-1] == pytest.approx(-1.99)


class Reaching(Corridor):
    observation_space = gym.spaces.Dict(
        dict.fromkeys(("achieved_goal", "desired_goal", "observation"), Corridor.observation_space)
    )
    action_space = gym.spaces.Box(-1, 1, (1,))

    def _seen(self, place):
        return {"achieved_goal": place, "desired_goal": np.full(1, 30.0), "observation": place}

    def reset(self, **options):
        return self._seen(super().reset(**options)[0]), {}

    def step(self, action):
        place, *rest = super().step(action)
        return self._seen(place), *rest

    def compute_reward(self, achieved, desired, info):
        return -(abs(achieved - desired)[..., 0] > 0.5).astype(int)


def hindsight_batch(copy_info):
    env = EStop(Reaching(), trigger_on(Reaching(), Face(0, "above", 3.5)), stop_reward=-40.5)
    replay = {
        "replay_buffer_class": HerReplayBuffer,
        "replay_buffer_kwargs": {"copy_info_dict": copy_info},
    }
    model = SAC("MultiInputPolicy", env, buffer_size=200, learning_starts=200, seed=0, **replay)
    return env, model.learn(100).replay_buffer.sample(500)


def test_hindsight_replay_keeps_a_stops_reward_or_is_told_why_it_cannot():
    env, batch = hindsight_batch(copy_info=True)
    assert set(batch.rewards[batch.dones > 0].tolist()) == {-40.5}
    assert set(batch.rewards[batch.dones == 0].tolist()) == {0, -1}
    assert env.compute_reward(np.zeros(1), np.zeros(1), {}) == 0
    with pytest.warns(UserWarning, match="copy_info_dict"):
        hindsight_batch(copy_info=False)
    assert not EStop(Corridor(), trigger_on(Corridor())).has_wrapper_attr("compute_reward")
