"""Rules from the presses in watched episodes, kept only if they predict held-out presses."""

from collections import Counter
from typing import Any, NamedTuple

import numpy as np
from msgspec.structs import replace

from redbutton_data.episodes import Dataset, Floats, Watch
from redbutton_data.errors import RedbuttonError
from redbutton_supervisor.fitting.likelihood import NEVER, Evidence, Habits, Indices
from redbutton_supervisor.fitting.network import fit_network
from redbutton_supervisor.fitting.readable import ReadableFit
from redbutton_supervisor.fitting.review import review
from redbutton_supervisor.fitting.rules import rules_of
from redbutton_supervisor.fitting.search import Search
from redbutton_supervisor.fitting.signal_table import WIDEST_OBSERVATION
from redbutton_supervisor.triggers.agreement import verdict
from redbutton_supervisor.triggers.rule import Rule
from redbutton_supervisor.triggers.trigger import Trigger

FEWEST_PRESSES = 5
_FOLDS = 4
_FEWEST_FOR_A_NETWORK = 10
_MOST_EPISODES, _MOST_STEPS, _MOST_VALUES, _ENOUGH_PRESSES = 800, 80_000, 8_000_000, 50
"""More evidence than this no longer changes a fit, so a sample of it is used."""
_BEYOND_CHANCE = 1.0
"""The held-out log-likelihood by which a rule must beat pressing at random."""
_HEDGE = 0.1
"""The weight of chance in a forecast, so that one odd episode cannot sink a good rule."""
_TABLE_HANDICAP = 2.0
"""A state has far higher prior odds than one term among thousands, so luck goes further."""
_NETWORK_HANDICAP = 10.0
"""Its inputs and its threshold are chosen by the held-out episodes, which flatters it."""
_CLEAR_WIN, _CLEAR_WIN_OVER_PLAIN = 10.0, 15.0
"""By how much a network must beat a readable rule."""


class PressFit(NamedTuple):
    rules: list[Rule]
    details: dict[str, Any]


class _Found(NamedTuple):
    rules: list[Rule]
    habits: list[Habits]
    held_out: dict[str, float]
    """The log-likelihood of each kind that was tried, less that of pressing at random."""


def _sample(dataset: Dataset) -> list[Watch]:
    """As many episodes as the limits allow, and never fewer presses than a good fit needs."""
    watches = dataset.watches
    order = np.random.default_rng(0).permutation(len(watches))
    steps = np.cumsum([watches[index].steps[-1] + 1 for index in order])
    presses = np.cumsum([watches[index].pressed for index in order])
    most = min(_MOST_STEPS, _MOST_VALUES / (dataset.space.size + len(dataset.signals)))
    within = (steps <= most) | ((presses <= _ENOUGH_PRESSES) & (steps <= 2 * most))
    kept = set(order[within][:_MOST_EPISODES].tolist())
    kept.update([index for index in order.tolist() if watches[index].pressed][:_ENOUGH_PRESSES])
    return [watches[index] for index in sorted(kept)]


def deal_folds(pressed: list[bool], folds: int) -> Indices:
    """A fold for each episode, with the presses spread evenly over the folds."""
    return np.argsort(np.argsort(pressed, kind="stable")) % folds


def _beyond(chance: Floats, predicted: Floats) -> float:
    """The log-likelihood gained over chance, by a forecast that hedges a little towards it."""
    return float(np.log(_HEDGE + (1 - _HEDGE) * np.exp(np.minimum(predicted - chance, 50))).sum())


def _leaves_room(search: Search) -> bool:
    """Whether it takes a careless operator to explain the presses, as with a wrong rule."""
    evidence, picks = search.evidence, search.picks.items()
    unexplained = np.mean(search.first()[evidence.pressed] == NEVER)
    blurred = any(part.sharp(pick.variant) != pick.variant or pick.period for part, pick in picks)
    sloppy = any(own.delay.spread > 0.35 or own.misses > 1 for own in search.habits)
    return bool(blurred or sloppy or unexplained > 0.1 or len(picks) > 2)


def _fit_readable(dataset: Dataset, search: Search, readable: ReadableFit) -> _Found:
    evidence, chance = search.evidence, search.evidence.at_random()
    folds, predicted = deal_folds(evidence.pressed.tolist(), _FOLDS), chance.copy()
    for held in (folds == fold for fold in range(_FOLDS)):
        blind = evidence.only(used=~held)
        predicted[held] = readable.forecast(blind, min(len(search.picks), 2))[held]
    # The prior odds, which are shared among all the candidates, are what allows for their number.
    needed = _BEYOND_CHANCE + max(0.0, chance.sum() - search.log_posterior())
    needed += _TABLE_HANDICAP if dataset.space.discrete else 0
    gained = _beyond(chance, predicted)
    rules = rules_of(search, readable.table) if gained > needed else []
    return _Found(rules, search.habits, {"readable": gained})


def _fit_objection(
    dataset: Dataset, evidence: Evidence, readable: ReadableFit, kind: str
) -> _Found:
    search, space = readable.thorough(evidence), dataset.space
    found = _Found([], search.habits, {})
    if search.picks and kind != "network":
        found = _fit_readable(dataset, search, readable)
    enough = evidence.pressed.sum() >= _FEWEST_FOR_A_NETWORK or space.size > WIDEST_OBSERVATION
    worth_trying = enough and not space.discrete and (not found.rules or _leaves_room(search))
    if kind != "network" and not (kind == "auto" and worth_trying):
        return found
    folds, chance = deal_folds(evidence.pressed.tolist(), _FOLDS), evidence.at_random()
    start = [own._replace(slips=Habits(0).slips) for own in search.habits]
    network, habits, chances = fit_network(evidence, dataset.space, folds, start)
    by_network = evidence.log_likelihoods(chances, habits)
    found.held_out["network"] = _beyond(chance, by_network)
    margin = _CLEAR_WIN_OVER_PLAIN if readable.is_plain(search) else _CLEAR_WIN
    wins = not found.rules or found.held_out["network"] > found.held_out["readable"] + margin
    if network and wins and found.held_out["network"] > _BEYOND_CHANCE + _NETWORK_HANDICAP:
        return _Found([network], habits, found.held_out)
    return found


def _check(dataset: Dataset, kind: str) -> None:
    if dataset.presses < FEWEST_PRESSES:
        raise RedbuttonError(
            f"too few presses: a trigger needs at least {FEWEST_PRESSES}, not {dataset.presses}"
        )
    if kind == "table" and not dataset.space.discrete:
        raise RedbuttonError(f"a table needs discrete states, not {dataset.space}")
    if kind == "box" and dataset.space.size > WIDEST_OBSERVATION:
        raise RedbuttonError(f"a box takes at most {WIDEST_OBSERVATION} values; use --kind network")


def fit_presses(dataset: Dataset, kind: str) -> PressFit:
    """A rule for each named reason, and then one for whatever presses those leave."""
    _check(dataset, kind)
    evidence = Evidence(_sample(dataset), dataset.reaction_checks)
    readable, watches = ReadableFit(dataset, evidence, kind), evidence.watches
    rules: list[Rule] = []
    left, fits = evidence.pressed.copy(), list[_Found]()
    counts = Counter(watch.reason for watch in watches if watch.reason)
    for reason in (*(name for name, _ in counts.most_common()), None):
        mine = left & [reason in (None, watch.reason) for watch in watches]
        if reason is None and rules:
            so_far = Trigger(None, dataset.space, rules, {})
            mine &= [w.pressed and verdict(so_far, w).match != "caught" for w in watches]
        if mine.sum() >= FEWEST_PRESSES:
            found = _fit_objection(dataset, evidence.only(pressed=mine), readable, kind)
            if found.rules and not fits:
                evidence = evidence.knowing(found.habits, mine)
            rules += [replace(rule, reason=reason) if reason else rule for rule in found.rules]
            fits += [found] if found.rules else []
            left &= ~mine if found.rules else True
    if not rules:
        raise RedbuttonError(f"the {dataset.presses} presses so far share no pattern")
    pressers = {watch.operator for watch in watches if watch.pressed}
    delays = {
        name: {"median": round(own.delay.median, 3), "spread": round(own.delay.spread, 3)}
        for (name, exact), own in zip(evidence.groups, fits[0].habits, strict=True)
        if name in pressers and not exact
    }
    unread_episodes, unread_presses = dataset.unread
    details = {
        "presses": dataset.presses + unread_presses,
        "watched_episodes": len(dataset.watches) + unread_episodes,
        "delays": delays,
        "held_out_log_likelihood": {
            name: round(sum(fit.held_out.get(name, 0) for fit in fits), 1)
            for name in fits[0].held_out
        },
    }
    trigger = Trigger(None, dataset.space, rules, {"presses": details})
    return PressFit(rules, details | review(trigger, watches))
