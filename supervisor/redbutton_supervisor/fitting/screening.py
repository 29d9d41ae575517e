"""Picking out, from thousands of terms, the few that are worth a close look."""

import copy
import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Self

import numpy as np
from numpy.typing import NDArray

from redbutton_supervisor.fitting.likelihood import LAGS, NEVER, Evidence, first_bins
from redbutton_supervisor.fitting.parts import Part, limit_part
from redbutton_supervisor.fitting.search import Search
from redbutton_supervisor.fitting.signal_table import SignalTable, Singles
from redbutton_supervisor.fitting.terms import WINDOW_SECONDS, Term, forms_of, subjects
from redbutton_supervisor.triggers.phrases import TOUCHING, is_gap
from redbutton_supervisor.triggers.windows import Windows, measured, steps_needed

_COARSENESS = 5
_LIMITS = 20
_MOST_WINDOWED_VALUES, _FEWEST_WINDOWED = 2_500_000, 40
"""Only the likeliest signals are screened over time: as many as have this many values."""
_CHUNK_VALUES = 150_000
_COARSE_BINS = -(-np.arange(NEVER) // _COARSENESS)
_TYPICAL_BINS = _COARSE_BINS[[abs(LAGS - lag).argmin() for lag in (0.7, 0.4, 0.2)]]


class TermPool:
    """It knows roughly where each of some limits on each term is passed in each episode."""

    def __init__(
        self, evidence: Evidence, table: SignalTable, allows: Callable[[Term], bool], *, codes: bool
    ) -> None:
        self._evidence, self.table, self._allows = evidence, table, allows
        self._codes = codes
        """Whether the observed values are only codes, which either change or do not."""
        self._subjects = subjects(table)
        self._longest = int(np.quantile(table.positions[[*evidence.starts[1:] - 1, -1]], 0.9))
        windows = (round(seconds / table.step_seconds) for seconds in WINDOW_SECONDS)
        self._windows = sorted({steps for steps in windows if 2 <= steps < self._longest})
        self._parts: dict[Term, Part] = {}
        self.terms: list[Term] = []
        first = [self._screen(*batch) for batch in self._batches()]
        self._first = np.concatenate(first) if first else np.zeros((0, 1, 1), np.uint8)
        self._log_odds = np.array(list(map(self._log_odds_of, self.terms)))

    def only(self, keeps: Callable[[Term], bool]) -> Self:
        other, kept = copy.copy(self), np.array(list(map(keeps, self.terms)), bool)
        other.terms = list(itertools.compress(self.terms, kept))
        other._first, other._log_odds = self._first[kept], self._log_odds[kept]
        return other

    def _log_odds_of(self, term: Term) -> float:
        share = forms_of(len(term.rows), term.steps)[term.measure, term.stop]
        windows = max(1, len(self._windows)) if term.steps > 1 else 1
        return self._subjects[term.rows] + math.log(share / windows)

    def _batches(self) -> Iterator[tuple[list[Term], Singles]]:
        """Terms of one form, with their values at each frame."""
        table, steps = self.table, self.table.values.shape[1]
        ranked = list(self._subjects)
        windowed = set(ranked[: max(_FEWEST_WINDOWED, _MOST_WINDOWED_VALUES // steps)])

        def kind(rows: tuple[int, ...]) -> tuple[int, bool, int]:
            return len(rows), rows in windowed, table.signals[rows[0]].first_step

        for (width, over_time, _), group in itertools.groupby(sorted(ranked, key=kind), kind):
            while chunk := list(itertools.islice(group, 1 + _CHUNK_VALUES // steps)):
                windows = [table.windows(rows) for rows in zip(*chunk, strict=True)]
                for length in (0, 1, *self._windows) if over_time else (0,):
                    windows = [window.longer(length) for window in windows] if length else windows
                    for form in forms_of(width, length):
                        terms = [Term(rows, *form, length) for rows in chunk]
                        if any(allowed := list(map(self._allows, terms))):
                            values = self._values(terms, windows)
                            yield (
                                list(itertools.compress(terms, allowed)),
                                values if all(allowed) else values[allowed],
                            )

    def _values(self, terms: Sequence[Term], windows: list[Windows]) -> Singles:
        """Signed, so that higher is nearer to a stop. At minus infinity a term cannot fire."""
        table, term = self.table, terms[0]
        with np.errstate(over="ignore", invalid="ignore"):
            values = measured(term.measure, windows)
        values = values if table.frames is None else values.take(table.frames, axis=1)
        if self._codes and term.measure == "range":
            observed = [table.signals[each.rows[0]].source == "observation" for each in terms]
            values[observed] = np.sign(values[observed])
        ready_at = table.signals[term.rows[0]].first_step + steps_needed(
            term.measure, term.stop, term.steps
        )
        signed: Singles = values * np.float32(1 if term.stop == "above" else -1)
        np.copyto(signed, -np.inf, where=table.positions < ready_at)
        known = table.known[[each.rows[0] for each in terms]]
        known &= table.has_start | (term.measure != "from start")
        if not known.all():
            signed[~known[:, self._evidence.episode_of]] = -np.inf
        return signed

    def _screen(self, terms: list[Term], values: Singles) -> NDArray[np.uint8]:
        """Its limits lie just under values that were reached a reaction time before a press."""
        self.terms += terms
        peaks = self._evidence.peaks(values, _COARSENESS)
        reached = np.sort(np.hstack(list(peaks[_TYPICAL_BINS][..., self._evidence.pressed])))
        tried = reached[:, np.linspace(0.02, 0.98, _LIMITS).dot(reached.shape[1]).astype(int)]
        return first_bins(peaks, np.where(np.isfinite(tried), np.nextafter(tried, -np.inf), np.inf))

    def shortlist(self, search: Search, count: int, without: Part | None = None) -> list[Part]:
        """Those that promise most as one more part, or in place of one, with one window each."""
        ratios = search.ratios(without)
        starts = np.append(np.flatnonzero(np.diff(_COARSE_BINS, prepend=-1)), NEVER)
        coarse = np.log(
            np.add.reduceat(ratios, starts, axis=1) / np.diff(starts, append=NEVER + 1), dtype="f4"
        )
        offsets = coarse.shape[1] * np.arange(len(coarse))
        promise, chunk = self._log_odds.copy(), 1 + 40_000 // (_LIMITS * len(coarse))
        for at in range(0, len(promise), chunk):
            gains = coarse.take(self._first[at : at + chunk] + offsets).reshape(-1, len(coarse))
            totals = gains @ search.counted + search.period_priors
            promise[at : at + chunk] += totals.reshape(-1, _LIMITS * totals.shape[1]).max(axis=1)
        families: dict[Term, Term] = {}
        for term in map(self.terms.__getitem__, np.argsort(-promise)):
            if len(families) == count:
                break
            families.setdefault(term.family, term)
        return list(map(self.part, families.values()))

    def part(self, term: Term) -> Part:
        if term not in self._parts:
            windows = [self.table.windows([row], term.steps) for row in term.rows]
            (values,) = self._values([term], windows)
            touches = is_gap(self.table.signals[term.rows[0]]) and term.stop == "below"
            natural = -TOUCHING / 2 if touches and term.measure in ("value", "most") else None
            odds = self._log_odds_of(term)
            self._parts[term] = limit_part(self._evidence, term, values, odds, natural=natural)
        return self._parts[term]

    def other_windows(self, part: Part, factors: Sequence[float]) -> list[Part]:
        """Its like over windows so many times as long, if it has one."""
        if not isinstance(term := part.meaning, Term) or term.steps < 2:
            return []
        unit = max(1, round(0.05 / self.table.step_seconds))
        lengths = {unit * round(term.steps * factor / unit) for factor in factors}
        possible = (steps for steps in sorted(lengths) if 2 <= steps <= self._longest)
        others = (self.part(term._replace(steps=steps)) for steps in possible)
        return [other for other in others if np.isfinite(other.limits).any()]

    def round_windows(self, part: Part) -> list[Part]:
        """Its like over the nearest whole second, and half second."""
        assert isinstance(part.meaning, Term)
        seconds = part.meaning.steps * self.table.step_seconds
        nearest = dict.fromkeys(unit * round(seconds / unit) for unit in (1.0, 0.5))
        return [other for near in nearest for other in self.other_windows(part, [near / seconds])]
