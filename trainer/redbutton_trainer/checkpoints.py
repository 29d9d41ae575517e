"""A session's checkpoint: one file of arrays, replaced whole, from which training carries on."""

import os
import time
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from pickle import UnpicklingError
from typing import Any, Self

import filelock
import msgspec
import numpy as np

from redbutton_data.errors import RedbuttonError
from redbutton_data.files import replacing
from redbutton_trainer.learners import Learner
from redbutton_trainer.settings import TrainSettings

NAME = "checkpoint.npz"
VERSION = 1
_SECONDS_APART = 60.0
_MOST_SHARE_OF_TIME = 0.02
_UNUSABLE = (
    OSError,
    ValueError,
    KeyError,
    EOFError,
    RuntimeError,
    zipfile.BadZipFile,
    UnpicklingError,
)


class Progress(msgspec.Struct, frozen=True):
    settings: TrainSettings
    done: int
    """By the learner's own count."""
    steps: int
    """Those of the session's steps that this learner has seen."""
    version: int = VERSION


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    try:
        with np.load(path, allow_pickle=False) as file:
            yield file
    except _UNUSABLE as error:
        raise RedbuttonError(f"cannot resume from {path}: {error}") from error


def _progress(file: Any) -> Progress:
    stored = msgspec.json.decode(file["progress"].tobytes(), type=dict[str, Any])
    if stored["version"] != VERSION:
        raise RedbuttonError("another version of redbutton wrote it")
    return msgspec.convert(stored, Progress)


def progress_in(path: Path) -> Progress:
    with _opened(path) as file:
        return _progress(file)


class Checkpoints:
    """Holds the session's lock, so that two trainers never run one session."""

    def __init__(self, path: Path) -> None:
        self.path, folder = path, path.parent
        self.done = 0
        """The step of the latest."""
        self._due = 0.0
        self._lock = filelock.FileLock(folder / ".lock", blocking=False, thread_local=False)
        try:
            self._lock.acquire()
        except filelock.Timeout as error:
            raise RedbuttonError(
                "that session is running; end its trainer before resuming it"
            ) from error
        except OSError as error:
            raise RedbuttonError(f"cannot write to {folder}: {error.strerror}") from error
        for partial in folder.glob(f".{NAME}.*.partial"):  # Left by a kill during a write.
            partial.unlink()

    @property
    def due(self) -> bool:
        return time.monotonic() >= self._due

    def save(self, progress: Progress, state: dict[str, Any]) -> None:
        started = time.monotonic()
        encoded = np.frombuffer(msgspec.json.encode(progress, enc_hook=repr), np.uint8)
        try:
            with replacing(self.path) as partial, partial.open("wb") as file:
                np.savez(file, progress=encoded, **state)
                file.flush()
                os.fsync(file.fileno())
            self.done = progress.done
        finally:
            spent = time.monotonic() - started
            self._due = time.monotonic() + max(_SECONDS_APART, spent / _MOST_SHARE_OF_TIME)

    def restore(self, learner: Learner) -> Progress:
        with _opened(self.path) as file:
            progress = _progress(file)
            learner.restore(dict(file))
        self.done = progress.done
        return progress

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._lock.release()
