"""Comparing from Python."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from redbutton.sources import demonstrations_for
from redbutton_supervisor.triggers.trigger import Trigger, load_trigger
from redbutton_trainer.experiments import comparison
from redbutton_trainer.experiments.sweep import Sweep
from redbutton_trainer.settings import TrainSettings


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
    **settings: Any,
) -> comparison.Comparison:
    """Train with and without a trigger, as `redbutton compare` does.

    `settings` are `algo`, `steps`, `seed`, `env_args`, `hyperparameters`, `stop_reward`,
    `grow_over`, `lift_at`, `demo_ratio` and `eval_episodes`.
    With a `store`, an interrupted call resumes.
    """
    if not isinstance(trigger, Trigger):
        trigger = load_trigger(Path(trigger))
    sweep = Sweep(Path(store) if store else None, jobs, ray)
    chosen = TrainSettings(env_id=env, demos=tuple(str(Path(d)) for d in demos), **settings)
    return comparison.compare(chosen, trigger, sweep, seeds, target, demonstrations_for(chosen))
