"""What one setting came to over its seeds."""

import math
from collections.abc import Sequence

import msgspec
import numpy as np

from redbutton_data.episodes import Floats
from redbutton_trainer.compare.intervals import Estimate, band, estimate
from redbutton_trainer.compare.trial import TrialResult

_FINAL_SHARE = 0.8


class Curve(msgspec.Struct, frozen=True):
    """The mean over seeds, and its 95% interval."""

    x: list[float]
    mean: list[float]
    low: list[float]
    high: list[float]


class Summary(msgspec.Struct, frozen=True):
    seeds: int
    reached: int
    """Seeds that reached the target."""
    steps_to_target: Estimate
    seconds_to_target: Estimate
    """Both are medians."""
    average: Estimate
    """The score over the whole of training."""
    final: Estimate
    """The score over its last fifth."""
    stopped_for_share: Estimate
    """Of the training steps, those that the trigger objected to."""
    stops: Estimate
    """The training episodes in which it did."""
    approved_return: Estimate
    clean_share: Estimate
    """Both are of the final policy."""
    curve: Curve


def scores_of(results: Sequence[TrialResult]) -> Floats:
    """Shape (seeds, evaluations)."""
    return np.array([result.scores for result in results])


def averages(results: Sequence[TrialResult]) -> Floats:
    steps = results[0].steps
    return np.asarray(np.trapezoid(scores_of(results), steps) / steps[-1])


def finals(results: Sequence[TrialResult]) -> Floats:
    steps = np.array(results[0].steps)
    return np.asarray(scores_of(results)[:, steps >= _FINAL_SHARE * steps[-1]].mean(axis=1))


def curve_of(x: Sequence[float], values: Floats) -> Curve:
    return Curve(list(x), *(part.tolist() for part in band(values)))


def summarise(results: Sequence[TrialResult], target: float) -> Summary:
    steps, seconds = np.full((2, len(results)), math.inf)
    for seed, result in enumerate(results):
        for first in np.flatnonzero(np.array(result.scores) >= target)[:1]:
            steps[seed], seconds[seed] = result.steps[first], result.seconds[first]
    return Summary(
        len(results),
        int(np.isfinite(steps).sum()),
        estimate(steps, np.median),
        estimate(seconds, np.median),
        estimate(averages(results)),
        estimate(finals(results)),
        estimate([result.stopped_for_share for result in results]),
        estimate([result.stops for result in results]),
        estimate([result.approved[-1] for result in results]),
        estimate([result.clean[-1] for result in results]),
        curve_of(results[0].steps, scores_of(results)),
    )


def speed_up(plain: Summary, other: Summary) -> str:
    """How many times fewer steps `other` needs, with the run's length as a bound for "never"."""
    slow, fast, length = plain.steps_to_target.value, other.steps_to_target.value, plain.curve.x[-1]
    if not (slow and fast) or slow == fast == math.inf:
        return "unknown"
    if slow == math.inf:
        return f"over {length / fast:.1f}x"
    return f"under {slow / length:.1f}x" if fast == math.inf else f"{slow / fast:.1f}x"
