"""Arrays of all episodes end to end, as in D4RL's HDF5 files, and the same in npz files."""

import itertools
import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from redbutton_data.datasets.arrays import Array, Hints, as_matrix, demonstrations, episode_of
from redbutton_data.datasets.sidecar import NAME, SIGNALS, with_sidecar
from redbutton_data.episodes import Dataset, Trajectory
from redbutton_data.errors import RedbuttonError

_STATES = ("observations", "states", "obs")
_TERMINALS = ("terminals", "terminations", "dones")
_ENDS = (*_TERMINALS, "timeouts", "truncations")
_EPISODE_NUMBERS = ("episode", "episodes", "episode_ids")


def natural_order(name: str) -> list[tuple[int, str]]:
    """Sorts episode_10 after episode_9."""
    return [(int(part), "") if part.isdigit() else (0, part) for part in re.split(r"(\d+)", name)]


def _column(file: Mapping[str, Any], name: str, rows: int) -> Array:
    values = as_matrix(np.asarray(file[name]), name)
    if len(values) != rows:
        raise RedbuttonError(f"{name} has {len(values)} rows, but there are {rows} states")
    return values


def _optional(file: Mapping[str, Any], names: tuple[str, ...], rows: int) -> Array | None:
    found = (np.asarray(file[name]) for name in names if name in file)
    return next((values for values in found if values.shape[:1] == (rows,)), None)


def _starts(file: Mapping[str, Any], states: Array, following: Array | None) -> Array:
    """Whether each row but the first begins an episode."""
    rows = len(states)
    marks = [_column(file, name, rows)[:-1, 0] != 0 for name in _ENDS if name in file]
    marks += [np.diff(_column(file, n, rows)[:, 0]) != 0 for n in _EPISODE_NUMBERS if n in file]
    if "episode_starts" in file:
        marks.append(_column(file, "episode_starts", rows)[1:, 0] != 0)
    if following is not None:  # Shows the time-outs where the file does not list them.
        marks.append(~np.isclose(following[:-1], states[1:], atol=1e-6).all(axis=1))
    starts: Array = np.logical_or.reduce([np.zeros(max(0, rows - 1), bool), *marks])
    return starts


def _split(file: Mapping[str, Any], name: str, hints: Hints) -> Dataset:
    raw = np.asarray(file[name])
    marked = any(mark in file for mark in (*_ENDS, *_EPISODE_NUMBERS, "episode_starts"))
    one_state = hints.space and np.prod(raw.shape[1:]) == hints.space.size
    if raw.ndim >= 3 and not marked and not one_state:  # Shape (episodes, steps, ...).
        acts = np.asarray(file["actions"]) if "actions" in file else None
        paid = _optional(file, ("rewards",), len(raw))
        episodes = []
        for index, states in enumerate(raw):
            taken = None if acts is None else as_matrix(acts[index], "actions")
            rewards = None if paid is None else paid[index]
            episodes.append(episode_of(as_matrix(states, f"{name}[{index}]"), taken, rewards, None))
        return demonstrations(episodes, hints, shape=raw.shape[2:])

    states = as_matrix(raw, name)
    following, actions = (
        _column(file, other, len(states)) if other in file else None
        for other in ("next_observations", "actions")
    )
    bounds = [0, *(np.flatnonzero(_starts(file, states, following)) + 1), len(states)]
    paid, ended = (_optional(file, names, len(states)) for names in (("rewards",), _TERMINALS))
    episodes = []
    for start, end in itertools.pairwise(bounds if len(states) else []):
        visited = states[start:end]
        if following is not None:
            visited = np.concatenate([visited, following[end - 1 : end]])
        others = (None if each is None else each[start:end] for each in (actions, paid, ended))
        lacks_end = following is None and ended is not None and bool(ended[end - 1].any())
        episodes.append(replace(episode_of(visited, *others), lacks_end=lacks_end))
    return demonstrations(episodes, hints, shape=raw.shape[1:])


def _read(file: Mapping[str, Any], hints: Hints) -> Dataset:
    for name in _STATES:
        if name in file:
            return _split(file, name, hints)
    names = sorted(file, key=natural_order)
    if not names or len({re.sub(r"\d+", "", name) for name in names}) > 1:
        raise RedbuttonError(
            f"expected an array named {' or '.join(_STATES)}, or a numbered array for each "
            f"episode, but it holds {', '.join(names[:10]) or 'nothing'}"
        )
    arrays = [np.asarray(file[name]) for name in names]
    episodes = [Trajectory(as_matrix(a, n)) for a, n in zip(arrays, names, strict=True) if a.size]
    return demonstrations(episodes, hints, shape=arrays[0].shape[1:])


def read_flat(path: Path, hints: Hints) -> Dataset:
    if path.suffix.lower() == ".npz":
        with path.open("rb") as raw, np.lib.npyio.NpzFile(raw, allow_pickle=False) as arrays:
            dataset = _read(arrays, hints)
            if NAME not in arrays:
                return dataset
            return with_sidecar(dataset, arrays[NAME].tobytes(), arrays.get(SIGNALS))
    import h5py

    with h5py.File(path, "r") as file:
        return _read(file, hints)
