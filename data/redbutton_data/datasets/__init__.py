"""Reading episodes from the files that people have. Nothing in them is unpickled or executed."""

import zipfile
from pathlib import Path

from msgspec import DecodeError

from redbutton_data.datasets.arrays import Hints
from redbutton_data.episodes import Dataset
from redbutton_data.errors import RedbuttonError

__all__ = ["Hints", "read_dataset"]

_MOST_BYTES = 16 << 30
_TABLES = (".csv", ".tsv", ".txt", ".parquet", ".pq")


def read_dataset(path: Path, hints: Hints) -> Dataset:
    """A Minari dataset, a D4RL or npz file of arrays, or a CSV or Parquet table."""
    suffix = path.suffix.lower()
    if not path.exists():
        raise RedbuttonError(f"there is no file {path}")
    try:
        if path.is_file() and path.stat().st_size > _MOST_BYTES:
            raise RedbuttonError("it is over the limit of 16 GB, as it is read into memory whole")
        if path.is_dir() or path.name in ("metadata.json", "main_data.hdf5"):
            from redbutton_data.datasets.minari import read_minari

            dataset = read_minari(path, hints)
        elif suffix in (".hdf5", ".h5", ".npz"):
            from redbutton_data.datasets.flat import read_flat

            dataset = read_flat(path, hints)
        elif suffix in _TABLES:
            from redbutton_data.datasets.tables import read_table

            dataset = read_table(path, hints)
        else:
            raise RedbuttonError(
                "it is no kind of file that redbutton reads: a log (.db), a table (.csv, "
                ".parquet), arrays (.npz, .hdf5), a Minari folder, or a policy trained here"
            )
    except (OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile, DecodeError) as error:
        raise RedbuttonError(f"{path}: {error}") from error
    except MemoryError as error:
        raise RedbuttonError(f"{path} does not fit in memory; use a part of it") from error
    dataset.sources.append(path.name)
    return dataset
