"""How likely what an operator did is, for each moment at which they might first have objected.

The operator decides at the first state that they object to, and presses after a log-normal
delay, now and then a far longer or shorter one. Sometimes they overlook it, and then press much
later or never. Sometimes they press for no reason. A rule's likelihood so depends only on how long
before the end of each watch it first fires. Those lags are binned, so that one table serves all.
"""

import copy
import functools
import itertools
from collections.abc import Mapping, Sequence
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtr

from redbutton_data.episodes import EXACT_DELAY, Floats, Watch
from redbutton_supervisor.triggers.trigger import Delay

Indices = NDArray[np.intp]
Flags = NDArray[np.bool_]

_EDGES = np.concatenate([np.geomspace(40, 3.2, 18)[:-1], np.geomspace(3.2, 0.04, 77)])
LAGS = np.concatenate([[60.0, 60.0], np.sqrt(_EDGES[1:] * _EDGES[:-1]), [0.02]])
"""The middle of each bin, in seconds, falling. The first bin is for the state after the reset."""
NEVER = len(LAGS)

_NOTICES_PER_SECOND = 0.3
"""How soon the half of the overlooked objections that are noticed later are noticed."""
_ODD_FACTOR, _ODD_SPREAD = 1.3, 0.9
"""Of the presses that come after a lapse, or ahead of trouble. They are as common as misses."""
_START_PENALTY = 8.0
"""For each episode that a rule would stop before its first action."""
_TRY_OUTS, _TRY_OUTS_PER_SECOND, _TRY_OUT_SECONDS = 2, 0.25, 2.5
"""In the first episodes of a sitting, and early in them, people press to see what it does."""
_JUDGING_OVER_REACTING = 1.3
"""Deciding that something is wrong is taken to be this much slower than reacting to a flash."""
_ENOUGH_FOR_A_DELAY, _BETWEEN_REASONS = 10, 0.15
"""How much a person's median delay is taken to differ between objections, as a log ratio."""

MEDIANS = np.geomspace(0.1, 2.0, 60)
_SPREADS = np.geomspace(0.15, 0.66, 9)
_MISS_RATES, _MISS_PRIOR = np.array([0.03, 0.07, 0.17]), np.log([0.45, 0.4, 0.15])
_SLIP_RATES = np.geomspace(0.00125, 5.12, 25)
_SLIP_PRIOR = -np.log1p(np.log(_SLIP_RATES / 0.005) ** 2)


class Habits(NamedTuple):
    """One operator's, as places on the grids of their values."""

    median: int
    spread: int = 4
    misses: int = 1
    slips: int = 5

    @classmethod
    def near(cls, seconds: float, **others: int) -> Self:
        return cls(int(abs(np.log(MEDIANS / seconds)).argmin()), **others)

    @property
    def delay(self) -> Delay:
        return Delay(float(MEDIANS[self.median]), float(_SPREADS[self.spread]))

    def slower(self, places: int) -> Self:
        return self._replace(median=min(max(self.median + places, 0), len(MEDIANS) - 1))


@functools.cache
def _tables() -> tuple[Floats, Floats]:
    """By median, spread, miss rate and bin: the density of a press, and the chance of none yet."""
    median, spread, missed, lag = np.meshgrid(
        MEDIANS, _SPREADS, _MISS_RATES, LAGS, indexing="ij", sparse=True
    )
    unnoticed = missed / 2 * np.exp(-_NOTICES_PER_SECOND * lag)
    density, not_yet = _NOTICES_PER_SECOND * unnoticed, missed / 2 + unnoticed
    for share, factor, width in (
        (1 - missed, 1, spread),
        (missed, _ODD_FACTOR, _ODD_SPREAD),
    ):
        z, share = np.log(lag / (factor * median)) / width, share * (1 - missed)
        density = density + share * np.exp(-z * z / 2) / (lag * width * np.sqrt(2 * np.pi))
        not_yet = not_yet + share * ndtr(-z)
    density[..., 0], not_yet[..., 0] = 0, np.exp(-_START_PENALTY)
    never = [(0, 0)] * 3 + [(0, 1)]
    return np.pad(density, never), np.pad(not_yet, never, constant_values=1)


def _log_prior(reaction_check: Sequence[float] | None) -> Floats:
    """By median, spread and miss rate. None is for marks, whose delay is a convention."""
    usual = Delay()
    # A rule that is not quite right widens the spread, and nothing narrows it.
    spreads = -np.where(usual.spread > _SPREADS, 9, 3) * np.log(_SPREADS / usual.spread) ** 2
    centre, doubt = usual.median, 0.5
    if reaction_check is None:
        centre, doubt, spreads = EXACT_DELAY, 0.002, -1e4 * (_SPREADS[0] < _SPREADS)
    elif len(reaction_check) >= 3:
        centre, doubt = _JUDGING_OVER_REACTING * float(np.median(reaction_check)), 0.25
    medians = -((np.log(MEDIANS / centre) / doubt) ** 2) / 2
    prior: Floats = (medians - medians.max())[:, None, None] + spreads[:, None] + _MISS_PRIOR
    return prior


class Evidence:
    """Watched episodes, with their frames laid end to end.

    A hypothesis is an array of the shape (episodes, bins + 1): the chance that the first objection
    is in each bin, or never. `Habits` come as a list, with one for each of `groups`.
    """

    def __init__(
        self, watches: Sequence[Watch], reaction_checks: Mapping[str, Sequence[float]]
    ) -> None:
        self.watches = watches
        who = [(watch.operator, watch.exact) for watch in watches]
        self.groups = sorted(set(who))
        """An operator's name, and whether these are their marks."""
        self.group_of = np.array([self.groups.index(one) for one in who])
        self._priors = [
            _log_prior(None if exact else reaction_checks.get(name, ()))
            for name, exact in self.groups
        ]
        self.pressed: Flags = np.array([watch.pressed for watch in watches])
        self.used: Flags = np.ones(len(watches), bool)
        """Those that count. The others are held out."""
        self.seconds = np.array([max(float(watch.lags[0]), 0.02) for watch in watches])
        sittings = [(watch.session, *one) for watch, one in zip(watches, who, strict=True)]
        early = np.array(
            [
                one not in sittings[max(0, at - 20) : max(0, at - _TRY_OUTS + 1)]
                for at, one in enumerate(sittings)
            ]
        )
        waning = np.exp(-self.seconds / _TRY_OUT_SECONDS)
        self._trying = early * _TRY_OUTS_PER_SECOND * waning
        """The rate of presses that only try the button, at the end of each watch."""
        self._not_tried = np.exp(early * _TRY_OUTS_PER_SECOND * _TRY_OUT_SECONDS * (waning - 1))
        lengths = np.array([len(watch.times) for watch in watches])
        self.starts: Indices = np.cumsum(lengths) - lengths
        self.episode_of: Indices = np.repeat(np.arange(len(watches)), lengths)
        self.bins: Indices = 1 + (-_EDGES).searchsorted(-np.concatenate([w.lags for w in watches]))
        at_reset = [watch.steps[0] == watch.trajectory.first_step == 0 for watch in watches]
        self.bins[self.starts[at_reset]] = 0

    def only(self, *, used: Flags | None = None, pressed: Flags | None = None) -> Self:
        """A press that no longer counts as one still ends its watch."""
        other = copy.copy(self)
        other.used = self.used if used is None else used
        other.pressed = self.pressed if pressed is None else pressed
        return other

    def knowing(self, habits: Sequence[Habits], counts: Flags) -> Self:
        """The same, once these presses have shown how fast their operators are."""
        other = copy.copy(self)
        other._priors = list(self._priors)
        for group, own in enumerate(habits):
            if (counts & (self.group_of == group)).sum() >= _ENOUGH_FOR_A_DELAY:
                apart = np.log(MEDIANS / own.delay.median) / _BETWEEN_REASONS
                other._priors[group] = self._priors[group] - apart[:, None, None] ** 2 / 2
        return other

    def habits_near(self, seconds: float, **others: int) -> list[Habits]:
        marks = Habits.near(EXACT_DELAY, spread=0)
        return [marks if exact else Habits.near(seconds, **others) for _, exact in self.groups]

    def slower(self, habits: Sequence[Habits], places: int) -> list[Habits]:
        pairs = zip(habits, self.groups, strict=True)
        return [own if exact else own.slower(places) for own, (_, exact) in pairs]

    def likelihoods(self, habits: Sequence[Habits]) -> Floats:
        """Of each episode, for each bin of its first objection."""
        *places, slips = np.array(habits)[self.group_of].T
        density, not_yet = (table[*places] for table in _tables())
        rate = _SLIP_RATES[slips, None]
        each = np.where(
            self.pressed[:, None], density + (rate + self._trying[:, None]) * not_yet, not_yet
        )
        each *= self._not_tried[:, None]
        # The cap keeps a long watch from being impossible.
        likelihoods: Floats = each * np.exp(-np.minimum(rate * self.seconds[:, None], 500))
        return likelihoods

    def log_likelihoods(self, chances: Floats, habits: Sequence[Habits]) -> Floats:
        """For each episode, used or not."""
        return np.asarray(np.log(np.vecdot(chances, self.likelihoods(habits))))

    def log_prior(self, habits: Sequence[Habits]) -> float:
        pairs = zip(self._priors, habits, strict=True)
        return float(sum(prior[own[:3]] + _SLIP_PRIOR[own.slips] for prior, own in pairs))

    def likeliest_habits(
        self, chances: Floats, start: Sequence[Habits], *, keep_medians: bool = False
    ) -> list[Habits]:
        found = []
        for group, own in enumerate(start):
            mine = self.used & (self.group_of == group)
            rate = _SLIP_RATES[own.slips]
            medians = slice(own.median, own.median + 1) if keep_medians else slice(0, None)
            density, not_yet = (table[medians] for table in _tables())
            unpressed = chances[mine & ~self.pressed & (chances[:, NEVER] < 0.999)]
            at_press = chances[mine & self.pressed].T
            trying = self._trying[mine & self.pressed]
            reacts, waits = (t.reshape(-1, NEVER + 1) @ at_press for t in (density, not_yet))
            fits = np.log(reacts + (rate + trying) * waits).sum(axis=1)
            fits += np.log(not_yet.reshape(-1, NEVER + 1) @ unpressed.T).sum(axis=1)
            prior = self._priors[group][medians]
            best = np.unravel_index((fits + prior.ravel()).argmax(), prior.shape)
            rates = density[best] @ at_press + (_SLIP_RATES[:, None] + trying) * (
                not_yet[best] @ at_press
            )
            slips = np.log(rates).sum(axis=1) - _SLIP_RATES * self.seconds[mine].sum()
            median, spread, misses = map(int, best)
            found.append(
                Habits(median + medians.start, spread, misses, int((slips + _SLIP_PRIOR).argmax()))
            )
        return found

    def at_random(self) -> Floats:
        """Each episode's log-likelihood, if presses have nothing to do with what was shown.

        Each operator presses at their own rate, which may rise as an episode wears on.
        """
        fits = np.zeros(len(self.watches))
        for mine in (self.group_of == group for group in range(len(self.groups))):
            seconds, pressed = self.seconds[mine], self.pressed[mine]
            shapes = np.array([[1.0], [1.5]])  # Of a Weibull distribution.
            scales = max(pressed.sum(), 1e-9) / (seconds**shapes).sum(axis=1, keepdims=True)
            each = pressed * np.log(scales * shapes * seconds ** (shapes - 1))
            each -= scales * seconds**shapes
            fits[mine] = each[each.sum(axis=1).argmax()]
        return fits

    def peaks(self, values: NDArray[np.floating], coarseness: int = 1) -> NDArray[np.float32]:
        """From (terms, frames) to (bins, terms, episodes): the highest value by each bin's end."""
        bins = -(-self.bins // coarseness)
        changes = np.diff(bins + (NEVER + 1) * self.episode_of, prepend=-1)
        at = np.flatnonzero(changes)
        peaks = np.full(
            (1 - (1 - NEVER) // coarseness, len(self.watches), len(values)), -np.inf, "f4"
        )
        peaks[bins[at], self.episode_of[at]] = np.maximum.reduceat(values, at, axis=1).T
        for earlier, later in itertools.pairwise(peaks):
            np.maximum(earlier, later, out=later)
        return peaks.transpose(0, 2, 1)


def first_bins(peaks: NDArray[np.float32], limits: NDArray[np.floating]) -> NDArray[np.uint8]:
    """From `peaks` and (terms, limits), the bin in which each limit is passed in each episode."""
    first = np.zeros((*limits.shape, peaks.shape[2]), np.uint8)
    for by_then in np.ascontiguousarray(peaks):
        first += (by_then[:, None] <= limits[..., None]).view(np.uint8)
    return first
