"""Shared by the benchmarks, which run as `python -m tests.benchmarks.NAME`."""

import contextlib
import tempfile

from redbutton_trainer.settings import TrainSettings
from redbutton_trainer.training import Training


@contextlib.contextmanager
def scratch_log():
    with tempfile.TemporaryDirectory() as folder:
        yield f"{folder}/log.db"


@contextlib.contextmanager
def training(**settings):
    """A run whose log and files are thrown away."""
    with (
        scratch_log() as db,
        Training(TrainSettings(db=db, **settings)) as run,
    ):
        yield run


def row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def header(*cells):
    print()
    row(*cells)
    row(*["---"] * len(cells))
