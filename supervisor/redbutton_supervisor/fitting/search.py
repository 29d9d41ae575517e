"""Choosing a few parts, such as cells or limits, whose union explains the presses."""

import copy
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from redbutton_data.episodes import Floats
from redbutton_supervisor.fitting.likelihood import NEVER, Evidence, Habits
from redbutton_supervisor.fitting.parts import Part, periods_of

_SWEEPS = 80
_MARGIN = 0.5
"""The log-odds by which a part must pay for itself."""
_DELAY_PLACES = range(2, 17, 2)
_NEGLIGIBLE = 6.0
_BLURRED_LEEWAY = 0.25
"""The likelihood of a blurred limit is flatter, so the same leeway would move it much further."""


class Pick(NamedTuple):
    variant: int
    period: int


def log_sum_exp(values: NDArray[np.floating]) -> float:
    """SciPy's takes 14 times as long on arrays this short, and the search calls it most."""
    top = values.max()
    return float(top + np.log(np.exp(values - top).sum())) if top > -np.inf else -np.inf


def best_pick(gains: Floats) -> Pick:
    return Pick(*divmod(int(gains.argmax()), gains.shape[1]))


def _chances(waiting: Floats) -> Floats:
    chances = waiting.copy()
    chances[:, :-1] -= waiting[:, 1:]
    return chances


def weighted_median(values: Floats, log_weights: Floats) -> int:
    """Its place among the values."""
    order = np.argsort(values, kind="stable")
    sums = np.exp(log_weights[order] - log_weights.max()).cumsum()
    return int(order[sums.searchsorted(sums[-1] / 2)])


class Search:
    """A rule under construction, and the habits that go with it."""

    def __init__(self, evidence: Evidence, habits: list[Habits]) -> None:
        self.evidence = evidence
        self.picks: dict[Part, Pick] = {}
        self._waiting: dict[Part, Floats] = {}
        self._periods, self.period_priors = periods_of(evidence)
        self.counted = np.ascontiguousarray((self._periods * evidence.used).T)
        """Shape (episodes, periods)."""
        self.set_habits(habits)

    def copy(self) -> Self:
        other = copy.copy(self)
        other.picks, other._waiting = dict(self.picks), dict(self._waiting)
        return other

    def set_habits(self, habits: list[Habits]) -> None:
        self.habits, self._likelihoods = habits, self.evidence.likelihoods(habits)

    def refit_habits(self, *, keep_medians: bool = False) -> None:
        found = self.evidence.likeliest_habits(
            self.chances(), self.habits, keep_medians=keep_medians
        )
        self.set_habits(found)

    def put(self, part: Part, pick: Pick) -> None:
        waiting = part.waiting(pick.variant)
        waiting[self._periods[pick.period] == 0] = 1
        self.picks[part], self._waiting[part] = pick, waiting

    def drop(self, part: Part) -> None:
        del self.picks[part], self._waiting[part]

    def _all_waiting(self, without: Part | None = None) -> Floats:
        waiting = np.ones_like(self._likelihoods)
        for part, own in self._waiting.items():
            if part is not without:
                waiting *= own
        return waiting

    def chances(self) -> Floats:
        return _chances(self._all_waiting())

    def first(self) -> NDArray[np.uint8]:
        """The bin in which the rule, as it would be enforced, fires in each episode."""
        each = [part.first[part.sharp(pick.variant)] for part, pick in self.picks.items()]
        return np.asarray(np.min([np.full(len(self.counted), NEVER), *each], axis=0))

    def ratios(self, without: Part | None = None) -> NDArray[np.float32]:
        """How much likelier each episode becomes, if one more part fires in each bin."""
        waiting = self._all_waiting(without)
        explained = _chances(waiting) * self._likelihoods
        with_it = np.cumsum(explained, axis=1) - explained + waiting * self._likelihoods
        return np.asarray(np.clip(with_it / with_it[:, -1:], 1e-12, 1e12), "f4")

    def gains(self, part: Part, ratios: NDArray[np.float32] | None = None) -> Floats:
        """Shape (variants, periods): the log-posterior odds against leaving the part out."""
        ratios = self.ratios(part) if ratios is None else ratios
        totals = np.log(part.expected(ratios)) @ self.counted
        return np.asarray(totals + part.log_odds[:, None] + self.period_priors)

    def worth(self, part: Part) -> float:
        return log_sum_exp(self.gains(part))

    def support(self, part: Part) -> int:
        """The presses that it explains, and the other parts do not."""
        variant, period = self.picks[part]
        clearly = part.expected(self.ratios(part))[variant] > 3
        return int((clearly * self.evidence.pressed * self.counted[:, period]).sum())

    def rank(self, parts: Iterable[Part], without: Part | None = None) -> dict[Part, float]:
        """The worth of each, as an addition or in another's place. The best comes first."""
        ratios = self.ratios(without)
        free = (part for part in parts if part is without or part not in self.picks)
        worths = {part: log_sum_exp(self.gains(part, ratios)) for part in free}
        return dict(sorted(worths.items(), key=lambda pair: -pair[1]))

    def add_best(self, parts: Iterable[Part]) -> bool:
        for part, worth in self.rank(parts).items():
            if worth > _MARGIN:
                self.put(part, best_pick(self.gains(part)))
            return worth > _MARGIN
        return False

    def climb(self, parts: Sequence[Part]) -> None:
        """Add parts while they pay, and swap each for a better one, until nothing changes."""
        for _ in range(5):
            before = dict(self.picks)
            for part in list(self.picks):
                self.drop(part)
                self.add_best(parts)
            while self.add_best(parts):
                pass
            self.refit_habits()
            if self.picks == before:
                return

    def log_posterior(self) -> float:
        fits = np.log(np.vecdot(self.chances(), self._likelihoods))
        total = float(fits[self.evidence.used].sum()) + self.evidence.log_prior(self.habits)
        for part, pick in self.picks.items():
            gains = self.gains(part)
            prior = part.log_odds[pick.variant] + self.period_priors[pick.period]
            total += prior + log_sum_exp(gains) - gains[pick]
        return total

    def forecast(self, parts: Sequence[Part]) -> Floats:
        """Each episode's log-likelihood, averaged over what might stand for the least sure part."""
        least = min(self.picks, key=self.worth, default=None)
        ratios, others = self.ratios(least), _chances(self._all_waiting(least))
        free = [
            part
            for part in dict.fromkeys([*parts, *self.picks])
            if part is least or part not in self.picks
        ]
        gains = [self.gains(part, ratios) for part in free]
        total = log_sum_exp(np.array([0.0, *map(log_sum_exp, gains)]))
        expected = np.full(len(ratios), np.exp(-total))
        for part, own in zip(free, gains, strict=True):
            weights = np.exp(own - total)
            held = weights @ self._periods
            expected += weights.sum() + (held * (part.expected(ratios) - 1)).sum(axis=0)
        return np.asarray(
            np.log(np.maximum(expected, 1e-12) * np.vecdot(others, self._likelihoods))
        )

    def along_delays(self) -> list[Self]:
        """Itself, and its like with shorter and longer delays, as far as those are plausible.

        A longer delay with an earlier limit explains presses almost as well as the truth does.
        """
        found, best = [self], self.log_posterior()
        for way in (-1, 1):
            other = self
            for _ in _DELAY_PLACES:
                other = other.copy()
                other.set_habits(self.evidence.slower(other.habits, way * _DELAY_PLACES.step))
                other.adjust()
                found.append(other)
                if (score := other.log_posterior()) < best - _NEGLIGIBLE:
                    break
                best = max(best, score)
        return found

    def adjust(self) -> None:
        """Fit the limits, and all habits but the median delays."""
        for part in list(self.picks):
            self.put(part, best_pick(self.gains(part)))
        self.refit_habits(keep_medians=True)

    def settle(self) -> None:
        """Move each limit to the median of its posterior, over all that the presses leave open."""
        others = self.along_delays()
        weights = np.array([other.log_posterior() for other in others])
        for part in list(self.picks):
            each = [other.gains(part) for other in others]
            joint = [gains - log_sum_exp(gains) + w for gains, w in zip(each, weights, strict=True)]
            gains = np.logaddexp.reduce(joint)
            middle = weighted_median(part.limits, np.logaddexp.reduce(gains, axis=1))
            nearest = part.limits == part.limits[middle]
            self.put(part, best_pick(np.where(nearest[:, None], gains, -np.inf)))
        self.refit_habits()

    def sweeps(self, parts: Sequence[Part], count: int) -> Iterator[None]:
        """Gibbs sampling of which to include, of parts with one variant. It yields after each."""
        random = np.random.default_rng(0)
        for _ in range(count):
            ratios = self.ratios()
            for part in parts:
                if part in self.picks:
                    self.drop(part)
                    ratios = self.ratios()
                gains = np.append(self.gains(part, ratios), 0.0)
                drawn = int((gains + random.gumbel(size=len(gains))).argmax())
                if drawn < len(gains) - 1:
                    self.put(part, Pick(0, drawn))
                    ratios = self.ratios()
            self.refit_habits()
            yield

    def keep_sure(self, parts: Sequence[Part], sure: float) -> None:
        """Of parts with one variant, keep those that sampling includes this often."""
        included = Counter[tuple[Part, int]]()
        for _ in self.sweeps(parts, _SWEEPS):
            included.update((part, pick.period) for part, pick in self.picks.items())
        for part in parts:
            counts = [included[part, period] for period in range(len(self._periods))]
            if sum(counts) > sure * _SWEEPS:
                self.put(part, Pick(0, int(np.argmax(counts))))
            elif part in self.picks:
                self.drop(part)
        self.refit_habits()


class Threshold(NamedTuple):
    limit: float
    chances: Floats
    habits: list[Habits]


def best_threshold(
    evidence: Evidence, part: Part, start: list[Habits], leeway: float = 0.0
) -> Threshold:
    """The limit that best explains the presses, then raised while that costs less than `leeway`."""
    search = Search(evidence, start)
    search.climb([part])
    if not search.picks:
        return Threshold(np.inf, search.chances(), search.habits)
    search.settle()
    variant, period = search.picks[part]
    if leeway:
        fits = search.gains(part)[:, period]
        leeway *= 1 if variant == part.sharp(variant) else _BLURRED_LEEWAY
        variant = int(np.where(fits >= fits[variant] - leeway, part.limits, -np.inf).argmax())
    return Threshold(float(part.limits[variant]), search.chances(), search.habits)
