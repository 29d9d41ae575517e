"""Intervals and verdicts."""

import math

import numpy as np
import pytest

from redbutton_trainer.compare.comparison import judge
from redbutton_trainer.compare.intervals import difference, estimate
from redbutton_trainer.compare.summary import speed_up, summarise
from redbutton_trainer.compare.trial import TrialResult

STEPS = [0, 10, 20, 30, 40]


def arm(scores, seeds=10, noise=0.01, seed=0, fired=0.1, clean=1.0):
    runs = np.random.default_rng(seed).normal(scores, noise, (seeds, len(scores))).tolist()
    about = {"steps": STEPS, "seconds": [0, 1, 2, 3, 4], "stopped_for_share": fired}
    about |= {"approved": [0.0], "clean": [clean], "stops": 7}
    return [TrialResult(scores=run, **about) for run in runs]


@pytest.mark.parametrize(
    ("scores", "verdict"),
    [
        ([0, 0.9, 0.95, 0.95, 0.95], "helps"),
        ([0, 0.7, 0.7, 0.7, 0.7], "hurts"),
        ([0, 0.1, 0.2, 0.3, 1], "hurts"),
        ([0, 0.2, 0.4, 0.7, 1], "can't tell yet"),
    ],
)
def test_verdicts(scores, verdict):
    assert judge(arm([0, 0.2, 0.4, 0.7, 1]), arm(scores, seed=1))[0] == verdict


def test_a_trigger_that_never_fires_is_not_a_matter_of_seeds():
    for seeds in (2, 10):
        assert judge(arm([0] * 5, seeds), arm([0] * 5, seeds, fired=0))[0] == "never fired"


def test_a_few_seeds_give_no_verdict():
    assert judge(arm([0] * 5, seeds=4), arm([1] * 5, seeds=4))[0] == "can't tell yet"


@pytest.mark.parametrize("seeds", [5, 20])
def test_equal_settings_are_told_apart_about_one_time_in_twenty_at_most(seeds):
    pairs = np.random.default_rng(0).normal(size=(400, 2, seeds))
    gaps = [difference(*pair) for pair in pairs]
    assert 0.005 < np.mean([gap.low > 0 or gap.high < 0 for gap in gaps]) < 0.07


def test_seeds_that_never_arrive_count_against_the_median():
    fast, never = arm([0, 1, 1, 1, 1], 3), arm([0] * 5, 4)
    mixed, quick = summarise(fast + never, 0.5), summarise(fast, 0.5)
    assert (mixed.reached, mixed.steps_to_target.value) == (3, math.inf)
    assert (quick.steps_to_target.value, quick.seconds_to_target.value) == (10, 1)
    assert (speed_up(mixed, quick), speed_up(quick, mixed)) == ("over 4.0x", "under 0.2x")
    assert estimate([1, 2, math.inf], np.median).text() == "2 (1 to never)"
