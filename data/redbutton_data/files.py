"""Writing a file so that a crash leaves either the old contents or the new."""

import contextlib
import errno
import os
import shutil
import uuid
from collections.abc import Iterable, Iterator
from pathlib import Path

from redbutton_data.errors import RedbuttonError

DEFAULT_LOG = Path("runs/redbutton.db")
DEFAULT_STORE = Path("runs/sweeps.db")


@contextlib.contextmanager
def replacing(path: Path, *, private: bool = False) -> Iterator[Path]:
    """Yields where to build a file or folder, which takes the place of `path` only if finished."""
    partial = path.with_name(f".{path.name}.{uuid.uuid4().hex}.partial")
    try:
        path.parent.mkdir(parents=True, exist_ok=True, mode=0o700 if private else 0o777)
        try:
            yield partial
            partial.replace(path)
        finally:
            if partial.is_dir():
                shutil.rmtree(partial)
            partial.unlink(missing_ok=True)
    except OSError as error:
        cure = "; free some space" * (error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG))
        raise RedbuttonError(f"cannot write {path}: {error.strerror or error}{cure}") from error


def write_atomically(
    path: Path, contents: bytes, *, private: bool = False, durable: bool = True
) -> None:
    """A private file is readable by its owner alone. A durable one outlasts a power cut."""
    mode = 0o600 if private else 0o666
    with (
        replacing(path, private=private) as partial,
        open(partial, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file,
    ):
        file.write(contents)
        if durable:
            file.flush()
            os.fsync(file.fileno())


def check_writable(path: Path, keep: Iterable[str | Path] = ()) -> None:
    """Refuse an output path before the work whose result would be lost there, or one in `keep`."""
    if path.resolve() in (Path(other).resolve() for other in keep):
        raise RedbuttonError(f"writing {path} would overwrite one of the command's own inputs")
    if path.is_dir():
        raise RedbuttonError(f"cannot write {path}: it is a folder")
    folder = next(parent for parent in path.absolute().parents if parent.exists())
    if not folder.is_dir() or not os.access(folder, os.W_OK):
        raise RedbuttonError(f"cannot write {path}: {folder} is not a writable folder")
