"""The one way that files are written: whole, durably, and never over a log or an input."""

import contextlib
import errno
import os
import shutil
import sqlite3
import sys
import uuid
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import BinaryIO

from redbutton_data.errors import RedbuttonError

DEFAULT_LOG = Path("runs/redbutton.db")
DEFAULT_STORE = Path("runs/sweeps.db")
_SQLITE_HEADER = b"SQLite format 3\0"
_SQLITE_COMPANIONS = ("-wal", "-shm", "-journal")
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)

_protected: dict[object, set[Path]] = {}


@contextlib.contextmanager
def protecting(inputs: Iterable[str | Path]) -> Iterator[None]:
    """Meanwhile, this process refuses to replace these files."""
    scope = object()
    _protected[scope] = {Path(path).resolve() for path in inputs}
    try:
        yield
    finally:
        del _protected[scope]


def protect_too(inputs: Iterable[Path]) -> None:
    """Add inputs that were found on the way to whatever `protecting` is under way."""
    found = {path.resolve() for path in inputs}
    for paths in list(_protected.values()):
        paths |= found


def is_input(path: Path) -> bool:
    """Whether it is protected, under this name or another."""
    inputs = set[Path]().union(*_protected.values())
    if not path.exists():
        return path.resolve() in inputs
    return any(other.exists() and path.samefile(other) for other in inputs)


def is_database(path: Path) -> bool:
    """Whether it is an SQLite file, whatever its name, and even if it is damaged."""
    try:
        if not path.is_file() or path.stat().st_size < len(_SQLITE_HEADER):
            return False
        # Through SQLite, since closing the file ourselves would drop this process's locks on it.
        address = f"{path.absolute().as_uri()}?immutable=1"
        try:
            with contextlib.closing(sqlite3.connect(address, uri=True)) as connection:
                connection.execute("PRAGMA schema_version")
        except sqlite3.Error as error:
            if error.sqlite_errorcode != sqlite3.SQLITE_NOTADB:
                return error.sqlite_errorcode != sqlite3.SQLITE_CANTOPEN
            with path.open("rb") as file:
                return file.read(len(_SQLITE_HEADER)) == _SQLITE_HEADER
    except OSError:
        return False
    return True


def _check_replaceable(path: Path) -> None:
    owners = [Path(str(path).removesuffix(suffix)) for suffix in _SQLITE_COMPANIONS]
    if any(map(is_input, {path, *owners})):
        cause = "one of the command's own inputs"
    elif any(map(is_database, {path, *owners})):
        cause = "a log or another database"
    else:
        return
    raise RedbuttonError(f"writing {path} would overwrite {cause}; choose another name")


def check_writable(path: Path) -> None:
    """Refuse a place where no file can be made."""
    if path.is_dir():
        raise RedbuttonError(f"cannot write {path}: it is a folder")
    folder = next(parent for parent in path.absolute().parents if parent.exists())
    if not folder.is_dir() or not os.access(folder, os.W_OK):
        raise RedbuttonError(f"cannot write {path}: {folder} is not a writable folder")


def check_output(path: Path) -> None:
    """Refuse now what `replacing` would refuse only once the work is done."""
    check_writable(path)
    _check_replaceable(path)


def _sync(path: Path) -> None:
    """Make a file's contents, or a folder's names, outlast a power cut."""
    is_folder = path.is_dir()
    if is_folder and not (os.name == "posix" and os.access(path, os.R_OK)):
        return  # It cannot be opened.
    descriptor = os.open(path, os.O_RDONLY if os.name == "posix" else os.O_RDWR)
    try:
        if sys.platform == "darwin":  # Its fsync leaves the data in the drive's cache.
            import fcntl

            with contextlib.suppress(OSError):  # Not every file system has this.
                fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)
                return
        os.fsync(descriptor)
    except OSError as error:
        if not (is_folder and error.errno in (errno.EINVAL, errno.ENOTSUP)):
            raise
    finally:
        os.close(descriptor)


def make_folder(folder: Path, *, private: bool = False) -> None:
    """With any that it is in, durably."""
    missing = [place for place in (folder, *folder.parents) if not place.exists()]
    folder.mkdir(parents=True, exist_ok=True, mode=0o700 if private else 0o777)
    for place in missing:
        _sync(place.parent)


@contextlib.contextmanager
def replacing(path: Path, *, private: bool = False, durable: bool = True) -> Iterator[Path]:
    """Yields where to build a file or folder, which takes the place of `path` only if finished.

    A private folder is readable by its owner alone. A durable file outlasts a power cut.
    """
    partial = path.with_name(f".{path.name}.{uuid.uuid4().hex}.partial")
    try:
        make_folder(path.parent, private=private)
        try:
            yield partial
            for part in (*partial.rglob("*"), partial) if durable else ():
                _sync(part)
            _check_replaceable(path)
            partial.replace(path)
            if durable:
                _sync(path.parent)
        finally:
            if partial.is_dir():
                shutil.rmtree(partial)
            partial.unlink(missing_ok=True)
    except OSError as error:
        cure = "; free some space" if error.errno in _NO_ROOM else ""
        raise RedbuttonError(f"cannot write {path}: {error.strerror or error}{cure}") from error


@contextlib.contextmanager
def open_atomically(
    path: Path, *, private: bool = False, durable: bool = True
) -> Iterator[BinaryIO]:
    """Like `replacing`, but yields an open file."""
    mode = 0o600 if private else 0o666
    with (
        replacing(path, private=private, durable=durable) as partial,
        open(partial, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file,
    ):
        yield file


def write_atomically(
    path: Path, contents: bytes, *, private: bool = False, durable: bool = True
) -> None:
    with open_atomically(path, private=private, durable=durable) as file:
        file.write(contents)
