"""Gathering logs, datasets and policies into one dataset."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from redbutton_data.datasets import read_dataset
from redbutton_data.datasets.arrays import Hints, space_of
from redbutton_data.episodes import Dataset, Trajectory, joined
from redbutton_data.errors import RedbuttonError
from redbutton_data.files import is_database
from redbutton_data.log.merging import read_as_merged
from redbutton_data.log.reading import presses_of
from redbutton_supervisor.options import Options, option
from redbutton_supervisor.signals.capture import capture_for, state_space_of
from redbutton_supervisor.signals.spaces import describe_space, env_id_of
from redbutton_trainer.runs.options import LearningOptions
from redbutton_trainer.runs.policies import policy_info, roll_out_policy
from redbutton_trainer.tasks.catalogue import profile_for
from redbutton_trainer.tasks.recipe import is_registered, make_env


@dataclass(frozen=True)
class SourceOptions(Options):
    env_id: str | None = option(
        None, "The task of a bare table, or the one to pick from a log.", flag="--env"
    )
    env_args: dict[str, Any] = option({}, "An environment argument. Repeatable.", flag="--env-arg")
    sessions: tuple[str, ...] = option(
        (), "A session's name, or the start of its id. Repeatable.", flag="--session"
    )
    episodes: int = option(100, "Episodes to roll out from a policy.", least=1)
    step_seconds: float | None = option(
        None, "How long a step was on screen, for a table with no times.", above=0, below=3600
    )
    env_from_trigger: bool = False
    """Then `env_id` is made only if it is registered already, and never renames a dataset."""


def _hints(env_id: str | None, options: SourceOptions) -> Hints:
    if env_id is None or (options.env_from_trigger and not is_registered(env_id)):
        return Hints(step_seconds=options.step_seconds)
    with make_env(env_id, options.env_args) as env:
        space, actions = state_space_of(env, profile_for(env)), describe_space(env.action_space)
        step_seconds = options.step_seconds or capture_for(env, space).step_seconds
    return Hints(None if options.env_from_trigger else env_id_of(env), space, actions, step_seconds)


def _read_logs(paths: list[Path], options: SourceOptions, as_demonstrations: bool) -> list[Dataset]:
    env_id = options.env_id and options.env_id.rpartition(":")[2]
    with read_as_merged(paths, options.sessions, env_id) as readers:
        if as_demonstrations and not options.sessions:  # A learner's episodes are a last resort.
            readers = [reader for reader in readers if reader.info.demonstrated] or readers
        shown = [reader for reader in readers if as_demonstrations or reader.info.demonstrated]
        datasets = presses_of([reader for reader in readers if reader not in shown])
        datasets += [reader.demonstrations() for reader in shown]
    if useful := [dataset for dataset in datasets if dataset.watches or dataset.demonstrations]:
        return useful
    lacking = "whole episodes (see --keep-all)" if as_demonstrations else "watched episodes"
    verb = "hold" if paths[1:] else "holds"
    raise RedbuttonError(f"{' and '.join(map(str, paths))} {verb} no {lacking}")


def _read_file(path: Path, options: SourceOptions) -> Dataset:
    dataset = read_dataset(path, _hints(options.env_id, options))
    bare = not dataset.space.low and options.env_id is None
    if bare and dataset.env_id and is_registered(dataset.env_id):
        # The file names its task: take the task's own space, with its names, if the data fit it.
        try:
            known = _hints(dataset.env_id, options).space
            episodes = [*dataset.demonstrations, *(watch.trajectory for watch in dataset.watches)]
            dataset.space = space_of([episode.states for episode in episodes], known, "state")
        except RedbuttonError:
            dataset.notes.append(f"{path.name} does not match {dataset.env_id} as it comes")
    return dataset


def _read(path: Path, options: SourceOptions, as_demonstrations: bool) -> Dataset:
    if info := policy_info(path):
        env_id = None if options.env_from_trigger else options.env_id
        return roll_out_policy(path, info, env_id, options.env_args, options.episodes)
    dataset = _read_file(path, options)
    if as_demonstrations:
        dataset.watches = []
    elif dataset.watches:
        dataset.demonstrations = []
    return dataset


def _check_alike(dataset: Dataset, model: Dataset) -> None:
    (own, *_), (other, *_), space = dataset.sources, model.sources, dataset.space
    from_environments = space.low and model.space.low
    if space.size != model.space.size or (from_environments and space.counts != model.space.counts):
        raise RedbuttonError(f"{own} has {space}, but {other} has {model.space}")
    headers = {tuple(map(str.lower, d.space.names)) for d in (dataset, model)} - {()}
    if len(headers) > 1 and not space.low and not model.space.low:
        raise RedbuttonError(f"{own} and {other} have different columns")


def _merged(datasets: list[Dataset]) -> Dataset:
    env_ids = sorted({dataset.env_id for dataset in datasets if dataset.env_id})
    if len(env_ids) > 1:
        raise RedbuttonError(f"the sources mix {' and '.join(env_ids)}; choose one with --env")
    model = max(datasets, key=lambda d: (bool(d.env_id), not d.space.discrete, d.space.counts))
    for dataset in datasets:
        _check_alike(dataset, model)
    return joined(datasets, model)


def read_sources(
    sources: Sequence[Path], demonstrations: Sequence[Path], options: SourceOptions
) -> Dataset:
    """Logs, and tables with `pressed`, give presses unless they are among `demonstrations`."""
    if not sources and not demonstrations:
        raise RedbuttonError("name at least one log, dataset or policy")
    datasets: dict[tuple[bool, object], Dataset] = {}
    for as_demonstrations, paths in ((False, sources), (True, demonstrations)):
        logs = list(filter(is_database, paths))
        # A file that is named twice counts once, and so does a session.
        for dataset in _read_logs(logs, options, as_demonstrations) if logs else ():
            datasets.setdefault((not dataset.watches, dataset.sources[0]), dataset)
        for path in (path for path in paths if path not in logs):
            dataset = _read(path, options, as_demonstrations)
            datasets.setdefault((not dataset.watches, path.resolve()), dataset)
    return _merged(list(datasets.values()))


def demonstrations_for(run: LearningOptions) -> list[Trajectory]:
    """Those that a run's `demos` name."""
    if not run.demos:
        return []
    options = SourceOptions(run.env_id, run.env_args)
    return read_sources([], list(map(Path, run.demos)), options).demonstrations
