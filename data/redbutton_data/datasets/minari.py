"""Minari datasets, read directly: loading through Minari can import code that the file names."""

import io
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from redbutton_data.datasets.arrays import Array, Hints, as_matrix, demonstrations, episode_of
from redbutton_data.datasets.flat import natural_order
from redbutton_data.datasets.sidecar import NAME, SIGNALS, with_sidecar
from redbutton_data.episodes import Dataset
from redbutton_data.errors import RedbuttonError
from redbutton_data.files import protect_too

_JPEG_START = b"\xff\xd8\xff"
_OUTCOMES = ("rewards", "terminations")
_Episode = tuple[str, list[Array], list[Array], list[Array | None]]
"""Its name, the parts of its observations and of its actions, and its `_OUTCOMES`."""


def _decoded(frames: Any) -> Array:
    from PIL import Image

    images = (Image.open(io.BytesIO(bytes(frame)), formats=["JPEG"]) for frame in frames)
    return np.stack([np.asarray(image) for image in images])


def _hdf5_parts(node: Any) -> Iterator[Array]:
    """The numeric parts of a space's values, in the order that triggers flatten them."""
    if hasattr(node, "keys"):
        is_tuple = "_index_0" in node
        for key in sorted(node, key=natural_order) if is_tuple else sorted(node):
            yield from _hdf5_parts(node[key])
        return
    values = node[()]
    first = values[0] if len(values) else None
    if isinstance(first, np.ndarray) and first.ndim == 1 and first[:3].tobytes() == _JPEG_START:
        yield _decoded(values)
    elif values.dtype.kind not in "OSU":
        yield values


def _hdf5_episodes(path: Path) -> Iterator[_Episode]:
    import h5py

    with h5py.File(path, "r") as file:
        for name in sorted(file, key=natural_order):
            group = file[name]
            actions = list(_hdf5_parts(group["actions"])) if "actions" in group else []
            outcomes = [np.asarray(group[n]) if n in group else None for n in _OUTCOMES]
            yield name, list(_hdf5_parts(group["observations"])), actions, outcomes


def _signals(path: Path) -> Array | None:
    import h5py

    with h5py.File(path, "r") as file:
        found = (file[name].get(f"infos/{SIGNALS}") for name in sorted(file, key=natural_order))
        parts = [np.asarray(part) for part in found if part is not None]
    return np.concatenate(parts) if parts else None


def _arrow_parts(column: Any) -> Iterator[Array]:
    import pyarrow as pa

    if pa.types.is_struct(column.type):
        names = [field.name for field in column.type]
        is_tuple = all(name.isdigit() for name in names)
        for name in sorted(names, key=natural_order) if is_tuple else sorted(names):
            yield from _arrow_parts(column.field(name))
    elif pa.types.is_binary(column.type):
        yield _decoded(column.drop_null().to_pylist())
    elif pa.types.is_fixed_size_list(column.type):
        yield column.flatten().to_numpy(zero_copy_only=False).reshape(len(column), -1)
    elif not pa.types.is_string(column.type):
        yield column.to_numpy(zero_copy_only=False)


def _arrow_episodes(folder: Path, form: str) -> Iterator[_Episode]:
    import pyarrow.dataset

    for number in sorted(int(part.name) for part in folder.iterdir() if part.name.isdigit()):
        files = sorted(map(str, (folder / str(number)).glob("part-*")), key=natural_order)
        table = pyarrow.dataset.dataset(files, format=form).to_table()
        states, actions = (
            list(_arrow_parts(table[name].combine_chunks())) for name in ("observations", "actions")
        )
        # Minari pads these with a last row, to the length of the observations.
        outcomes = [
            table[n].to_numpy()[:-1] if n in table.column_names else None for n in _OUTCOMES
        ]
        yield f"episode {number}", states, actions, outcomes


def _joined(parts: list[Array], what: str) -> Array:
    if not parts:
        raise RedbuttonError(f"{what} hold no numbers")
    return np.hstack([as_matrix(part, what) for part in parts])


def _stated(metadata: Any, name: str) -> dict[str, Any]:
    """An entry of the metadata, which Minari stores as JSON within JSON."""
    value = metadata.get(name) if isinstance(metadata, dict) else None
    value = json.loads(value) if isinstance(value, str) else value
    return value if isinstance(value, dict) else {}


def read_minari(path: Path, hints: Hints) -> Dataset:
    folder = path if path.is_dir() else path.parent
    folder = folder / "data" if (folder / "data").is_dir() else folder
    about, hdf5 = folder / "metadata.json", folder / "main_data.hdf5"
    if not about.is_file() and not hdf5.is_file():
        raise RedbuttonError("it is not a Minari dataset: there is no data/metadata.json")
    sidecar = folder / f"{NAME}.json"
    protect_too([about, hdf5, sidecar, *folder.glob("*/part-*")])
    metadata = json.loads(about.read_bytes()) if about.is_file() else {}
    form = "parquet" if any(folder.glob("0/*.parquet")) else "arrow"

    episodes, shape = [], tuple(_stated(metadata, "observation_space").get("shape", ()))
    for name, states, actions, outcomes in (
        _hdf5_episodes(hdf5) if hdf5.is_file() else _arrow_episodes(folder, form)
    ):
        visited = _joined(states, f"{name}'s observations")
        taken = _joined(actions, f"{name}'s actions") if actions else None
        if len(visited):
            episodes.append(episode_of(visited, taken, *outcomes))
    env_id = _stated(metadata, "env_spec").get("id")
    if hints.env_id is None and isinstance(env_id, str):
        hints = hints._replace(env_id=env_id)
    dataset = demonstrations(episodes, hints, shape=shape)
    if not sidecar.is_file():
        return dataset
    return with_sidecar(dataset, sidecar.read_bytes(), _signals(hdf5) if hdf5.is_file() else None)
