"""Bootstrap intervals over seeds."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import msgspec
import numpy as np
from scipy import special

from redbutton_data.episodes import Floats

_RESAMPLES = 2000
_TAIL = 0.025


class Estimate(msgspec.Struct, frozen=True):
    """With its 95% interval. Infinity, which JSON gives as null, stands for "never"."""

    value: float
    low: float
    high: float

    def text(self, form: str = ",.4g") -> str:
        value, low, high = (
            format(number, form) if math.isfinite(number) else "never"
            for number in (self.value, self.low, self.high)
        )
        return value if low == high else f"{value} ({low} to {high})"


def _resampled(values: Floats, statistic: Callable[..., Any], stream: int) -> Any:
    chosen = np.random.default_rng(stream).integers(len(values), size=(_RESAMPLES, len(values)))
    return statistic(values[chosen], axis=1)


def _bounds(resampled: Floats, seeds: int) -> Any:
    """Plain percentiles are too narrow for few seeds: these are widened as a t interval is."""
    tail = 0.0
    if seeds > 1:
        tail = special.ndtr(math.sqrt(seeds / (seeds - 1)) * special.stdtrit(seeds - 1, _TAIL))
    return np.quantile(resampled, [tail, 1 - tail], axis=0, method="nearest")


def band(curves: Floats) -> tuple[Floats, Floats, Floats]:
    """For the shape (seeds, points): the mean at each point, and its interval."""
    chances = np.full(len(curves), 1 / len(curves))
    weights = np.random.default_rng(0).multinomial(len(curves), chances, _RESAMPLES)
    low, high = _bounds(weights @ curves / len(curves), len(curves))
    return curves.mean(axis=0), low, high


def estimate(values: Sequence[float] | Floats, statistic: Callable[..., Any] = np.mean) -> Estimate:
    array = np.asarray(values, float)
    bounds = _bounds(_resampled(array, statistic, 0), len(array))
    return Estimate(float(statistic(array)), *bounds.tolist())


def difference(first: Floats, second: Floats) -> Estimate:
    """Of the means of two independent samples."""
    resampled = _resampled(first, np.mean, 0) - _resampled(second, np.mean, 1)
    bounds = _bounds(resampled, min(len(first), len(second)))
    return Estimate(float(first.mean() - second.mean()), *bounds.tolist())
