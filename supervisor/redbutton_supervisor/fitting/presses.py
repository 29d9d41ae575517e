"""A rule from the presses in watched episodes, of the kind that held-out episodes favour."""

from typing import Any, NamedTuple

import numpy as np

from redbutton_data.episodes import Dataset, Watch
from redbutton_data.errors import RedbuttonError
from redbutton_supervisor.fitting.likelihood import Evidence, Indices
from redbutton_supervisor.fitting.network import fit_network
from redbutton_supervisor.fitting.readable import fit_box, fit_table
from redbutton_supervisor.fitting.search import best_threshold
from redbutton_supervisor.triggers.judging import Past
from redbutton_supervisor.triggers.kinds.box import Box
from redbutton_supervisor.triggers.kinds.network import Network
from redbutton_supervisor.triggers.kinds.table import Table
from redbutton_supervisor.triggers.trigger import Delay

FEWEST_PRESSES = 5
_FOLDS = 4
_FEWEST_FOR_A_NETWORK = 10
_WIDEST_BOX = 1024
_MOST_EPISODES, _MOST_VALUES = 1500, 3_000_000
"""More evidence than this no longer changes a fit, so a sample of it is used."""
_CLEAR_WIN = 3.0
"""The held-out log-likelihood by which a network must beat a box, besides two standard errors."""


class PressFit(NamedTuple):
    rule: Table | Box | Network
    details: dict[str, Any]


def _sample(watches: list[Watch]) -> list[Watch]:
    """As many episodes as the limits allow, and never fewer presses than a good fit needs."""
    order = np.random.default_rng(0).permutation(len(watches))[:_MOST_EPISODES]
    values = np.cumsum([watches[index].states.size for index in order])
    presses = np.cumsum([watches[index].pressed for index in order])
    kept = set(order[(values <= _MOST_VALUES) | (presses <= 20)].tolist())
    pressed = [index for index, watch in enumerate(watches) if watch.pressed]
    if sum(watches[index].pressed for index in kept) < min(20, len(pressed)):
        kept.update(pressed[:20])
    return [watches[index] for index in sorted(kept)]


def deal_folds(pressed: list[bool], folds: int) -> Indices:
    """A fold for each episode, with the presses spread evenly over the folds."""
    return np.argsort(np.argsort(pressed, kind="stable")) % folds


def _held_out_box(
    evidence: Evidence, dataset: Dataset, folds: Indices, delays: list[Delay]
) -> Indices:
    """Where a box that never saw each episode first fires in it.

    Like the network's, its held-out scores get the one threshold that suits them best.
    """
    scores = np.zeros(len(evidence.lags))
    by_name = dict(zip(evidence.operators, delays, strict=True))
    for fold in range(_FOLDS):
        others = [w for w, own in zip(evidence.watches, folds, strict=True) if own != fold]
        training = Evidence(others, dataset.reaction_checks)
        judge = fit_box(training, [by_name[name] for name in training.operators])[0].compile()
        for episode in np.flatnonzero(folds == fold).tolist():
            slots = slice(evidence.starts[episode], evidence.never[episode])
            scores[slots] = judge.scores(evidence.watches[episode].states, Past())
    return best_threshold(evidence, scores, delays)[1]


def _fit_continuous(
    evidence: Evidence, dataset: Dataset, kind: str
) -> tuple[Box | Network | None, list[Delay], dict[str, float]]:
    """The rule, the delays, and the held-out log-likelihood of each kind that was compared."""
    too_wide = dataset.space.size > _WIDEST_BOX
    if kind == "box" and too_wide:
        raise RedbuttonError(f"a box takes at most {_WIDEST_BOX} values; use --kind network")
    box, delays = (None, [Delay()] * len(evidence.operators)) if too_wide else fit_box(evidence)
    if kind == "box" or (kind == "auto" and box and dataset.presses < _FEWEST_FOR_A_NETWORK):
        return box, delays, {}
    folds = deal_folds(evidence.pressed.tolist(), _FOLDS)
    network, network_delays, first = fit_network(evidence, dataset.space, folds, delays)
    if kind == "network" or box is None:
        return network, network_delays, {}

    by_network = evidence.slot_scores(network_delays)[first]
    by_box = evidence.slot_scores(delays)[_held_out_box(evidence, dataset, folds, delays)]
    gain = by_network - by_box
    scores = {"box": round(by_box.sum(), 1), "network": round(by_network.sum(), 1)}
    if network and gain.sum() > _CLEAR_WIN + 2 * gain.std() * np.sqrt(len(gain)):
        return network, network_delays, {name: float(score) for name, score in scores.items()}
    return box, delays, {name: float(score) for name, score in scores.items()}


def fit_presses(dataset: Dataset, kind: str) -> PressFit:
    presses = dataset.presses
    if presses < FEWEST_PRESSES:
        raise RedbuttonError(
            f"too few presses: a trigger needs at least {FEWEST_PRESSES}, not {presses}"
        )
    if kind == "table" and not dataset.space.discrete:
        raise RedbuttonError(f"a table needs discrete states, not {dataset.space}")
    evidence = Evidence(_sample(dataset.watches), dataset.reaction_checks)
    rule: Table | Box | Network | None
    details: dict[str, Any] = {"presses": presses, "watched_episodes": len(dataset.watches)}
    if dataset.space.discrete and kind in ("auto", "table"):
        rule, delays = fit_table(evidence, dataset.space)
    else:
        rule, delays, details["held_out_log_likelihood"] = _fit_continuous(evidence, dataset, kind)
    if rule is None or not rule.words(dataset.space):
        raise RedbuttonError(f"the {presses} presses so far share no pattern")
    pressers = {watch.operator for watch in evidence.watches if watch.pressed and not watch.exact}
    details["delays"] = {
        operator: {"median": round(delay.median, 3), "spread": delay.spread}
        for operator, delay in zip(evidence.operators, delays, strict=True)
        if operator in pressers
    }
    return PressFit(rule, details)
