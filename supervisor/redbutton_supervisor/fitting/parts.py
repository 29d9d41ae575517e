"""The things that a rule is built of, each with its variants and their prior odds."""

from collections.abc import Hashable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtr

from redbutton_data.episodes import Floats
from redbutton_supervisor.fitting.likelihood import LAGS, NEVER, Evidence, first_bins
from redbutton_supervisor.triggers.agreement import LONGEST_REACTION

_MOST_LIMITS = 120
_WAVERS = (0.08, 0.16, 0.28)
"""How far a person's limit may vary between episodes, as a share of its distance from the usual."""
_STEADY_SHARE = 0.55


@dataclass(eq=False)
class Part:
    """Such as a cell, or a limit on some term. A variant is one limit, or a blur of them."""

    meaning: Hashable
    first: NDArray[np.uint8]
    """Shape (limits, episodes): the bin in which each limit is first passed."""
    log_odds: Floats
    """The prior odds of each variant against leaving the part out."""
    limits: Floats
    """The middle of each variant."""
    blurs: NDArray[np.float32] | None = None
    """Shape (variants - limits, limits): the chance of each limit in the later variants."""
    usual: float = 0.0

    def __post_init__(self) -> None:
        self._places = self.first + (NEVER + 1) * np.arange(self.first.shape[1])

    def expected(self, by_bin: NDArray[np.float32]) -> NDArray[np.float32]:
        """From (episodes, bins + 1) to (variants, episodes)."""
        sharp = by_bin.take(self._places)
        return sharp if self.blurs is None else np.concatenate([sharp, self.blurs @ sharp])

    def waiting(self, variant: int) -> Floats:
        """Shape (episodes, bins + 1): the chance that it has not fired before each bin."""
        if self.blurs is None or variant < len(self.first):
            return np.asarray(np.arange(NEVER + 1) <= self.first[variant, :, None], float)
        episodes = self.first.shape[1]
        weights = self.blurs[variant - len(self.first)].repeat(episodes)
        chances = np.bincount(self._places.ravel(), weights, episodes * (NEVER + 1))
        return np.asarray(chances.reshape(episodes, -1)[:, ::-1].cumsum(axis=1)[:, ::-1])

    def sharp(self, variant: int) -> int:
        """The variant with the same limit, and no blur."""
        return int(self.limits[: len(self.first)].searchsorted(self.limits[variant]))


def _limits_worth_trying(evidence: Evidence, peaks: NDArray[np.float32]) -> Floats:
    """Between the extremes that episodes reached shortly before a press."""
    lately = peaks[LAGS < LONGEST_REACTION][:, evidence.pressed]
    reached = np.unique(lately[np.isfinite(lately)]).astype(float)
    if len(reached) <= _MOST_LIMITS and not (reached % 1).any():
        return np.asarray(reached - 0.5)  # They may be codes: allow those that were never seen.
    reached = np.quantile(reached, np.linspace(0, 1, min(len(reached), _MOST_LIMITS)))
    return np.asarray((reached[1:] + reached[:-1]) / 2)


def limit_part(
    evidence: Evidence,
    meaning: Hashable,
    values: NDArray[np.floating],
    log_odds: float,
    *,
    wavers: bool = True,
    natural: float | None = None,
) -> Part:
    """The part "stop when the frames' values pass a limit". `natural` is a likely limit."""
    peaks = evidence.peaks(values[None])
    limits = _limits_worth_trying(evidence, peaks[:, 0])
    known = values[np.isfinite(values)]
    limits = limits[limits > known.min(initial=np.inf)]  # Any lower would only be a timer.
    if natural is not None:
        limits = np.append(limits[limits < natural], natural)
    odds = np.full(len(limits) + 1, log_odds - np.log(max(1, len(limits))))
    odds[-1] = -np.inf
    if natural is not None:
        odds[-2] = log_odds
    edges, limits = (limits[1:] + limits[:-1]) / 2, np.append(limits, np.inf)
    first = first_bins(peaks, limits[None].astype("f4"))[0]
    usual = float(np.median(known[:: 1 + len(known) // 2000])) if len(known) else 0.0
    if not wavers or len(limits) < 12:
        return Part(meaning, first, odds, limits, usual=usual)
    middles = np.tile(limits[1:-1:2], len(_WAVERS))
    widths = np.repeat(_WAVERS, len(middles) // len(_WAVERS)) * abs(middles - usual) + 1e-12
    edges = np.concatenate([[-np.inf], edges, [limits[-2], np.inf]])
    blurs = np.diff(ndtr((edges - middles[:, None]) / widths[:, None])).astype("f4")
    blurs[blurs < 1e-12] = 0  # Or they would be denormal, and slow.
    blurred = np.full(len(middles), log_odds + np.log((1 - _STEADY_SHARE) / len(middles)))
    odds = np.append(odds + np.log(_STEADY_SHARE), blurred)
    return Part(meaning, first, odds, np.append(limits, middles), blurs, usual)


def periods_of(evidence: Evidence) -> tuple[NDArray[np.float32], Floats]:
    """The sets of episodes in which an operator may have held an objection, and their log-priors.

    Nearly always it is all of them. But people take up a new one, or look for another next time.
    """
    count, order = len(evidence.watches), np.arange(len(evidence.watches))
    sessions = np.array([f"{watch.session} {watch.operator}" for watch in evidence.watches])
    latest = list(dict.fromkeys(sessions[::-1].tolist()))[:6]
    by_session = [sessions == one for one in latest] if latest[1:] else []
    by_session += [sessions != one for one in latest] if latest[2:] else []
    presses = np.flatnonzero(evidence.pressed)
    starts = np.unique(presses[np.linspace(0.15, 0.88, 9).dot(len(presses)).astype(int)])
    periods = [np.ones(count, bool), *by_session, *(order >= start for start in starts)]
    priors = [1.0, *[0.3 / len(latest)] * len(by_session), *[0.02 / len(starts)] * len(starts)]
    return np.array(periods, "f4"), np.log(priors)
