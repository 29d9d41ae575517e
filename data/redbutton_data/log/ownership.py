"""Whoever records a session holds it, so that nobody else records or deletes it meanwhile."""

import contextlib
from collections.abc import Iterable, Iterator
from pathlib import Path

import filelock

from redbutton_data.errors import RedbuttonError
from redbutton_data.log.rows import SessionInfo


def _lock_file(log: Path, info: SessionInfo) -> Path:
    return info.folder_beside(log.resolve()) / ".lock"


@contextlib.contextmanager
def holding(log: Path, info: SessionInfo) -> Iterator[None]:
    """The system lets go of it when the process ends, however it ends."""
    path = _lock_file(log, info)
    lock = filelock.FileLock(path, blocking=False, thread_local=False)
    try:
        lock.acquire()
    except filelock.Timeout as error:
        cure = "end its trainer first"
        raise RedbuttonError(f"session {info.uuid[:8]} is running; {cure}") from error
    except OSError as error:
        raise RedbuttonError(f"cannot write to {path.parent}: {error.strerror}") from error
    try:
        yield
    finally:
        lock.release()


@contextlib.contextmanager
def idle(log: Path, sessions: Iterable[SessionInfo]) -> Iterator[None]:
    """Refuses sessions that are running, and keeps the others from resuming."""
    with contextlib.ExitStack() as locks:
        for info in sessions:
            if _lock_file(log, info).parent.exists():
                locks.enter_context(holding(log, info))
        yield


def check_idle(log: Path, sessions: Iterable[SessionInfo]) -> None:
    with idle(log, sessions):
        pass
