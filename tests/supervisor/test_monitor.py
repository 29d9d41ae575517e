"""One history for each environment, whatever happens to its triggers."""

import warnings

import gymnasium as gym
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from redbutton import EStop, Trigger
from redbutton_data.spaces import Space
from redbutton_supervisor.signals.spaces import describe_space
from redbutton_supervisor.stops.monitor import Monitor
from redbutton_supervisor.stops.transition import Transition
from redbutton_supervisor.triggers.features import Features
from redbutton_supervisor.triggers.kinds.box import Box, Face
from redbutton_supervisor.triggers.kinds.neighbours import Neighbours
from redbutton_supervisor.triggers.kinds.paired import Paired
from redbutton_supervisor.triggers.kinds.table import Table
from redbutton_supervisor.triggers.kinds.timed import Timed
from redbutton_supervisor.triggers.kinds.visits import Visits
from redbutton_trainer.learners.r2d3.actors import Actors, InForce
from redbutton_trainer.learners.r2d3.network import Network
from redbutton_trainer.learners.r2d3.settings import Settings
from redbutton_trainer.learners.registry import make_learner
from redbutton_trainer.tasks.recipe import EnvRecipe
from tests.support.episodes import EVERY_KIND, trigger_of

LAKE = "redbutton/EscapeLake-v0"


@given(st.sampled_from(EVERY_KIND), st.data())
def test_a_trigger_that_comes_in_mid_episode_judges_as_if_it_had_seen_it_all(name, data):
    trigger, episodes = trigger_of(name)
    episode = data.draw(st.sampled_from(episodes))
    states, actions = episode.states, episode.actions
    change_at = data.draw(st.integers(0, len(actions) - 1))
    expected = trigger.scores(states, actions)
    monitor = Monitor(data.draw(st.sampled_from([(), (trigger.loosened(0.5),)])))
    monitor.start_episode(Transition(0, states[0], None, states[0]))
    for step, action in enumerate(actions):
        if step == change_at:
            monitor.follow((trigger,))
        margin, reason = monitor.judge(Transition(0, states[step], action, states[step + 1]))
        if step >= change_at:
            assert margin == pytest.approx(expected[step + 1], abs=1e-6)
            assert (reason is not None) == (margin > 0)


def test_loosening_keeps_the_step_count_of_r2d3s_other_actors():
    recipe, settings = EnvRecipe.of("MountainCar-v0", {}), Settings(actors=2)
    space = describe_space(recipe.make().observation_space)
    late = Timed(10, (Box(()), Box((Face(0, "above", -9),))))
    trigger = Trigger(None, space, [late], {})
    weights = Network(recipe.make().observation_space, 3, settings).state_dict()
    actors = Actors(recipe, settings, [1], 0)
    ended = [
        episode
        for share in (0, 0.05, 0.1, 0.15)
        for episode in actors.collect(
            6, weights, InForce((trigger.loosened(share).to_json(),))
        ).episodes
    ]
    assert [(episode.steps, episode.ending) for episode in ended] == [(10, "stopped")] * 2


def test_a_learner_hears_of_each_change_of_triggers_and_can_read_every_margin():
    task = gym.make(LAKE)
    trigger = Trigger(
        None, describe_space(task.observation_space), [Box((Face(0, "above", 9.5),))], {}
    )
    env, learner = EStop(task, trigger, lift_at=100), make_learner("q-learning", task, {}, 0)
    heard, steps = [], []
    learner.triggers_changed = lambda triggers: heard.append((len(steps), triggers[0].words))
    learner.learn(env, 200, lambda _: steps.append(env.transition))
    assert heard == [(0, trigger.words), (100, ())]
    assert [step.margin for step in steps[:100]] == [
        step.next_state[0] - 9.5 for step in steps[:100]
    ]


def everywhere_but(*cells):
    return tuple((cell,) for cell in range(64) if cell not in cells)


@pytest.mark.parametrize(
    ("rule", "cut_off"),
    [
        (Box((Face(0, "above", 40),)), True),
        (Box((Face(0, "above", 63.5),)), False),
        (Neighbours(Features((0.0,), (1.0,)), 30.0, 1.0, ((0.0,),)), True),
        (Timed(13, (Box(()), Box((Face(0, "above", -1),)))), True),
        (Timed(15, (Box(()), Box((Face(0, "above", -1),)))), False),
        (Visits(everywhere_but(55, 62), (1,) * 62), True),
        (Visits(everywhere_but(55), (1,) * 63), False),
        (Paired(Box((Face(0, "above", 54.5),)), 1), True),
        (Paired(Table(((0, 0),)), 1), False),
    ],
)
def test_every_kind_is_checked_for_a_way_to_the_goal(rule, cut_off):
    task = gym.make(LAKE)
    with warnings.catch_warnings(record=True, action="always") as caught:
        EStop(task, Trigger(None, describe_space(task.observation_space), [rule], {}))
    assert ["cuts off" in str(warning.message) for warning in caught] == [True] * cut_off


@given(st.lists(st.integers(1, 6), min_size=1, max_size=3), st.integers(0, 2**31))
def test_the_masks_of_several_timed_rules_say_what_the_trigger_says(windows, seed):
    random = np.random.default_rng(seed)

    def table():
        return Table(tuple((int(cell),) for cell in random.choice(8, 2)))

    rules = [table(), *(Timed(window, (table(), table(), table())) for window in windows)]
    trigger, states = Trigger(None, Space(1, "<i8"), rules, {}), random.integers(8, size=30)
    masks = Monitor((trigger,)).masks(8, 2)
    window_of = np.minimum(np.arange(30) // masks.window, len(masks.arrivals) - 1)
    assert np.array_equal(masks.arrivals[window_of, states], trigger.stops(states))
