"""Running many trials, on this machine's cores or on Ray, and never the same one twice."""

import contextlib
import dataclasses
import itertools
import os
import sqlite3
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import joblib
import msgspec
from threadpoolctl import threadpool_limits

from redbutton_data.errors import RedbuttonError
from redbutton_supervisor.processes import die_with
from redbutton_trainer.cluster import ray_at
from redbutton_trainer.compare.keys import keys_of
from redbutton_trainer.compare.trial import Trial, TrialResult, model_for, run_trial
from redbutton_trainer.tasks.recipe import EnvRecipe, make_env

_SCHEMA = "CREATE TABLE IF NOT EXISTS outcomes (trial TEXT PRIMARY KEY, outcome BLOB NOT NULL)"
_Finished = Iterator[tuple[str, TrialResult]]


def _work(key: str, trial: Trial, recipe: EnvRecipe) -> tuple[str, TrialResult]:
    recipe.register()
    return key, run_trial(trial)


@dataclass
class Sweep:
    """Finished trials are kept in the file `store`, from which an interrupted sweep resumes."""

    store: Path | None = None
    jobs: int | None = None
    """Trials at a time on this machine. Default: one a core."""
    ray: str | None = None
    fresh: bool = False
    """Whether to run again the trials that are in the store."""
    on_progress: Callable[[int, int], object] | None = None
    made: set[str] = field(default_factory=set)
    """The keys of the trials that it has run, which are not run again even if `fresh`."""
    reused: int = 0

    def __post_init__(self) -> None:
        if self.jobs is not None and self.jobs < 1:
            raise RedbuttonError(f"the number of jobs must be at least 1, not {self.jobs}")

    def run(self, trials: Sequence[Trial]) -> list[TrialResult]:
        """The trials must all be of one task."""
        with make_env(trials[0].env_id, trials[0].env_args) as env:
            keys = keys_of(trials, env)
            light = all(not t.presses and model_for(t, env) for t in _unlike(trials))
        waiting, results = dict(zip(keys, trials, strict=True)), {}
        with self._opened() as store:
            for key in [key for key in waiting if key in self.made or not self.fresh]:
                for (kept,) in store.execute("SELECT outcome FROM outcomes WHERE trial = ?", [key]):
                    results[key] = msgspec.msgpack.decode(kept, type=TrialResult)
                    self.reused += key not in self.made
                    del waiting[key]
            total = len(results) + len(waiting)
            self._progress(len(results), total)
            for key, result in self._finished(waiting, light) if waiting else ():
                results[key] = result
                self.made.add(key)
                row = (key, msgspec.msgpack.encode(result))
                store.execute("REPLACE INTO outcomes VALUES (?, ?)", row)
                self._progress(len(results), total)
        return [results[key] for key in keys]

    def _progress(self, done: int, total: int) -> None:
        if self.on_progress:
            self.on_progress(done, total)

    def arms(
        self, arms: Mapping[str, Trial | Callable[[int], Trial]], seeds: Sequence[int]
    ) -> dict[str, list[TrialResult]]:
        """Each arm's results on each of the seeds. An arm is a trial, or makes one for a seed."""
        pairs = itertools.product(seeds, arms.values())
        trials = [arm(s) if callable(arm) else dataclasses.replace(arm, seed=s) for s, arm in pairs]
        results = self.run(trials)
        return {name: results[place :: len(arms)] for place, name in enumerate(arms)}

    @contextlib.contextmanager
    def _opened(self) -> Iterator[sqlite3.Connection]:
        try:
            if self.store:
                self.store.parent.mkdir(parents=True, exist_ok=True)
            connection = sqlite3.connect(self.store or ":memory:", timeout=60, isolation_level=None)
        except (OSError, sqlite3.Error) as error:
            raise RedbuttonError(f"cannot keep finished runs in {self.store}: {error}") from error
        try:
            tables = connection.execute("SELECT name FROM sqlite_master WHERE type = 'table'")
            if (names := {name for (name,) in tables}) and names != {"outcomes"}:
                cure = "choose another --store"
                raise RedbuttonError(f"{self.store} is a log or another database; {cure}")
            connection.execute("PRAGMA synchronous = OFF")  # They can be run again.
            connection.execute(_SCHEMA)
            yield connection
        except (sqlite3.Error, msgspec.DecodeError) as error:
            raise RedbuttonError(f"cannot keep finished runs in {self.store}: {error}") from error
        finally:
            connection.close()

    def _finished(self, trials: dict[str, Trial], light: bool) -> _Finished:
        recipe = EnvRecipe.of(next(iter(trials.values())).env_id, {})
        if self.ray:
            yield from _on_ray(self.ray, trials, recipe)
            return
        # Compiled trials let go of the interpreter, and take less time than a process's start.
        backend: dict[str, Any] = {"backend": "threading"}
        if not light:
            backend = {"backend": "loky", "inner_max_num_threads": 1}
            backend |= {"initializer": die_with, "initargs": (os.getpid(),)}
        with joblib.parallel_config(**backend), threadpool_limits(1):
            jobs = self.jobs or -1
            parallel = joblib.Parallel(jobs, return_as="generator_unordered", batch_size=1)
            yield from parallel(joblib.delayed(_work)(*job, recipe) for job in trials.items())


def _unlike(trials: Sequence[Trial]) -> list[Trial]:
    """Those of the first seed, which stand for all."""
    return [trial for trial in trials if trial.seed == trials[0].seed]


def _on_ray(address: str, trials: dict[str, Trial], recipe: EnvRecipe) -> _Finished:
    with ray_at(address) as ray:
        work = ray.remote(num_cpus=1)(_work)
        running = [work.remote(*job, recipe) for job in trials.items()]
        while running:
            (finished,), running = ray.wait(running)
            try:
                yield ray.get(finished)
            except ray.exceptions.RayTaskError as error:
                raise error.cause from error
