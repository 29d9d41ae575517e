"""Fitting a trigger from Python."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from redbutton.api.sources import SourceOptions, read_sources
from redbutton_data.episodes import Dataset
from redbutton_supervisor.fitting.fit import fit_trigger
from redbutton_supervisor.fitting.options import PRESS_KINDS, FitOptions
from redbutton_supervisor.triggers.trigger import Trigger

PathLike = str | os.PathLike[str]


def read_for(
    kind: str, sources: Sequence[Path], demos: Sequence[Path], options: SourceOptions
) -> Dataset:
    """A kind that only demonstrations have reads every source as such, unless some are named."""
    if kind not in ("auto", *PRESS_KINDS) and not demos:
        sources, demos = [], sources
    return read_sources(sources, demos, options)


def fit(
    *sources: PathLike, demos: Iterable[PathLike] = (), env: str | None = None, **options: Any
) -> Trigger:
    """Fit a trigger as `redbutton fit` does, with its options: `kind`, `sessions` and so on."""
    named = options.keys() & vars(SourceOptions())
    reading = {name: value for name in named if (value := options.pop(name)) is not None}
    chosen = FitOptions.of(**options)
    named_files, shown = (list(map(Path, some)) for some in (sources, demos))
    dataset = read_for(chosen.kind, named_files, shown, SourceOptions(env, **reading))
    return fit_trigger(dataset, chosen)
