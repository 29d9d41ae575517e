"""The search for a readable rule: some discrete states, and a few limits on signals."""

import copy
import functools
from collections.abc import Iterable
from typing import Self

import numpy as np

from redbutton_data.episodes import Dataset, Floats
from redbutton_supervisor.fitting.cells import Cells, cell_parts
from redbutton_supervisor.fitting.likelihood import Evidence
from redbutton_supervisor.fitting.parts import Part
from redbutton_supervisor.fitting.rules import is_plain
from redbutton_supervisor.fitting.screening import TermPool
from redbutton_supervisor.fitting.search import Search, best_pick, log_sum_exp, weighted_median
from redbutton_supervisor.fitting.signal_table import SignalTable, offered
from redbutton_supervisor.fitting.terms import Term
from redbutton_supervisor.triggers.phrases import is_touch

_SURE_OF_A_STATE = 0.7
_FEWEST_FOR_A_STATE, _FEWEST_FOR_A_LIMIT = 2, 3
"""The presses that only it explains."""
_STARTING_MEDIANS = (0.22, 0.38, 0.65)
_STARTING_MEDIANS_OF_CELLS = (0.2, 0.3, 0.42, 0.58, 0.8)
_FORECAST_SWEEPS = 12
_SHORTLIST, _CONTENDERS = 12, 5
_A_TIE, _WORTH_HIDING = 2.0, 4.0
"""In log-posterior. A rule that the learner cannot observe has to win by the second."""
_NEARBY_WINDOWS = (0.7, 0.85, 1.17, 1.35)
_FINE_WINDOWS = tuple(np.linspace(0.6, 1.4, 17).tolist())


class ReadableFit:
    """All the parts that a rule may have. One serves any choice of its episodes and presses."""

    def __init__(self, dataset: Dataset, evidence: Evidence, kind: str) -> None:
        plain, by_table = kind in ("box", "table"), dataset.space.discrete and kind != "box"
        self._cells = cell_parts(evidence, dataset.space) if by_table else []
        signals = offered(dataset, observed_only=plain)
        table = self.table = SignalTable(dataset, evidence.watches, signals)
        crosses_zero = (table.values.min(axis=1) < 0) & (table.values.max(axis=1) > 0)

        def allows(term: Term) -> bool:
            row = term.rows[0]
            if by_table and table.signals[row].source == "observation":  # Its numbers are names.
                return not plain and term.measure == "range"
            if is_touch(table.signals[row]):
                return term.measure in ("value", "least", "most")
            if plain and (term.steps or term.measure == "from start"):
                return False
            return bool(crosses_zero[row]) or "size" not in term.measure

        self._pool = TermPool(evidence, table, allows, codes=by_table)

    def _contenders(self, search: Search, without: Part | None = None) -> list[Part]:
        """The best few of a shortlist, and of the windows near theirs."""
        pool, vague = self._pool, search.copy()
        vague.set_habits([own._replace(spread=max(own.spread, 4)) for own in search.habits])
        best = list(search.rank(pool.shortlist(vague, _SHORTLIST, without), without))
        families: dict[object, Part] = {}
        for part in search.rank([*best, *self._nearby(best[:3])], without):
            assert isinstance(part.meaning, Term)
            families.setdefault(part.meaning.family, part)
        return list(families.values())[:_CONTENDERS]

    def _climbed(self, search: Search, parts: list[Part]) -> Search:
        near = self._nearby(search.picks)
        search.climb([*dict.fromkeys([*self._cells, *parts, *search.picks, *near])])
        return search

    def _nearby(self, parts: Iterable[Part]) -> list[Part]:
        return [near for part in parts for near in self._pool.other_windows(part, _NEARBY_WINDOWS)]

    def forecast(self, evidence: Evidence, rounds: int) -> Floats:
        """Each episode's log-likelihood, after a quick search of those that are used."""
        if self._cells:  # Which cell is to blame turns on the delay, and is seldom certain.
            search = self._from_several_delays(evidence)
            sampled = [
                evidence.log_likelihoods(search.chances(), search.habits)
                for _ in search.sweeps(self._cells, _FORECAST_SWEEPS)
            ]
            return np.asarray(np.logaddexp.reduce(sampled) - np.log(len(sampled)))
        found = []
        for first in (self, self._plain)[:rounds]:
            search, parts = Search(evidence, evidence.habits_near(0.42, spread=6, misses=2)), []
            for fit in (first, self)[:rounds]:
                parts += fit._contenders(search)
                self._climbed(search, parts)
            found.append((search, parts))
        search, parts = max(found, key=lambda pair: pair[0].log_posterior())
        return search.forecast(parts)

    @functools.cached_property
    def _plain(self) -> Self:
        """A second start: one term that loosely covers two objections can keep both rules out."""
        plain = copy.copy(self)
        plain._pool = self._pool.only(lambda term: is_plain(term, self.table))
        return plain

    def _from_several_delays(self, evidence: Evidence) -> Search:
        def fresh(medians: tuple[float, ...]) -> list[Search]:
            return [Search(evidence, evidence.habits_near(s, misses=2)) for s in medians]

        searches = fresh(_STARTING_MEDIANS)
        parts = [part for search in searches for part in self._contenders(search)]
        if self._cells:  # Also alone: one limit that fits loosely can keep a dozen cells out.
            alone = (self._climbed(search, []) for search in fresh(_STARTING_MEDIANS_OF_CELLS))
            searches = [searches[1], max(alone, key=Search.log_posterior)]
        return max((self._climbed(each, parts) for each in searches), key=Search.log_posterior)

    def is_plain(self, search: Search) -> bool:
        return all(is_plain(part.meaning, self.table) for part in search.picks)

    def thorough(self, evidence: Evidence) -> Search:
        """A plain rule is taken unless another does clearly better, each with its own delay."""
        search = self._improved(self._from_several_delays(evidence))
        if not self.is_plain(search):
            plain = self._plain
            other = plain._improved(plain._from_several_delays(evidence))
            if len(other.picks) > len(search.picks):
                search = max(search, self._improved(other.copy()), key=Search.log_posterior)
            if other.picks and other.log_posterior() > search.log_posterior() - _WORTH_HIDING:
                return plain._settled(other)
        return self._settled(search)

    def _improved(self, search: Search) -> Search:
        """Which part is best depends on the delay, so the search goes on from several."""
        for _ in range(4):
            before = set(search.picks)
            limits = [part for part in before if isinstance(part.meaning, Term)]
            parts = self._contenders(search)
            parts += [other for part in limits for other in self._contenders(search, part)]
            others = search.along_delays() if limits else [search]
            tries = (self._climbed(other, parts) for other in others[:: max(1, len(others) // 3)])
            search = max(tries, key=Search.log_posterior)
            if set(search.picks) == before:
                break
        return search

    def _settled(self, search: Search) -> Search:
        if self._cells:
            search.keep_sure(self._cells, _SURE_OF_A_STATE)
        for part in sorted(search.picks, key=search.worth):
            fewest = _FEWEST_FOR_A_STATE if isinstance(part.meaning, Cells) else _FEWEST_FOR_A_LIMIT
            if search.support(part) < fewest:
                search.drop(part)
        for part in [part for part in search.picks if isinstance(part.meaning, Term)]:
            search = self._with_median_window(search, self._simplified(search, part))
        if any(isinstance(part.meaning, Term) for part in search.picks):
            search.settle()
        return search

    def _simplified(self, search: Search, part: Part) -> Part:
        """Swap it for the simplest of those that it ties with."""

        def complexity(other: Part) -> tuple[bool, bool, float]:
            term = other.meaning
            assert isinstance(term, Term)
            hidden = self.table.signals[term.rows[0]].source != "observation"
            return term.measure not in ("value", "size"), hidden, -log_sum_exp(other.log_odds)

        worths = search.rank([part, *self._contenders(search, part)], part)
        tied = [other for other, worth in worths.items() if worth > worths[part] - _A_TIE]
        simplest = min(tied, key=complexity)
        search.drop(part)
        search.put(simplest, best_pick(search.gains(simplest)))
        return simplest

    def _with_median_window(self, search: Search, part: Part) -> Search:
        """A longer window with a shorter delay fits nearly as well, so the peak is a poor guess."""
        term = part.meaning
        if not isinstance(term, Term) or term.steps < 2:
            return search

        def swapped(start: Search, old: Part, new: Part, *, keep_delays: bool) -> Search:
            other = start.copy()
            other.drop(old)
            other.put(new, start.picks[old]._replace(variant=0))
            for _ in range(3):
                other.adjust()
                other.refit_habits(keep_medians=keep_delays)
            return other

        windows = self._pool.other_windows(part, _FINE_WINDOWS) or [part]
        others = [swapped(search, part, window, keep_delays=False) for window in windows]
        weights = np.array([other.log_posterior() for other in others])
        middle = weighted_median(np.arange(len(others), dtype=float), weights)
        # People mean round times. One is taken if it fits as well with the same delay.
        for window in self._pool.round_windows(windows[middle]):
            other = swapped(others[middle], windows[middle], window, keep_delays=True)
            if other.gains(window).max() > others[middle].gains(windows[middle]).max() - _A_TIE:
                return other
        return others[middle]
