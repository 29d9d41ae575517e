"""Writing an export as CSV, Parquet, npz or a Minari dataset."""

import contextlib
import itertools
import json
import re
import statistics
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

import msgspec
import numpy as np
import pandas as pd

from redbutton_data.datasets import sidecar
from redbutton_data.datasets.arrays import Array
from redbutton_data.datasets.cells import as_text_cell
from redbutton_data.datasets.exporting import Export, Exported
from redbutton_data.datasets.tables import is_state_column, signal_header
from redbutton_data.episodes import Watch
from redbutton_data.errors import RedbuttonError
from redbutton_data.files import replacing
from redbutton_data.spaces import Space

_CELLS_A_CHUNK, _MOST_COLUMNS = 4_000_000, 100_000
_MINARI_VERSION = "0.5.0"
"""The oldest with this layout: Minari reads older datasets, but refuses newer ones."""


def _state_names(space: Space) -> list[str]:
    names = [space.name(index) for index in range(space.size)]
    clash = len(set(map(str.lower, names))) < len(names) or not all(
        is_state_column(name, exported=True) for name in names
    )
    return [f"state[{index}]" for index in range(space.size)] if clash else names


def _columns(export: Export, item: Exported, number: int, watch: Watch | None) -> dict[str, Array]:
    """The rows of one stretch, with what one watcher saw of it."""
    states, actions = item.stretch.trajectory.states, item.stretch.trajectory.actions
    assert actions is not None
    rows, signals = len(states), export.sidecar.signals
    checks = export.sidecar.reaction_checks.get(watch.operator if watch else "", [])
    times = np.full(rows, np.nan)
    if watch is not None:
        times[watch.steps] = watch.times
    constants = {
        "env": export.env_id,
        "session": item.session,
        "episode": item.episode,
        "watch": number,
        "operator": watch.operator if watch else "",
    }
    of_watch = {
        "until": watch.until if watch else np.nan,
        "exact": int(bool(watch and watch.exact)),
        "reaction_check": statistics.median(checks) if len(checks) >= 3 else np.nan,
        "step_seconds": export.sidecar.step_seconds,
    }
    flags = {name: item.flag(name) for name in ("terminated", "truncated", "stopped")}
    flags["pressed"] = item.pressed([watch] if watch else [])
    exact_states = states.astype(float if states.dtype.kind == "f" else np.int64)
    return {
        **{
            name: np.full(rows, value, object if isinstance(value, str) else None)
            for name, value in constants.items()
        },
        "step": item.stretch.first_step + np.arange(rows),
        "time": times,
        **dict(zip(_state_names(export.space), exact_states.T, strict=True)),
        **{f"action_{i}": np.append(values, np.nan) for i, values in enumerate(actions.T)},
        "reward": np.append(item.stretch.rewards, np.nan),
        **{name: values.astype(np.int8) for name, values in flags.items()},
        **{name: np.full(rows, value) for name, value in of_watch.items()},
        "reason": np.full(rows, (watch and watch.reason) or "", object),
        **dict(zip(map(signal_header, signals), item.signals(signals).T, strict=True)),
    }


def _tables(export: Export) -> Iterator[pd.DataFrame]:
    def parts() -> Iterator[dict[str, Array]]:
        for _, stretches in itertools.groupby(export, lambda item: (item.session, item.episode)):
            numbers = itertools.count()
            for item in stretches:
                for watch in list[Watch | None](item.watches) or [None]:
                    yield _columns(export, item, next(numbers), watch)

    if export.space.size > _MOST_COLUMNS:
        raise RedbuttonError(
            f"a table takes states of at most {_MOST_COLUMNS:,} values, not "
            f"{export.space.size:,}; export to .npz or Minari"
        )
    chunk, cells = list[dict[str, Array]](), 0
    for part in itertools.chain(parts(), [{}]):
        if not part or cells > _CELLS_A_CHUNK:
            yield pd.DataFrame(
                {name: np.concatenate([c[name] for c in chunk]) for name in chunk[0]}
            )
            chunk, cells = [], 0
        chunk.append(part)
        cells += len(part) * len(part.get("step", ()))


def _write_csv(export: Export, path: Path) -> None:
    import pyarrow as pa
    import pyarrow.csv

    with path.open("wb") as file:
        for index, table in enumerate(_tables(export)):
            for name in ("env", "session", "operator", "reason"):
                table[name] = table[name].map({t: as_text_cell(t) for t in table[name].unique()})
            arrow = pa.Table.from_pandas(table.rename(columns=as_text_cell), preserve_index=False)
            pyarrow.csv.write_csv(arrow, file, pyarrow.csv.WriteOptions(include_header=not index))


def _write_parquet(export: Export, path: Path) -> None:
    import pyarrow as pa
    import pyarrow.parquet

    tables = (pa.Table.from_pandas(table, preserve_index=False) for table in _tables(export))
    first = next(tables)
    with pyarrow.parquet.ParquetWriter(path, first.schema) as writer:
        for table in itertools.chain([first], tables):
            writer.write_table(table)


def _npz_arrays(export: Export) -> Iterator[tuple[str, Array]]:
    """Pieces of each array, which has one row for each step, under D4RL's names."""
    for item in export:
        trajectory, ended = item.stretch.trajectory, item.flag("terminated") | item.flag("stopped")
        assert trajectory.actions is not None
        yield from {
            "observations": trajectory.states[:-1],
            "actions": trajectory.actions,
            "rewards": item.stretch.rewards,
            "next_observations": trajectory.states[1:],
            "terminals": ended[1:],
            "timeouts": (item.flag("truncated") | item.flag("unfinished"))[1:],
            "stopped": item.flag("stopped")[1:],
            "pressed": item.pressed()[1:],
        }.items()
        if item.watches and export.sidecar.signals:
            yield sidecar.SIGNALS, item.signals(export.sidecar.signals)
    yield sidecar.NAME, np.frombuffer(msgspec.json.encode(export.sidecar), np.uint8)


def _write_npz(export: Export, path: Path) -> None:
    """Each array is gathered on disk, so that their size does not matter."""
    with contextlib.ExitStack() as stack:
        files: dict[str, tuple[IO[bytes], np.dtype[Any], tuple[int, ...]]] = {}
        for name, piece in _npz_arrays(export):
            if name not in files:
                scratch = stack.enter_context(tempfile.TemporaryFile(dir=path.parent))
                files[name] = scratch, piece.dtype, piece.shape[1:]
            file, dtype, _ = files[name]
            file.write(np.ascontiguousarray(piece, dtype).data)
        arrays: dict[str, Any] = {}
        for name, (file, dtype, shape) in files.items():
            file.flush()
            arrays[name] = np.memmap(file, dtype, "r").reshape(-1, *shape)
        np.savez(stack.enter_context(path.open("wb")), **arrays)


def _minari_space(space: Space) -> tuple[tuple[int, ...], str]:
    """The shape of one value, and the space as Minari describes it."""
    dtype = np.dtype(space.dtype)
    if space.counts and space.size == 1 and not space.shape:
        start = int(space.low[0] or 0)
        choices = {"type": "Discrete", "dtype": dtype.name, "start": start, "n": space.counts[0]}
        return (), json.dumps(choices)
    shape = space.shape or (space.size,)
    widest = (-np.inf, np.inf) if dtype.kind == "f" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    low, high = (
        np.array([end if b is None else b for b in bounds or [None] * space.size], dtype)
        for bounds, end in zip((space.low, space.high), widest, strict=True)
    )
    box = {"low": low.reshape(shape).tolist(), "high": high.reshape(shape).tolist()}
    return shape, json.dumps({"type": "Box", "dtype": dtype.name, "shape": shape, **box})


def _write_minari(export: Export, folder: Path, name: str) -> None:
    import h5py

    state_shape, states = _minari_space(export.space)
    action_shape, actions = _minari_space(export.actions)
    (folder / "data").mkdir(parents=True)
    with h5py.File(folder / "data/main_data.hdf5", "w", track_order=True) as file:
        for index, item in enumerate(export):
            trajectory, group = item.stretch.trajectory, file.create_group(f"episode_{index}")
            assert trajectory.actions is not None
            group.attrs.update(id=index, total_steps=len(trajectory.actions), session=item.session)
            group.attrs.update(episode=item.episode, first_step=item.stretch.first_step)
            group["observations"] = trajectory.states.reshape(-1, *state_shape)
            group["actions"] = trajectory.actions.reshape(-1, *action_shape)
            group["rewards"] = item.stretch.rewards
            group["terminations"] = (item.flag("terminated") | item.flag("stopped"))[1:]
            group["truncations"] = (item.flag("truncated") | item.flag("unfinished"))[1:]
            group["infos/stopped"], group["infos/pressed"] = item.flag("stopped"), item.pressed()
            if item.watches and export.sidecar.signals:
                group[f"infos/{sidecar.SIGNALS}"] = item.signals(export.sidecar.signals)
    metadata = {
        "dataset_id": name,
        "total_episodes": export.episodes,
        "total_steps": export.steps,
        "data_format": "hdf5",
        "jpeg_encoding": False,
        "observation_space": states,
        "action_space": actions,
        "minari_version": _MINARI_VERSION,
        "description": f"Episodes of {export.env_id} with their e-stops, exported by redbutton.",
    }
    (folder / "data/metadata.json").write_text(json.dumps(metadata))
    (folder / f"data/{sidecar.NAME}.json").write_bytes(msgspec.json.encode(export.sidecar))


def write_dataset(export: Export, path: Path) -> str:
    """Write it in the format that the name implies, whole or not at all, and name the format."""
    writers = {".csv": _write_csv, ".parquet": _write_parquet, ".npz": _write_npz}
    write = writers.get(path.suffix.lower())
    if write is None and not re.fullmatch(r"[-\w]+-v\d+", path.name):
        raise RedbuttonError(
            "episodes go to a .csv, .parquet or .npz file, or to a Minari folder whose name "
            f"ends in a version, such as presses-v0; not to {path.name!r}"
        )
    if write is None and path.exists():
        raise RedbuttonError(f"{path} exists already")
    with replacing(path) as partial:
        if write is None:
            _write_minari(export, partial, path.name)
        else:
            write(export, partial)
    return "minari" if write is None else path.suffix.lower()[1:]
