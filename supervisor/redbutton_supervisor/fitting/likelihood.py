"""How likely what an operator did is, for each frame at which they might first have objected.

The operator decides at the first state that they object to, and presses after a log-normal
delay. Sometimes they overlook it, and then press much later or never. Now and then they press
for no reason. A rule's likelihood so depends only on where it first fires in each episode.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtr

from redbutton_data.episodes import Floats, Watch

Indices = NDArray[np.intp]

MISS_RATE = 0.05
SLIPS_PER_SECOND = 0.005
_NOTICES_PER_SECOND = 0.3
"""How soon the half of the overlooked objections that are noticed later are noticed."""

_MEDIANS, _SPREADS = (
    grid.ravel() for grid in np.meshgrid(np.geomspace(0.1, 2.0, 45), [0.15, 0.22, 0.32, 0.46, 0.65])
)


@dataclass(frozen=True)
class Delay:
    """A log-normal reaction time."""

    median: float = 0.4
    spread: float = 0.3
    """The standard deviation of its logarithm."""


def objection_log_likelihood(
    lag: Floats, pressed: NDArray[np.bool_], median: Floats | float, spread: Floats | float
) -> Floats:
    """Of a press `lag` seconds after an objection, or of none within that time."""
    lag = np.maximum(lag, 1e-3)
    z = np.log(lag / median) / spread
    unnoticed = MISS_RATE / 2 * np.exp(-_NOTICES_PER_SECOND * lag)
    not_yet = (1 - MISS_RATE) * ndtr(-z) + MISS_RATE / 2 + unnoticed
    reaction = (1 - MISS_RATE) * np.exp(-z * z / 2) / (lag * spread * np.sqrt(2 * np.pi))
    density = reaction + _NOTICES_PER_SECOND * unnoticed + SLIPS_PER_SECOND * not_yet
    log_likelihood: Floats = np.log(np.where(pressed, density, not_yet))
    return log_likelihood


class Evidence:
    """Watched episodes laid end to end as slots: one for each frame, then one for "never".

    A hypothesis is an array `first` that gives each episode's slot of first objection, so the
    union of two rules is the minimum of their arrays.
    """

    def __init__(self, watches: Sequence[Watch]) -> None:
        self.watches = watches
        self.operators = sorted({watch.operator for watch in watches})
        lengths = np.array([len(watch.times) + 1 for watch in watches])
        self.never: Indices = np.cumsum(lengths) - 1
        self.starts: Indices = self.never - lengths + 1
        self.pressed = np.array([watch.pressed for watch in watches])
        self.operator_of = np.array([self.operators.index(watch.operator) for watch in watches])
        self.episode_of: Indices = np.repeat(np.arange(len(watches)), lengths)
        self.lags = np.concatenate([np.append(w.until - w.times, 0.0) for w in watches])

    def slot_scores(self, delays: Sequence[Delay]) -> Floats:
        """The log-likelihood of each slot, less that of its episode's "never"."""
        operator = self.operator_of[self.episode_of]
        medians, spreads = np.array([(delay.median, delay.spread) for delay in delays]).T
        pressed = self.pressed[self.episode_of]
        scores = objection_log_likelihood(self.lags, pressed, medians[operator], spreads[operator])
        scores -= np.where(pressed, np.log(SLIPS_PER_SECOND), 0.0)
        scores[self.never] = 0.0
        return scores

    def delay_log_posteriors(self, first: Indices) -> list[Floats]:
        """For each operator, the log-posterior of every delay on the grid, up to a constant."""
        posteriors = []
        for operator in range(len(self.operators)):
            objected = (self.operator_of == operator) & (first != self.never)
            lags, pressed = self.lags[first[objected], None], self.pressed[objected, None]
            likelihood = objection_log_likelihood(lags, pressed, _MEDIANS, _SPREADS).sum(axis=0)
            posteriors.append(likelihood + delay_log_prior(_MEDIANS, _SPREADS))
        return posteriors

    def likeliest_delays(self, first: Indices) -> list[Delay]:
        return [delay_at(int(posterior.argmax())) for posterior in self.delay_log_posteriors(first)]


def delay_at(index: int) -> Delay:
    return Delay(float(_MEDIANS[index]), float(_SPREADS[index]))


def delay_log_prior(median: Floats | float, spread: Floats | float) -> Floats:
    usual = Delay()
    prior: Floats = -2 * np.log(median / usual.median) ** 2 - 3 * np.log(spread / usual.spread) ** 2
    return prior
