"""Choosing a few parts, such as cells or faces, whose union explains the presses."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from redbutton_data.episodes import Floats
from redbutton_supervisor.fitting.likelihood import (
    Delay,
    Evidence,
    Indices,
    delay_at,
    delay_log_prior,
)

_STARTING_MEDIANS = (0.2, 0.3, 0.42, 0.6, 0.9)
_SWEEPS = 60


@dataclass(frozen=True)
class Part:
    """Something that a rule may include, in one of several ordered variants."""

    first: Indices
    """Shape (variants, episodes): the slot at which each variant first fires."""
    log_odds: float
    """The prior odds of including it at all."""


@dataclass(frozen=True)
class Choice:
    variants: dict[int, int]
    """For each included part, its variant."""
    delays: list[Delay]


def _log_sum_exp(values: Floats) -> float:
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
        first = self.parts[part].first
        prior = self.parts[part].log_odds - math.log(len(first))
        gain: Floats = self.scores[np.minimum(first, others)].sum(axis=1)
        return gain - float(self.scores[others].sum()) + prior

    def add_best(self) -> bool:
        others = self.first()
        unused = [part for part in range(len(self.parts)) if part not in self.variants]
        gains = {part: self.gains(part, others) for part in unused}
        best = max(gains, key=lambda part: _log_sum_exp(gains[part]), default=None)
        if best is None or _log_sum_exp(gains[best]) <= 0:
            return False
        self.variants[best] = int(gains[best].argmax())
        return True

    def climb(self) -> None:
        """Add parts while they pay, and swap each for a better one, until nothing changes."""
        for _ in range(10):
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
        total = float(self.scores[self.first()].sum())
        total += sum(float(delay_log_prior(delay.median, delay.spread)) for delay in self.delays)
        for part, variant in self.variants.items():
            gains = self.gains(part, self.first(without=part))
            prior = self.parts[part].log_odds - np.log(len(gains))
            total += prior + _log_sum_exp(gains) - gains[variant]
        return total

    def resample(self, random: np.random.Generator) -> None:
        """One sweep of Gibbs sampling over the parts and the delays."""
        everything = self.first()
        for part in range(len(self.parts)):
            included = self.variants.pop(part, None) is not None
            others = self.first() if included else everything
            drawn = _draw(np.append(self.gains(part, others), 0.0), random)
            everything = others
            if drawn < len(self.parts[part].first):
                self.variants[part] = drawn
                everything = np.minimum(others, self.parts[part].first[drawn])
        posteriors = self.evidence.delay_log_posteriors(everything)
        self.set_delays([delay_at(_draw(posterior, random)) for posterior in posteriors])


def choose(evidence: Evidence, parts: Sequence[Part]) -> Choice:
    """The parts that are more likely in the operator's rule than not, each at its median variant.

    A longer delay with an earlier boundary can explain presses almost as well as the truth, so
    the climb starts from several delays. Sampling from the best of them then averages over what
    the presses leave open, and drops parts that only chance put there.
    """
    searches = []
    for median in _STARTING_MEDIANS:
        searches.append(_Search(evidence, parts, [Delay(median)] * len(evidence.operators)))
        searches[-1].climb()
    search = max(searches, key=_Search.log_posterior)

    random = np.random.default_rng(0)
    samples = []
    for _ in range(_SWEEPS):
        search.resample(random)
        samples.append(dict(search.variants))
    counts = Counter(part for sample in samples for part in sample)
    search.variants = {
        part: int(np.median([sample[part] for sample in samples if part in sample]))
        for part, count in sorted(counts.items())
        if count > _SWEEPS / 2
    }
    return Choice(search.variants, evidence.likeliest_delays(search.first()))
