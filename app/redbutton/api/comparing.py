"""Comparing from Python."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from redbutton.api.sources import demonstrations_for
from redbutton_supervisor.triggers.trigger import Trigger, as_trigger
from redbutton_trainer.compare import comparison
from redbutton_trainer.compare.sweep import Sweep
from redbutton_trainer.runs.options import LearningOptions


def compare(
    env: str,
    trigger: Trigger | str | os.PathLike[str],
    *,
    seeds: int | None = None,
    target: float | None = None,
    demos: Iterable[str | os.PathLike[str]] = (),
    jobs: int | None = None,
    ray: str | None = None,
    store: str | os.PathLike[str] | None = None,
    **options: Any,
) -> comparison.Comparison:
    """Train with and without a trigger, as `redbutton compare` does.

    `options` are `algo`, `steps`, `seed`, `env_args`, `hyperparameters`, `stop_reward`,
    `grow_over`, `lift_at`, `demo_ratio` and `eval_episodes`.
    With a `store`, an interrupted call resumes.
    """
    chosen = LearningOptions.of(env_id=env, demos=tuple(str(Path(d)) for d in demos), **options)
    sweep = Sweep(Path(store) if store else None, jobs, ray)
    shown = demonstrations_for(chosen)
    return comparison.compare(chosen, as_trigger(trigger), sweep, seeds, target, shown)
