"""Choosing a few parts, such as cells or faces, whose union explains the presses."""

from collections import Counter
from collections.abc import Sequence
from itertools import compress
from typing import NamedTuple

import numpy as np

from redbutton_data.episodes import Floats
from redbutton_supervisor.fitting.likelihood import LONGEST_REACTION, Evidence, Indices, delay_at
from redbutton_supervisor.triggers.trigger import Delay

_STARTING_MEDIANS = (0.2, 0.3, 0.42, 0.6, 0.9)
_SWEEPS = 80
_MARGIN = 0.5
"""The log-odds by which a part must pay for itself."""
_MOST_LIMITS = 160


class Part(NamedTuple):
    """Something that a rule may include, in one of several ordered variants."""

    first: Indices
    """Shape (variants, episodes): the slot at which each variant first fires."""
    log_odds: Floats
    """The prior odds of each variant against leaving the part out."""


class Choice(NamedTuple):
    variants: dict[int, int]
    """For each included part, its variant. The least needed part comes first."""
    delays: list[Delay]


def _log_sum_exp(values: Floats) -> float:
    """SciPy's takes 14 times as long on arrays this short, and the search calls it most."""
    top = values.max()
    return float(top + np.log(np.exp(values - top).sum()))


def _draw(log_weights: Floats, random: np.random.Generator) -> int:
    return int((log_weights + random.gumbel(size=len(log_weights))).argmax())


class _Search:
    def __init__(self, evidence: Evidence, parts: Sequence[Part], delays: list[Delay]) -> None:
        self.evidence = evidence
        self.parts = parts
        self.variants: dict[int, int] = {}
        self.set_delays(delays)

    def set_delays(self, delays: list[Delay]) -> None:
        self.delays = delays
        self.scores = self.evidence.slot_scores(delays)

    def first(self, without: int | None = None) -> Indices:
        chosen = [self.parts[p].first[v] for p, v in self.variants.items() if p != without]
        first: Indices = np.minimum.reduce([self.evidence.never, *chosen])
        return first

    def gains(self, part: int, others: Indices) -> Floats:
        """The log-posterior odds of each variant of `part` against leaving it out."""
        first, log_odds = self.parts[part]
        gain: Floats = self.scores.take(np.minimum(first, others)).sum(axis=1)
        return gain - float(self.scores[others].sum()) + log_odds

    def worth(self, part: int) -> float:
        return _log_sum_exp(self.gains(part, self.first(without=part)))

    def add_best(self) -> bool:
        others = self.first()
        unused = [part for part in range(len(self.parts)) if part not in self.variants]
        gains = {part: self.gains(part, others) for part in unused}
        best = max(gains, key=lambda part: _log_sum_exp(gains[part]), default=None)
        if best is None or _log_sum_exp(gains[best]) <= _MARGIN:
            return False
        self.variants[best] = int(gains[best].argmax())
        return True

    def climb(self) -> None:
        """Add parts while they pay, and swap each for a better one, until nothing changes."""
        for _ in range(6):
            before = dict(self.variants)
            while self.add_best():
                pass
            for part in list(self.variants):
                self.variants.pop(part, None)
                self.add_best()
            self.set_delays(self.evidence.likeliest_delays(self.first()))
            if self.variants == before:
                return

    def log_posterior(self) -> float:
        total = float(self.scores[self.first()].sum()) + self.evidence.delay_log_prior(self.delays)
        for part, variant in self.variants.items():
            gains = self.gains(part, self.first(without=part))
            total += self.parts[part].log_odds[variant] + _log_sum_exp(gains) - gains[variant]
        return total

    def resample(self, parts: Sequence[int], log_out: float, random: np.random.Generator) -> None:
        """One sweep of Gibbs sampling over these parts and the delays.

        `log_out` is the log-weight of leaving a part out.
        """
        everything = self.first()
        for part in parts:
            included = self.variants.pop(part, None) is not None
            others = self.first() if included else everything
            drawn = _draw(np.append(self.gains(part, others), log_out), random)
            everything = others
            if drawn < len(self.parts[part].first):
                self.variants[part] = drawn
                everything = np.minimum(others, self.parts[part].first[drawn])
        posteriors = self.evidence.delay_log_posteriors(everything)
        self.set_delays([delay_at(_draw(posterior, random)) for posterior in posteriors])


def choose(
    evidence: Evidence, parts: Sequence[Part], start: list[Delay] | None = None, sure: float = 0
) -> Choice:
    """The likeliest parts, each at its median variant.

    A longer delay with an earlier boundary can explain presses almost as well as the truth, so
    unless a `start` is given the climb starts from several delays. Sampling from the best of them
    then averages over what the presses leave open. With `sure`, parts come and go in the samples
    too, and those are kept that are in the operator's rule with at least that probability.
    """
    usual = [[Delay(median)] * len(evidence.operators) for median in _STARTING_MEDIANS]
    searches = [_Search(evidence, parts, delays) for delays in ([start] if start else usual)]
    for search in searches:
        search.climb()
    search = max(searches, key=_Search.log_posterior)

    random, samples = np.random.default_rng(0), []
    open_parts = range(len(parts)) if sure else list(search.variants)
    for _ in range(_SWEEPS // 4 if start else _SWEEPS):
        search.resample(open_parts, 0.0 if sure else -np.inf, random)
        samples.append(dict(search.variants))
    search.variants = {
        part: int(np.median([sample[part] for sample in samples if part in sample]))
        for part, count in sorted(Counter(part for sample in samples for part in sample).items())
        if count > sure * len(samples)
    }
    search.set_delays(evidence.likeliest_delays(search.first()))
    by_need = sorted(search.variants, key=search.worth)
    return Choice({part: search.variants[part] for part in by_need}, search.delays)


def limit_part(
    evidence: Evidence, values: Sequence[Floats], log_odds: float
) -> tuple[Part, Floats]:
    """The part "stop when these values pass a limit", and the limit of each of its variants.

    Limits are tried between the extremes that episodes reached shortly before a press.
    """
    pressed = compress(zip(values, evidence.watches, strict=True), evidence.pressed)
    lately = [np.maximum.accumulate(v)[watch.lags < LONGEST_REACTION] for v, watch in pressed]
    reached = np.unique(np.concatenate(lately))
    if len(reached) <= _MOST_LIMITS and not (reached % 1).any():
        limits = reached[1:] - 0.5  # Whole numbers may be codes: allow those that were never seen.
    else:
        reached = np.quantile(reached, np.linspace(0, 1, min(len(reached), _MOST_LIMITS)))
        limits = (reached[1:] + reached[:-1]) / 2
    limits = limits if len(limits) else np.array([np.inf])
    odds = np.full(len(limits), log_odds - np.log(len(limits)))
    return Part(evidence.first_crossings(values, limits), odds), limits


def best_threshold(
    evidence: Evidence, values: Floats, start: list[Delay], leeway: float = 0.0
) -> tuple[float, Indices, list[Delay]]:
    """The threshold on each slot's value that best explains the presses, its `first`, the delays.

    It is then raised for as long as that costs less than `leeway` in log-likelihood.
    """
    episodes = [values[a:b] for a, b in zip(evidence.starts, evidence.never, strict=True)]
    part, limits = limit_part(evidence, episodes, log_odds=0.0)
    choice = choose(evidence, [part], start)
    if not choice.variants:
        return np.inf, evidence.never, choice.delays
    variant = choice.variants[0]
    if leeway:
        fits = evidence.slot_scores(choice.delays)[part.first].sum(axis=1)
        variant = int(np.flatnonzero(fits >= fits[variant] - leeway)[-1])
    return float(limits[variant]), part.first[variant], choice.delays
