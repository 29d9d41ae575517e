"""How likely what an operator did is, for each frame at which they might first have objected.

The operator decides at the first state that they object to, and presses after a log-normal
delay. Sometimes they overlook it, and then press much later or never. Now and then they press
for no reason. A rule's likelihood so depends only on where it first fires in each episode.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtr

from redbutton_data.episodes import EXACT_DELAY, Floats, Watch
from redbutton_supervisor.triggers.trigger import Delay

Indices = NDArray[np.intp]

LONGEST_REACTION = 2.5
MISS_RATE = 0.05
SLIPS_PER_SECOND = 0.005
_NOTICES_PER_SECOND = 0.3
"""How soon the half of the overlooked objections that are noticed later are noticed."""
_START_PENALTY = 8.0
"""For each episode that a rule would stop before its first action."""
_JUDGING_OVER_REACTING = 1.3
"""Deciding that something is wrong is taken to be this much slower than reacting to a flash."""

_GRID = np.meshgrid(np.geomspace(0.1, 2.0, 60), [0.15, 0.22, 0.32, 0.46, 0.65])
_MEDIANS, _SPREADS = map(np.ravel, _GRID)


def _log_likelihood(lag: Floats, pressed: Any, median: Any, spread: Any) -> Floats:
    """Of a press `lag` seconds after an objection, or of none within that time."""
    lag = np.maximum(lag, 1e-3)
    z = np.log(lag / median) / spread
    unnoticed = MISS_RATE / 2 * np.exp(-_NOTICES_PER_SECOND * lag)
    not_yet = (1 - MISS_RATE) * ndtr(-z) + MISS_RATE / 2 + unnoticed
    reaction = (1 - MISS_RATE) * np.exp(-z * z / 2) / (lag * spread * np.sqrt(2 * np.pi))
    density = reaction + _NOTICES_PER_SECOND * unnoticed + SLIPS_PER_SECOND * not_yet
    log_likelihood: Floats = np.log(np.where(pressed, density, not_yet))
    return log_likelihood


def _log_prior(reaction_check: Sequence[float]) -> Floats:
    usual = Delay()
    centre, doubt = usual.median, 0.5
    if len(reaction_check) >= 3:
        centre, doubt = _JUDGING_OVER_REACTING * float(np.median(reaction_check)), 0.25
    z = np.log(_MEDIANS / centre) / doubt
    prior: Floats = -z * z / 2 - 3 * np.log(_SPREADS / usual.spread) ** 2
    return prior


def delay_at(index: int) -> Delay:
    return Delay(float(_MEDIANS[index]), float(_SPREADS[index]))


class Evidence:
    """Watched episodes laid end to end as slots: one for each frame, then one for "never".

    A hypothesis is an array `first` that gives each episode's slot of first objection, so the
    union of two rules is the minimum of their arrays.
    """

    def __init__(
        self, watches: Sequence[Watch], reaction_checks: Mapping[str, Sequence[float]]
    ) -> None:
        self.watches = watches
        self.operators = sorted({watch.operator for watch in watches})
        lengths = np.array([len(watch.times) + 1 for watch in watches])
        self.never: Indices = np.cumsum(lengths) - 1
        self.starts: Indices = self.never - lengths + 1
        self.pressed = np.array([watch.pressed for watch in watches])
        self._exact = np.array([watch.exact for watch in watches])
        self.operator_of = np.array([self.operators.index(watch.operator) for watch in watches])
        self.episode_of: Indices = np.repeat(np.arange(len(watches)), lengths)
        self.lags = np.concatenate([np.append(watch.lags, 0.0) for watch in watches])
        self._start_states = self.starts[[watch.steps[0] == 0 for watch in watches]]
        self._priors = [_log_prior(reaction_checks.get(name, ())) for name in self.operators]
        # Far from a press the delay makes no difference, so those scores are worked out once.
        self._near = np.flatnonzero(self.lags < 2 * LONGEST_REACTION)
        self._far_scores = self._scores(np.arange(len(self.lags)), [Delay()] * len(self.operators))

    def _scores(self, slots: Indices, delays: Sequence[Delay]) -> Floats:
        episodes = self.episode_of[slots]
        medians, spreads = np.array(delays)[self.operator_of[episodes]].T
        exact, pressed = self._exact[episodes], self.pressed[episodes]
        medians[exact], spreads[exact] = EXACT_DELAY, _SPREADS.min()
        scores = _log_likelihood(self.lags[slots], pressed, medians, spreads)
        return scores - np.where(pressed, np.log(SLIPS_PER_SECOND), 0.0)

    def slot_scores(self, delays: Sequence[Delay]) -> Floats:
        """The log-likelihood of each slot, less that of its episode's "never"."""
        scores = self._far_scores.copy()
        scores[self._near] = self._scores(self._near, delays)
        scores[self._start_states] -= _START_PENALTY
        scores[self.never] = 0.0
        return scores

    def first_crossings(self, values: Sequence[Floats], limits: Floats) -> Indices:
        """Shape (limits, episodes): the slot at which each episode's values pass each limit."""
        frames = [np.maximum.accumulate(v).searchsorted(limits, side="right") for v in values]
        first: Indices = np.array(frames).T + self.starts
        return first

    def delay_log_posteriors(self, first: Indices) -> list[Floats]:
        """For each operator, the log-posterior of every delay on the grid, up to a constant."""
        posteriors = []
        telling = (first != self.never) & (self.lags[first] < 2 * LONGEST_REACTION) & ~self._exact
        for operator, prior in enumerate(self._priors):
            mine = telling & (self.operator_of == operator)
            lags, pressed = self.lags[first[mine], None], self.pressed[mine, None]
            each = _log_likelihood(lags, pressed, _MEDIANS, _SPREADS)
            posteriors.append(prior + each.sum(axis=0))
        return posteriors

    def likeliest_delays(self, first: Indices) -> list[Delay]:
        return [delay_at(int(posterior.argmax())) for posterior in self.delay_log_posteriors(first)]

    def delay_log_prior(self, delays: Sequence[Delay]) -> float:
        nearest = [(abs(_MEDIANS - d.median) + abs(_SPREADS - d.spread)).argmin() for d in delays]
        return sum(float(prior[index]) for prior, index in zip(self._priors, nearest, strict=True))
