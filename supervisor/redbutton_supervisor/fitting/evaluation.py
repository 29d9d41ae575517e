"""Judging a trigger against episodes that it was not fitted on."""

from typing import Literal

import msgspec
import numpy as np

from redbutton_data.episodes import Dataset
from redbutton_data.errors import RedbuttonError
from redbutton_supervisor.fitting.fit import fit_trigger
from redbutton_supervisor.fitting.options import FitOptions
from redbutton_supervisor.fitting.presses import FEWEST_PRESSES, deal_folds
from redbutton_supervisor.triggers.agreement import first_stop, verdict
from redbutton_supervisor.triggers.recorded import check_inputs
from redbutton_supervisor.triggers.trigger import Trigger, combined

_FOLDS = 5


class Share(msgspec.Struct, frozen=True):
    """A count among `of`, with the 95% Wilson interval of that share."""

    count: int
    of: int
    low: float
    high: float

    @classmethod
    def measure(cls, count: int, of: int) -> Share:
        if not of:
            return cls(0, 0, 0.0, 1.0)
        from scipy.stats import binomtest  # Slow to import.

        low, high = binomtest(count, of).proportion_ci(method="wilson")
        return cls(count, of, round(float(low), 4), round(float(high), 4))

    def __str__(self) -> str:
        if not self.of:
            return "no episodes to tell by"
        share = f"{self.count / self.of:.0%}; 95% interval {self.low:.0%} to {self.high:.0%}"
        return f"{self.count} of {self.of} ({share})"


class Evaluation(msgspec.Struct, frozen=True):
    method: Literal["held out", "cross-validated"]
    skipped: int
    """Episodes left out because the trigger was fitted on them."""
    enough_presses: bool
    caught: Share
    early: Share
    """Pressed episodes that it stopped too long before the press to be what the person meant."""
    missed: Share
    false_stops: Share
    """Among watched episodes that drew no press."""
    lead_seconds: dict[str, float]
    """How long before the press it fired, in the caught episodes."""
    demonstrations_stopped: Share


def _refits(trigger: Trigger, dataset: Dataset) -> list[tuple[Trigger, Dataset]]:
    """For each fold: a trigger fitted as `trigger` was but without that fold, and the fold."""
    try:
        options = msgspec.convert(trigger.origin.get("options", {}), FitOptions)
        count = msgspec.convert(trigger.origin.get("given_rules", 0), int)
    except msgspec.ValidationError as error:
        raise RedbuttonError(f"the trigger's origin is damaged: {error}") from error
    given, own = Trigger(None, trigger.space, trigger.rules[:count], {}), trigger.rules[count:]
    if options.kind == "auto" and "presses" in trigger.origin and not dataset.demonstrations:
        networks = {rule.kind == "network" for rule in own}
        options = FitOptions(
            "auto" if len(networks) != 1 else "network" if all(networks) else "readable"
        )
    folds, pairs = deal_folds([watch.pressed for watch in dataset.watches], _FOLDS), []
    for fold in range(_FOLDS):
        shown = np.arange(len(dataset.demonstrations)) % _FOLDS == fold
        rest, held = dataset.only(folds != fold, ~shown), dataset.only(folds == fold, shown)
        try:
            pairs.append((combined(given, fit_trigger(rest, options)), held))
        except RedbuttonError:  # No rule came of those episodes.
            pairs.append((combined(given, trigger.loosened(1)), held))
    return pairs


def evaluate(trigger: Trigger, dataset: Dataset) -> Evaluation:
    """On the episodes that are new to the trigger; if it has seen nearly all, by refitting."""
    trigger.check_fits(dataset.env_id, dataset.space, dataset.action_space)
    check_inputs(trigger, dataset)
    seen = set(map(str, trigger.origin.get("episodes", ())))
    kinds = (dataset.watches, dataset.demonstrations)
    fresh = dataset.only(*([one.fingerprint not in seen for one in some] for some in kinds))
    total, new = (len(d.watches) + len(d.demonstrations) for d in (dataset, fresh))
    if not total:
        raise RedbuttonError("there are neither watched episodes nor demonstrations to judge by")
    too_few_new = fresh.presses < FEWEST_PRESSES if dataset.presses else not new
    refit = too_few_new and 2 * new < total
    pairs = _refits(trigger, dataset) if refit else [(trigger, fresh)]

    verdicts = [verdict(judge, watch) for judge, held in pairs for watch in held.watches]
    matches: list[str] = [judged.match for judged in verdicts]
    outcomes = ("caught", "early", "missed", "false", "quiet")
    caught, early, missed, false, quiet = map(matches.count, outcomes)
    presses = caught + early + missed
    leads = [judged.lead or 0.0 for judged in verdicts if judged.match == "caught"]
    quartiles = {"q1": 0.25, "median": 0.5, "q3": 0.75} if leads else {}
    lead_seconds = {name: round(float(np.quantile(leads, q)), 3) for name, q in quartiles.items()}
    stopped = [first_stop(t, d) is not None for t, held in pairs for d in held.demonstrations]
    return Evaluation(
        method="cross-validated" if refit else "held out",
        skipped=0 if refit else total - new,
        enough_presses=presses >= (2 * FEWEST_PRESSES if refit else FEWEST_PRESSES),
        caught=Share.measure(caught, presses),
        early=Share.measure(early, presses),
        missed=Share.measure(missed, presses),
        false_stops=Share.measure(false, false + quiet),
        lead_seconds=lead_seconds,
        demonstrations_stopped=Share.measure(sum(stopped), len(stopped)),
    )
