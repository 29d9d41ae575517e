"""Exact values, the paper's theorems, and the tabular learners both live and compiled."""

import itertools

import gymnasium as gym
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import redbutton
from redbutton_data.spaces import Space
from redbutton_supervisor.fitting.discrete_sets import removable
from redbutton_supervisor.fitting.fit import fit_trigger
from redbutton_supervisor.fitting.options import FitOptions
from redbutton_supervisor.stops.reward import StopReward
from redbutton_supervisor.triggers.kinds.table import Table
from redbutton_supervisor.triggers.schedule import Schedule
from redbutton_trainer.learners.registry import make_learner
from redbutton_trainer.learners.tabular import rules
from redbutton_trainer.learners.tabular.batch import BatchRun
from redbutton_trainer.papers.lake import Lake
from redbutton_trainer.tasks.model import Model, hitting_chances, model_of, sweeps

LAKE = Lake()


def test_the_lake_has_the_reference_values():
    assert LAKE.optimum == pytest.approx(0.428119, abs=1e-5)
    values = [LAKE.best_under(LAKE.least_hit(LAKE.expert, count)) for count in (0, 16, 32, 40)]
    assert values == pytest.approx([0.428119, 0.426812, 0.400090, 0.345315], abs=1e-5)
    removed = "".join(".x"[int(stop)] for stop in LAKE.least_hit(LAKE.expert, 32))
    rows = "........ ........ xxxx.... xxxx.x.. xxxx.... xxxx..x. xxxxxxx. xxxxxxx."
    assert removed == rows.replace(" ", "")


def test_exact_hitting_chances_agree_with_roll_outs():
    episodes = LAKE.demonstrations(1500, seed=0).demonstrations
    seen = np.mean([np.isin(np.arange(64), demo.states) for demo in episodes], axis=0)
    assert hitting_chances(LAKE.model, LAKE.expert) == pytest.approx(seen, abs=0.04)


class Chain:
    """A random small task with rewards in [0, 1], and a random expert, over `horizon` steps."""

    def __init__(self, seed):
        random = np.random.default_rng(seed)
        size, self.horizon = random.integers(3, 9), random.integers(1, 8)
        shape = (size, random.integers(2, 4), 2)
        arrivals, rewards = random.integers(size, size=shape), random.random(shape)
        chances = random.dirichlet([0.3, 0.3], shape[:2])
        self.model = Model(chances, arrivals, rewards, np.zeros(shape, bool), np.eye(size)[0])
        self.expert = np.arange(size), random.integers(shape[1], size=size)
        self.moves = np.einsum(
            "sk,skt->st", chances[self.expert], np.eye(size)[arrivals[self.expert]]
        )
        self.stops = (random.random(size) < 0.3) & (np.arange(size) > 0)

    def presence(self, moves):
        """The chance of being in each state, after each of 0 to `horizon` steps."""
        return np.array([np.linalg.matrix_power(moves, t)[0] for t in range(self.horizon + 1)])

    def hits(self):
        states = np.eye(len(self.moves))
        held = (np.where(row[:, None], row, self.moves) for row in states)
        return np.array([self.presence(moves)[-1, state] for state, moves in enumerate(held)])

    def gap(self, stops):
        """The expert's return, less the best policy's under the e-stop."""
        paid = (self.model.chances * self.model.rewards)[self.expert].sum(axis=1)
        best = next(itertools.islice(sweeps(self.model.stopped(stops), 1), self.horizon - 1, None))
        return (self.presence(self.moves)[:-1] @ paid).sum() - best[0].max()


chains = st.integers(0, 2**32).map(Chain)


@given(chains)
def test_theorem_4_1_states_that_the_expert_never_visits_cost_nothing(chain):
    assert chain.gap(chain.hits() == 0) <= 1e-12


@given(chains, st.floats(0, 1))
def test_theorem_4_2_the_gap_is_at_most_the_horizon_times_the_removed_hits(chain, allowance):
    hits = chain.hits()
    assert chain.gap(chain.stops) <= chain.horizon * hits[chain.stops].sum() + 1e-12
    removed = removable({(s,): hit for s, hit in enumerate(hits)}, allowance, {(0,)})
    assert chain.gap(np.isin(np.arange(len(hits)), removed)) <= chain.horizon * allowance + 1e-8


@given(chains)
def test_the_corollary_bounds_the_gap_by_the_mass_outside_the_set(chain):
    mass = chain.presence(chain.moves)[1:].mean(axis=0)[chain.stops].sum()
    assert chain.gap(chain.stops) <= chain.horizon**2 * mass + 1e-12


def test_the_bounds_are_met_with_equality_by_a_stop_on_the_only_way():
    chain = Chain(0)
    ones = np.ones((2, 1, 1))
    chain.model = Model(ones, ones.astype(int), ones, ones < 0, np.eye(2)[0])
    chain.expert, chain.moves = (np.arange(2), np.zeros(2, int)), np.eye(2)[[1, 1]]
    assert chain.gap(np.array([False, True])) == chain.horizon * chain.hits()[1] == chain.horizon


def test_a_q_learning_update_by_hand():
    env = gym.make("FrozenLake-v1", desc=["SG"], is_slippery=False)
    learner = make_learner("q-learning", env, {"epsilon": 0, "anneal": 0}, seed=0)
    learner.restore({"states": np.array([[0], [1]]), "q": np.array([[0.9, 0, 0.8995, 0], [5] * 4])})
    learner.learn(env, 2)
    bumped, arrived = 0.9 + 0.1 * (0.99 * 0.9 - 0.9), 0.8995 + 0.1 * (1 - 0.8995)
    assert learner.table[:4] == pytest.approx([bumped, 0, arrived, 0]), "no value after the goal"


def test_exploration_is_spread_over_the_other_actions():
    rule = rules.UpdateRule(False, 4, 0.1, 0.3, 0.99, 10, 0.0)
    draws = (np.arange(1000) + 0.5) / 1000
    chosen = [rules.choose([0, 0, 1, 0], 0, rule, 0, draw, []) for draw in draws]
    assert np.bincount(chosen).tolist() == [100, 100, 700, 100]


def test_the_actor_critic_follows_adam_on_the_whole_table():
    random, rule = np.random.default_rng(0), rules.UpdateRule(True, 2, 1e-3, 0.0, 0.9, 10**9, 0.0)
    table, chances = [*rules.first_row(True, [0, 0])] * 5, [0.0, 0.0]
    whole, means, squares = np.zeros((3, 5, 3))
    for done in range(30_000, 30_400):
        state, after, reward = *random.integers(5, size=2), random.random()
        action = rules.choose(table, 10 * state, rule, done, random.random(), chances)
        rules.update(table, 10 * state, rule, done, action, reward, 10 * after, False, 0.5, chances)
        surprise, slopes = reward + 0.9 * whole[after, 2] - whole[state, 2], np.zeros((5, 3))
        softmax = np.exp(whole[state, :2]) / np.exp(whole[state, :2]).sum()
        slopes[state] = *(0.5 * surprise * (np.eye(2)[action] - softmax)), surprise
        means, squares = 0.9 * means + 0.1 * slopes, 0.999 * squares + 0.001 * slopes**2
        whole += 1e-3 * means / (np.sqrt(squares) + 1e-8)
    for state in range(5):
        rules.choose(table, 10 * state, rule, done + 1, 0.0, chances)
    assert np.reshape(table, (5, 10))[:, :3] == pytest.approx(whole, abs=1e-5)


class Drawn(gym.Env):
    """The lake, stepped by the same stream of draws as a compiled run's."""

    observation_space, action_space = LAKE.env.observation_space, LAKE.env.action_space

    def __init__(self, random):
        self.draw = random.random

    def reset(self, **_):
        self.draw()
        self.state = 0
        return 0, {}

    def step(self, action):
        model = LAKE.model
        step = (
            self.state,
            action,
            model.chances[self.state, action].cumsum().searchsorted(self.draw()),
        )
        self.state = int(model.arrivals[step])
        return self.state, model.rewards[step], bool(model.ends[step]), False, {}


@pytest.mark.parametrize(
    ("algo", "kind", "schedule"),
    [
        ("q-learning", "table", {}),
        ("q-learning", "table", {"grow_over": 2500}),
        ("q-learning", "time", {"lift_at": 2000}),
        ("q-learning", "visits", {}),
        ("q-learning", "state-action", {}),
        ("actor-critic", "table", {}),
    ],
)
def test_a_compiled_run_is_the_live_learner_under_the_live_trigger(algo, kind, schedule):
    options = FitOptions(kind, window=3)
    trigger = fit_trigger(LAKE.demonstrations(2, seed=0), options)
    trigger = redbutton.Trigger(None, trigger.space, trigger.rules, {})
    learner = make_learner(algo, LAKE.env, {}, 0)
    stop_reward = StopReward(0.99, fixed=-0.5)
    run = BatchRun(LAKE.model, learner.rule(3000), 7, trigger, stop_reward, Schedule(**schedule))
    learner.restore({"states": np.arange(64)[:, None], "q": run.table, "table": run.table})
    learner._random = np.random.default_rng(7)
    learner._random.random((64, 4))
    learner.learn(
        redbutton.EStop(Drawn(learner._random), trigger, stop_reward=-0.5, **schedule), 3000
    )
    for steps in (1, 700, 3000):
        run.train_until(steps)
    assert run.counts[rules.STOPS] > 10
    assert run.table.ravel() == pytest.approx(learner.table, abs=1e-9)


def test_a_time_limit_and_a_measured_stop_reward_are_kept_when_compiled():
    env = gym.make("Taxi-v4", max_episode_steps=2)
    rule = make_learner("q-learning", env, {}, 0).rule(1000)
    stop_reward = StopReward(0.9)
    run = BatchRun(
        model_of(env),
        rule,
        0,
        redbutton.Trigger(None, Space(1, "<i8"), [Table(())], {}),
        stop_reward,
        Schedule(),
    )
    run.train_until(1000)
    assert run.counts[rules.EPISODES] == pytest.approx(500, abs=3)
    assert stop_reward.value == pytest.approx(-10 / (1 - 0.9))


def test_a_task_that_its_table_may_not_describe_has_no_model():
    assert model_of(gym.make("CliffWalking-v1"))
    assert not model_of(gym.wrappers.TransformReward(gym.make("CliffWalking-v1"), abs))
    assert not model_of(gym.make("Taxi-v4", fickle_passenger=True))
    assert not model_of(gym.make("Blackjack-v1"))
