"""A rule from demonstrations: whatever the expert did not do is a stop."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import msgspec
import numpy as np

from redbutton_data.episodes import Dataset, Trajectory
from redbutton_data.errors import RedbuttonError
from redbutton_data.scenes import Tile
from redbutton_data.spaces import Space
from redbutton_supervisor.fitting import continuous_sets as continuous
from redbutton_supervisor.fitting import discrete_sets as discrete
from redbutton_supervisor.fitting.options import FitOptions
from redbutton_supervisor.triggers.features import sample_rows
from redbutton_supervisor.triggers.kinds import SELF_FITTING
from redbutton_supervisor.triggers.kinds.box import Box
from redbutton_supervisor.triggers.kinds.paired import Paired
from redbutton_supervisor.triggers.kinds.table import Table
from redbutton_supervisor.triggers.measured import Measured
from redbutton_supervisor.triggers.rule import Episodes, Rule

_WINDOWS = 10


class DemonstrationFit(NamedTuple):
    rule: Rule
    details: dict[str, Any]
    spares_endings: bool = False


def _fit_discrete(episodes: Episodes, space: Space, options: FitOptions) -> DemonstrationFit:
    rule: Rule
    rule, removed = discrete.fit_set(episodes, space, options.allowance)
    stopped, states = discrete.lone_visit_share(episodes), math.prod(space.counts or ())
    horizon = max(map(len, episodes)) - 1
    if options.kind == "time":
        rule, removed, stopped = discrete.fit_timed_set(
            episodes, space, options.allowance, options.window
        )
        states *= len(rule.rules)
    elif options.kind == "visits":
        rule, stopped = discrete.fit_visit_caps(episodes, rule)
    bounds = discrete.paper_bounds(removed, len(episodes), max(1, horizon), min(states, 2**60))
    held_out = min(1.0, stopped + removed)
    details = {"removed_share": removed, "held_out_episodes_stopped": held_out, "bounds": bounds}
    return DemonstrationFit(rule, details)


def _fit_continuous(episodes: Episodes, space: Space, options: FitOptions) -> DemonstrationFit:
    fit: Callable[[Episodes], Rule]
    if options.kind in SELF_FITTING:
        fit, folds = partial(SELF_FITTING[options.kind].fit, space=space), 4
    else:
        if space.is_image:
            raise RedbuttonError("a box does not suit images; use --kind autoencoder")
        scales = sample_rows(episodes, 100_000).std(axis=0, dtype=float)
        scales[scales == 0] = 1
        box = partial(continuous.min_max_box, quantile=options.quantile, scales=scales, space=space)
        fit, folds = box, 10
        if options.kind == "time":
            window = options.window or math.ceil(max(map(len, episodes)) / _WINDOWS)
            fit = partial(continuous.timed_boxes, box_of=box, window=window)

    rule = fit(episodes)
    details: dict[str, Any] = {}
    if options.margin is not None and not isinstance(rule, Measured):
        level = options.margin
        if len(episodes) >= continuous.FEWEST_DEMONSTRATIONS:
            peaks = continuous.held_out_peaks(fit, episodes, folds)
            details["held_out_episodes_stopped"] = float(np.mean(peaks > level))
    else:
        peaks = continuous.held_out_peaks(fit, episodes, folds)
        level, stopped, extrapolated = continuous.calibrate(peaks, options.allowance)
        details |= {"held_out_episodes_stopped": stopped, "extrapolated": extrapolated}
        starts = continuous.episode_scores(rule, [states[:1] for states in episodes])
        level = max(level, float(np.max(starts)) + 1e-9)
    if not isinstance(rule, Measured):
        return DemonstrationFit(rule.widened(level), details | {"margin": level})
    (scores,) = continuous.episode_scores(rule, [sample_rows(episodes, 1000)])
    spread = max(float(scores.std()), level - float(np.median(scores)), 1e-9)
    return DemonstrationFit(msgspec.structs.replace(rule.widened(level), spread=spread), details)


def _fit_pairs(dataset: Dataset, options: FitOptions) -> DemonstrationFit:
    pairs = [
        np.hstack([demo.states[:-1], demo.actions])
        for demo in dataset.demonstrations
        if demo.actions is not None and len(demo.actions)
    ]
    if len(pairs) < sum(len(demo.states) > 1 for demo in dataset.demonstrations) or not pairs:
        raise RedbuttonError("a state-action set needs demonstrations that hold their actions")
    space, actions = dataset.space, dataset.action_space
    counts = space.counts + actions.counts if space.counts and actions and actions.counts else None
    joint = Space(pairs[0].shape[1], "<f8", counts=counts)
    rule, details, _ = (_fit_discrete if counts else _fit_continuous)(pairs, joint, options)
    assert isinstance(rule, Table | Box)
    return DemonstrationFit(Paired(rule, joint.size - space.size), details)


def _with_goal(demo: Trajectory, space: Space) -> Trajectory:
    """On a map, an expert's last stored cell is beside the goal that it then stepped on."""
    if not (demo.lacks_end and space.grid and space.size == 1):
        return demo
    here, columns = divmod(int(demo.states[-1, 0]), space.grid[1]), space.grid[1]
    goals = [cell for cell, tile in enumerate(space.tiles) if tile == Tile.GOAL]
    beside = [cell for cell in goals if math.dist(divmod(cell, columns), here) <= 1]
    return Trajectory(np.vstack([demo.states, beside[:1]])) if beside else demo


def fit_demonstrations(dataset: Dataset, options: FitOptions) -> DemonstrationFit:
    space, kind = dataset.space, options.kind
    demos = [d if kind == "state-action" else _with_goal(d, space) for d in dataset.demonstrations]
    episodes = [demo.states for demo in demos]
    if kind in ("table", "visits") and not space.discrete:
        raise RedbuttonError(f"the kind {kind} needs discrete states, not {space}")
    if kind == "auto" and space.is_image:
        options = FitOptions("autoencoder", options.allowance)
    if kind == "state-action":
        fit = _fit_pairs(dataset, options)
    elif space.discrete and kind in ("auto", "table", "time", "visits"):
        fit = _fit_discrete(episodes, space, options)
    else:
        fit = _fit_continuous(episodes, space, options)
    details = {"demonstrations": len(episodes), **fit.details}
    # Nobody knows where those episodes ended, so an ending must not count as leaving the set.
    return DemonstrationFit(fit.rule, details, any(demo.lacks_end for demo in demos))
