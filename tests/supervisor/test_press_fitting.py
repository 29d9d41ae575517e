import math
from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from redbutton import RedbuttonError, SimulatedOperator
from redbutton_data.episodes import Dataset, Trajectory, Watch
from redbutton_data.scenes import Tile
from redbutton_data.spaces import Space
from redbutton_supervisor.fitting.evaluation import Share, evaluate
from redbutton_supervisor.fitting.fit import fit_trigger
from redbutton_supervisor.fitting.likelihood import LAGS, Evidence, Habits
from redbutton_supervisor.fitting.options import FitOptions
from tests.benchmarks.press_cases import watch_episodes
from tests.support.episodes import DT, SPACE, demonstrations, oblique, wandering, watched


def tilted(states):
    return abs(states[..., 1]) > 0.9


def on_time_share(trigger, rule, tolerance=0.2):
    offs = []
    for states in wandering(99, 200):
        if rule(states).any():
            stops = trigger.stops(states)
            offs.append(abs(stops.argmax() - rule(states).argmax()) * DT if stops.any() else 9)
    return np.mean(np.array(offs) <= tolerance)


def test_the_likelihood_by_hand():
    states, times = Trajectory(np.zeros((3, 1))), np.array([0.0, 1.0, 1.1])
    watches = [Watch("a", states, np.arange(3), times, 1.5, n == 2) for n in range(4)]
    evidence, habits = Evidence(watches, {}), Habits.near(0.4, misses=0, slips=4)
    likelihoods = evidence.likelihoods([habits])[2:]  # The first two may be try-outs.
    lag, (median, spread) = LAGS[evidence.bins[1]], habits.delay
    assert lag == pytest.approx(0.5, rel=0.03)
    usual, odd = stats.lognorm(spread, scale=median), stats.lognorm(0.9, scale=1.3 * median)
    noticed_later = 0.015 * math.exp(-0.3 * lag)
    not_yet = 0.97 * (0.97 * usual.sf(lag) + 0.03 * odd.sf(lag)) + 0.015 + noticed_later
    density = 0.97 * (0.97 * usual.pdf(lag) + 0.03 * odd.pdf(lag)) + 0.3 * noticed_later
    expected = np.array([[density + 0.005 * not_yet, 0.005], [not_yet, 1]]) * math.exp(-0.005 * 1.5)
    assert likelihoods[:, [evidence.bins[1], -1]] == pytest.approx(expected)


@pytest.mark.parametrize("delay", [0.2, 0.6])
def test_a_box_fires_where_the_operator_decided_and_measures_the_delay(delay):
    trigger = fit_trigger(Dataset(SPACE, watches=watched(tilted, 20, delay=delay)))
    (box,) = trigger.rules
    assert [(face.index, face.stop) for face in box.faces] == [(1, "above"), (1, "below")]
    assert [face.limit for face in box.faces] == pytest.approx([0.9, -0.9], abs=0.05)
    assert trigger.delays["simulated"].median == pytest.approx(delay, rel=0.25)


def test_operators_and_paces_are_pooled_and_slips_are_survived():
    watches = watched(tilted, 20, 1, "quick", delay=0.2, slip_rate=0.02)
    watches += watched(tilted, 20, 2, "slow", step_seconds=4 * DT, delay=0.8, miss_rate=0.15)
    trigger = fit_trigger(Dataset(SPACE, watches=watches))
    assert on_time_share(trigger, tilted) > 0.9
    medians = [trigger.delays[name].median for name in ("quick", "slow")]
    assert medians == pytest.approx([0.2, 0.8], rel=0.25)


def test_held_out_episodes_pick_a_network_for_an_oblique_rule():
    trigger = fit_trigger(Dataset(SPACE, watches=watched(oblique, 60)))
    assert trigger.rules[0].kind == "network"
    assert trigger.rules[0].inputs_by_weight()[:2] in ([0, 1], [1, 0])
    assert on_time_share(trigger, oblique) > 0.85


def test_a_reaction_check_settles_what_identical_episodes_leave_open():
    ramp = np.linspace(0, 4, 81)[:, None] + np.zeros(4)  # One unit a second.
    operator = SimulatedOperator(lambda s: s[0] > 2, seed=0, delay=0.9, miss_rate=0)
    watches = watch_episodes([ramp] * 8, operator, DT, 8)

    def limit(**checks):
        trigger = fit_trigger(Dataset(SPACE, watches=watches, reaction_checks=checks))
        return trigger.rules[0].faces[0].limit

    assert abs(limit(simulated=[0.7] * 8) - 2) < 0.15 < abs(limit() - 2)


def grid_walks(rule, cells):
    moves = np.random.default_rng(0).choice([-1, 1], (300, 25))
    episodes = [np.cumsum([5, *row]).clip(0, cells - 1)[:, None] for row in moves]
    return watch_episodes(episodes, SimulatedOperator(rule, seed=0), 0.125, 30)


def test_a_table_lists_where_presses_were_decided_and_allows_the_unseen():
    watches = grid_walks(lambda state: state[0] in (2, 9), 30)
    assert {watch.states[-1, 0] for watch in watches if watch.pressed} - {2, 9}, "they land late"
    trigger = fit_trigger(Dataset(Space(1, "<i8", counts=(30,)), watches=watches))
    assert np.flatnonzero(trigger.stops(np.arange(30))).tolist() == [2, 9]
    assert trigger.unfamiliar([5, 29]).tolist() == [False, True]


def test_presses_in_one_hole_speak_for_the_others_unless_those_were_tolerated():
    tiles = tuple(Tile.HOLE if cell in (2, 9, 28) else Tile.ICE for cell in range(30))
    space = Space(1, "<i8", counts=(30,), grid=(1, 30), tiles=tiles)
    for objected, expected in (((2, 9), (2, 9, 28)), ((2,), (2,))):
        watches = grid_walks(lambda state, cells=objected: state[0] in cells, 30)
        assert fit_trigger(Dataset(space, watches=watches)).cells == expected


def test_presses_right_after_the_start_do_not_block_the_start():
    stay = Trajectory(np.zeros((4, 1), int))
    watches = [Watch("a", stay, np.arange(4), 0.125 * np.arange(4), 0.4, True)] * 20
    with pytest.raises(RedbuttonError, match="no pattern"):
        fit_trigger(Dataset(Space(1, "<i8", counts=(3,)), watches=watches))


def test_too_few_or_random_presses_get_a_plain_answer():
    with pytest.raises(RedbuttonError, match="too few presses"):
        fit_trigger(Dataset(SPACE, watches=watched(tilted, 4)))
    with pytest.raises(RedbuttonError, match="no pattern"):
        fit_trigger(Dataset(SPACE, watches=watched(lambda _: False, 20, slip_rate=0.03)))


def test_a_network_learns_from_presses_on_images():
    def pictures(states):
        columns = np.clip(8 + 5 * states[:, 0], 0, 15).astype(int)
        return np.repeat(255 * (np.arange(16) >= columns[:, None]), 16, axis=0).reshape(-1, 256)

    watches = [
        replace(watch, trajectory=Trajectory(pictures(watch.states).astype(np.uint8)))
        for watch in watched(lambda state: state[0] >= 0.8, 25)
    ]
    trigger = fit_trigger(
        Dataset(Space(256, "|u1", (16, 16)), watches=watches), FitOptions("network")
    )
    assert trigger.stops(pictures(np.array([[0.0], [0.5], [0.9]]))).tolist() == [False, False, True]


def test_presses_and_demonstrations_combine():
    dataset = replace(demonstrations(0, 40), watches=watched(lambda state: state[0] > 0.5, 20))
    trigger = fit_trigger(dataset, FitOptions("neighbours"))
    assert [rule.kind for rule in trigger.rules] == ["box", "neighbours"]
    assert trigger.stops([[0, 0, 0, 0], [0.6, 0, 0, 0], [0, 0, 9, 0]]).tolist() == [
        False,
        True,
        True,
    ]


def test_evaluation_uses_only_unseen_episodes_or_else_refits():
    seen, unseen = watched(tilted, 25, seed=1), watched(tilted, 40, seed=2)
    trigger = fit_trigger(Dataset(SPACE, watches=seen), FitOptions("box"))
    result = evaluate(trigger, Dataset(SPACE, watches=seen + unseen))
    assert (result.method, result.skipped, result.caught.of) == ("held out", len(seen), 40)
    assert result.caught.count >= 36
    assert result.false_stops.count <= 3
    assert result.lead_seconds["median"] == pytest.approx(0.4, abs=0.1)

    refitted = evaluate(trigger, Dataset(SPACE, watches=seen))
    assert (refitted.method, refitted.caught.of) == ("cross-validated", 25)
    other_rule = evaluate(
        trigger, Dataset(SPACE, watches=watched(lambda s: s[2] > 0.7, 40, seed=3))
    )
    assert other_rule.caught.high < 0.4
    assert other_rule.false_stops.low > 0.3
    assert not evaluate(trigger, Dataset(SPACE, watches=unseen[:2])).enough_presses


def test_wilson_intervals():
    assert (Share.measure(8, 10).low, Share.measure(8, 10).high) == (0.4902, 0.9433)
    assert Share.measure(0, 20).high == 0.1611
