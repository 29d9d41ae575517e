"""One trigger from a dataset's presses, its demonstrations, or both."""

import dataclasses
from typing import Any

import msgspec
import numpy as np
from threadpoolctl import threadpool_limits

from redbutton_data.episodes import Dataset
from redbutton_data.errors import RedbuttonError
from redbutton_supervisor.fitting import presses
from redbutton_supervisor.fitting.continuous_sets import episode_scores
from redbutton_supervisor.fitting.demonstrations import fit_demonstrations
from redbutton_supervisor.fitting.discrete_sets import hitting_shares
from redbutton_supervisor.fitting.options import PRESS_KINDS, FitOptions
from redbutton_supervisor.triggers.features import sample_rows
from redbutton_supervisor.triggers.kinds.neighbours import Neighbours
from redbutton_supervisor.triggers.kinds.table import Table
from redbutton_supervisor.triggers.rule import Rule
from redbutton_supervisor.triggers.trigger import Trigger

_FOR_DEMONSTRATIONS = {"readable": "box", "network": "autoencoder"}
"""In place of the kinds that only presses have."""
_FAMILIAR_POINTS = 200
_UNFAMILIAR_BEYOND = 1.25
"""Times the distance from the stored points that holds 99% of the watched states."""


def _familiar(dataset: Dataset) -> Table | Neighbours:
    seen = [w.trajectory.states if dataset.space.is_image else w.states for w in dataset.watches]
    seen += [demo.states for demo in dataset.demonstrations]
    if dataset.space.discrete:
        return Table(tuple(sorted(hitting_shares(seen))), "allow")
    rule = Neighbours.fit(seen, dataset.space, _FAMILIAR_POINTS)
    (distances,) = episode_scores(rule, [sample_rows(seen, 2000, seed=1)])
    reach = max(_UNFAMILIAR_BEYOND * float(np.quantile(distances, 0.99)), 0.25)
    return msgspec.structs.replace(rule, threshold=reach, spread=reach)


def fit_trigger(dataset: Dataset, options: FitOptions | None = None) -> Trigger:
    """A kind that only one sort of evidence has leaves the other sort to its default."""
    options = options or FitOptions()
    for_presses = options.kind in ("auto", *PRESS_KINDS)
    if not dataset.watches and not dataset.demonstrations:
        raise RedbuttonError("there are neither watched episodes nor demonstrations to fit")
    if not for_presses and not dataset.demonstrations:
        raise RedbuttonError(f"the kind {options.kind} needs demonstrations")
    if options.kind in _FOR_DEMONSTRATIONS and not dataset.watches:
        other = _FOR_DEMONSTRATIONS[options.kind]
        raise RedbuttonError(
            f"the kind {options.kind} needs presses; for demonstrations try {other}"
        )

    rules: list[Rule] = []
    spares_endings = False
    episodes: list[Any] = [*dataset.watches, *dataset.demonstrations]
    origin: dict[str, Any] = {"sources": dataset.sources, "options": options.changed()}
    origin |= {"step_seconds": float(dataset.step_seconds)} if dataset.step_seconds else {}
    with threadpool_limits(1):  # The arrays are small, and one thread gives one result.
        if dataset.presses or not dataset.demonstrations:
            pressed = presses.fit_presses(dataset, options.kind if for_presses else "auto")
            rules += pressed.rules
            origin["presses"] = pressed.details
        if dataset.demonstrations:
            kind = "auto" if options.kind in _FOR_DEMONSTRATIONS else options.kind
            shown = fit_demonstrations(dataset, dataclasses.replace(options, kind=kind))
            rules.append(shown.rule)
            origin["demonstrations"], spares_endings = shown.details, shown.spares_endings
        familiar = _familiar(dataset) if dataset.watches else None
    origin["episodes"] = sorted({episode.fingerprint for episode in episodes})
    known = (dataset.env_id, dataset.space, rules, origin, dataset.action_space)
    return Trigger(*known, familiar, spares_endings)
