"""Support sets of continuous states, widened until they let held-out expert episodes through.

The allowance is a share of episodes, not of steps: a share of steps compounds over an episode.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import msgspec
import numpy as np

from redbutton_data.episodes import Floats
from redbutton_data.errors import RedbuttonError
from redbutton_data.spaces import Space
from redbutton_supervisor.triggers.features import sample_rows
from redbutton_supervisor.triggers.judging import Judge
from redbutton_supervisor.triggers.kinds.box import Box, Face
from redbutton_supervisor.triggers.kinds.timed import Timed
from redbutton_supervisor.triggers.rule import Episodes, Rule

FEWEST_DEMONSTRATIONS = 3
_MOST_HELD_OUT_STATES = 400_000
_AT_BOUND = 0.02
"""In standard deviations."""


class Calibrated(NamedTuple):
    level: float
    """The score to widen the set to."""
    stopped_share: float
    """Of held-out episodes, at that level."""
    extrapolated: bool
    """Whether there were too few episodes to observe the allowance."""


def _at_own_bound(face: Face, space: Space) -> bool:
    """Such a face could stop only the bound itself, which is often the goal.

    Where the bounds are not known, a value that comes just short of 1 is taken for a cosine.
    """
    bounds = space.high if face.stop == "above" else space.low
    bound = bounds[face.index] if bounds else None
    if bound is None:
        return 0 <= 1 - face.sign * face.limit < _AT_BOUND**2 * face.scale and not space.discrete
    return face.sign * (bound - face.limit) < _AT_BOUND * face.scale


def min_max_box(episodes: Episodes, quantile: float, scales: Floats, space: Space) -> Box:
    if quantile:
        low, high = np.quantile(sample_rows(episodes, 200_000), [quantile, 1 - quantile], axis=0)
    else:
        low = np.min([states.min(axis=0) for states in episodes], axis=0)
        high = np.max([states.max(axis=0) for states in episodes], axis=0)
    faces = []
    for index, (least, most, scale) in enumerate(zip(low, high, scales, strict=True)):
        faces.append(Face(index, "below", float(least), float(scale)))
        faces.append(Face(index, "above", float(most), float(scale)))
    return Box(tuple(face for face in faces if not _at_own_bound(face, space)))


def timed_boxes(episodes: Episodes, box_of: Callable[[Episodes], Box], window: int) -> Timed:
    """A box for each window that half of the episodes reach, then one box for all later steps."""
    boxes = []
    for start in range(0, int(np.median([len(states) for states in episodes])), window):
        pieces = [states[start : start + window] for states in episodes if len(states) > start]
        boxes.append(box_of(pieces))
    return Timed(window, (*boxes, box_of(episodes)))


def episode_scores(rule: Rule, episodes: Episodes) -> list[Floats]:
    judge = Judge(episodes[0].shape[1], [msgspec.to_builtins(rule)])
    return [judge.scores(states) for states in episodes]


def held_out_peaks(fit: Callable[[Episodes], Rule], episodes: Episodes, folds: int) -> Floats:
    """Each episode's highest score under a set that was fitted without it."""
    if len(episodes) < FEWEST_DEMONSTRATIONS:
        raise RedbuttonError(
            f"too few demonstrations: setting a boundary needs at least {FEWEST_DEMONSTRATIONS}, "
            f"not {len(episodes)}; a box with --margin needs only one"
        )
    folds = min(folds, len(episodes))
    share = _MOST_HELD_OUT_STATES / sum(map(len, episodes))
    judged = max(200, math.ceil(share * len(episodes)))
    peaks: list[float] = []
    for fold in range(folds):
        rule = fit([states for index, states in enumerate(episodes) if index % folds != fold])
        peaks += map(np.max, episode_scores(rule, episodes[fold:judged:folds]))
    return np.sort(peaks)


def calibrate(peaks: Floats, allowance: float) -> Calibrated:
    """The level that a fresh expert episode exceeds with probability `allowance`.

    Of n held-out episodes, a fresh one beats the k-th highest with probability k / (n + 1). Below
    1 / (n + 1) there is nothing to observe, and the level follows an exponential tail instead.
    """
    if not 0 < allowance < 1:
        raise RedbuttonError(
            f"for continuous states the allowance is a share of episodes, above 0 and below 1, "
            f"not {allowance}"
        )
    rank = (len(peaks) + 1) * allowance + 1e-9
    if rank >= 1:
        level = float(peaks[-int(rank)])
    else:
        middle = float(np.median(peaks))
        level = float(peaks[-1] - np.mean(peaks[peaks >= middle] - middle) * math.log(rank))
    return Calibrated(level + 1e-9, float(np.mean(peaks > level)), rank < 1)
