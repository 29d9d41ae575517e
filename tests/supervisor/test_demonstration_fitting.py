import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from redbutton import RedbuttonError
from redbutton_data.episodes import Dataset, Trajectory
from redbutton_data.spaces import Space
from redbutton_supervisor.fitting.continuous_sets import calibrate
from redbutton_supervisor.fitting.discrete_sets import paper_bounds, removable
from redbutton_supervisor.fitting.fit import fit_trigger
from redbutton_supervisor.fitting.options import FitOptions
from tests.benchmarks.lake import kept_by_demonstrations
from tests.support.episodes import CONTINUOUS_KINDS, RING, demonstrations

PATHS = [[0, 1, 2, 3], [0, 1, 1, 2, 3], [0, 4, 2, 3], [0, 1, 5, 3]]


def fit_paths(kind, allowance=0.0, **options):
    episodes = [Trajectory(np.array(path)[:, None], np.diff(path)[:, None] > 0) for path in PATHS]
    dataset = Dataset(RING, action_space=Space(1, "<i8", counts=(2,)), demonstrations=episodes)
    return fit_trigger(dataset, FitOptions(kind, allowance, **options))


@pytest.mark.parametrize(
    ("allowance", "kept"),
    [(0, [0, 1, 2, 3, 4, 5]), (0.49, [0, 1, 2, 3, 5]), (0.5, [0, 1, 2, 3]), (99, [0])],
)
def test_algorithm_1_by_hand(allowance, kept):
    assert np.flatnonzero(~fit_paths("table", allowance).stops(np.arange(12))).tolist() == kept


@given(st.lists(st.floats(0, 1), max_size=30), st.floats(0, 5))
def test_algorithm_1_removes_as_many_as_the_allowance_permits(values, allowance):
    shares = {(state,): share for state, share in enumerate(values)}
    removed = removable(shares, allowance, set())
    total, rest = (
        sum(shares[state] for state in removed),
        [shares[s] for s in shares.keys() - removed],
    )
    assert total <= allowance + 1e-8
    assert not rest or total + min(rest) > allowance


def test_the_papers_other_sets_by_hand():
    assert fit_paths("time", window=1).stops([0, 2, 2, 3, 3, 4]).tolist() == [0, 1, 0, 0, 0, 0]
    assert fit_paths("visits").stops([0, 1, 1, 1, 0, 9]).tolist() == [0, 0, 0, 1, 1, 1]
    assert fit_paths("state-action").stops([0, 1, 2, 3], [1, 1, 0]).tolist() == [0, 0, 0, 1]
    with pytest.raises(ValueError, match="actions"):
        fit_paths("state-action").stops([0, 1])


def test_the_bounds_and_when_they_are_vacuous():
    few = paper_bounds(0.1, demonstrations=1000, horizon=200, states=64)
    assert (few["theorem_4_2"], few["theorem_4_2_vacuous"]) == (20, False)
    assert few["theorem_5_1_vacuous"]
    enough = paper_bounds(0.1, few["demonstrations_needed"], 200, 64)
    assert not enough["theorem_5_1_vacuous"]
    epsilon = enough["theorem_5_1"] / 200 - 0.1
    assert 64 * np.exp(-2 * epsilon**2 * few["demonstrations_needed"] / 64**2) == pytest.approx(
        0.05
    )


@pytest.mark.parametrize("kind", CONTINUOUS_KINDS)
def test_the_allowance_is_a_share_of_fresh_expert_episodes(kind):
    trigger = fit_trigger(demonstrations(0, 150), FitOptions(kind, allowance=0.2))
    fresh = demonstrations(1, 400).demonstrations
    assert 0.08 < np.mean([trigger.stops(d.states, d.actions).any() for d in fresh]) < 0.3
    assert np.mean([trigger.stops(5 * d.states, 5 * d.actions).any() for d in fresh]) > 0.95


@pytest.mark.parametrize(("episodes", "allowance"), [(39, 0.1), (8, 0.02)])
def test_calibration_holds_on_average_even_with_few_episodes(episodes, allowance):
    samples = np.sort(np.random.default_rng(0).exponential(size=(3000, episodes)))
    exceeded = np.mean([np.exp(-calibrate(peaks, allowance).level) for peaks in samples])
    assert 0.9 * allowance < exceeded < 2.5 * allowance


def test_a_box_with_quantiles_and_a_margin():
    values = np.arange(101.0)[:, None] + 0.5
    dataset = Dataset(Space(1, "<f8"), demonstrations=[Trajectory(values)])
    (box,) = fit_trigger(dataset, FitOptions("box", quantile=0.05, margin=1)).rules
    assert [face.limit for face in box.faces] == pytest.approx(
        [5.5 - values.std(), 95.5 + values.std()]
    )
    with pytest.raises(RedbuttonError, match="too few demonstrations"):
        fit_trigger(dataset)


def test_an_autoencoder_judges_images():
    def frames(columns, row=14):
        images = np.zeros((len(columns), 32, 32, 3), np.uint8)
        for image, column in zip(images, columns, strict=True):
            image[row : row + 6, column : column + 6, 0] = 255
        return images

    paths = np.random.default_rng(0).integers(0, 26, (12, 30))
    episodes = [Trajectory(frames(path).reshape(30, -1)) for path in paths]
    trigger = fit_trigger(Dataset(Space(3072, "|u1", (32, 32, 3)), demonstrations=episodes))
    assert trigger.rules[0].kind == "autoencoder"
    assert not trigger.stops(frames(range(26))).any()
    assert trigger.stops(frames(range(26), row=2)).all()


def test_ten_demonstrations_keep_most_of_the_lakes_value():
    assert np.median([kept_by_demonstrations(seed) for seed in range(9)]) >= 0.9
