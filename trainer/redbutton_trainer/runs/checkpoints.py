"""A session's checkpoint: one file of arrays, replaced whole, from which training carries on."""

import time
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from pickle import UnpicklingError
from typing import Any

import msgspec
import numpy as np

from redbutton_data.errors import RedbuttonError
from redbutton_data.files import open_atomically
from redbutton_trainer.learners.base import Learner
from redbutton_trainer.runs.options import TrainOptions

NAME = "checkpoint.npz"
VERSION = 2
_SECONDS_APART = 60.0
_MOST_SHARE_OF_TIME = 0.02
_DAMAGED = (
    *(ValueError, KeyError, TypeError, EOFError, RuntimeError),
    *(zipfile.BadZipFile, zlib.error, UnpicklingError, msgspec.DecodeError),
)
_AFRESH = "or start a new run; the log still has the presses and the triggers"


class Progress(msgspec.Struct, frozen=True):
    settings: TrainOptions
    done: int
    """By the learner's own count."""
    steps: int
    """Those of the session's steps that this learner has seen."""
    logged_at: float = 0.0
    """The time of its event, which a copy of the log must hold to be resumed."""
    version: int = VERSION


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    try:
        with np.load(path, allow_pickle=False) as file:
            yield file
    except RedbuttonError as error:
        raise RedbuttonError(f"cannot resume from {path}: {error}") from error
    except OSError as error:
        cure = f"keep the session's folder beside its log, {_AFRESH}"
        raise RedbuttonError(f"cannot resume from {path}: {error.strerror}; {cure}") from error
    except _DAMAGED as error:
        cure = f"copy it again if you have another, {_AFRESH}"
        raise RedbuttonError(
            f"cannot resume from {path}: it is cut short or damaged; {cure}"
        ) from error


def _progress(file: Any) -> Progress:
    stored = msgspec.json.decode(file["progress"].tobytes(), type=dict[str, Any])
    if stored["version"] > VERSION:
        raise RedbuttonError("a newer redbutton wrote it; upgrade redbutton")
    return msgspec.convert(stored, Progress)


def progress_in(path: Path) -> Progress:
    with _opened(path) as file:
        return _progress(file)


class Checkpoints:
    """For whoever holds the session."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.done = 0
        """The step of the latest."""
        self._due = 0.0
        for partial in path.parent.glob(f".{NAME}.*.partial"):  # Left by a kill during a write.
            partial.unlink()

    @property
    def due(self) -> bool:
        return time.monotonic() >= self._due

    def save(self, progress: Progress, state: dict[str, Any]) -> None:
        started = time.monotonic()
        encoded = np.frombuffer(msgspec.json.encode(progress, enc_hook=repr), np.uint8)
        try:
            with open_atomically(self.path) as file:
                np.savez(file, progress=encoded, **state)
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
