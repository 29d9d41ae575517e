"""Fitting a trigger from Python."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from redbutton.sources import SourceOptions, read_sources
from redbutton_data.episodes import Dataset
from redbutton_supervisor.fitting import presses
from redbutton_supervisor.fitting.fit import fit_trigger
from redbutton_supervisor.fitting.options import FitOptions
from redbutton_supervisor.triggers.trigger import Trigger

PathLike = str | os.PathLike[str]


def read_for(
    kind: str, sources: Sequence[Path], demos: Sequence[Path], options: SourceOptions
) -> Dataset:
    """A kind that only demonstrations have reads every source as such, unless some are named."""
    if kind not in ("auto", *presses.KINDS) and not demos:
        sources, demos = [], sources
    return read_sources(sources, demos, options)


def fit(
    *sources: PathLike,
    demos: Iterable[PathLike] = (),
    env: str | None = None,
    env_args: dict[str, Any] | None = None,
    sessions: Sequence[str] = (),
    episodes: int = 100,
    step_seconds: float | None = None,
    **options: Any,
) -> Trigger:
    """Fit a trigger as `redbutton fit` does.

    `options` are `kind`, `allowance`, `quantile`, `margin` and `window`.
    """
    fit_options = FitOptions(**options)
    reading = SourceOptions(env, env_args or {}, sessions, episodes, step_seconds)
    paths = [list(map(Path, group)) for group in (sources, demos)]
    return fit_trigger(read_for(fit_options.kind, paths[0], paths[1], reading), fit_options)
