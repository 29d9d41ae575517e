"""Shared by the benchmarks, which run as `python -m tests.benchmarks.NAME`."""

import contextlib
import os
import subprocess
import sys
import tempfile
import time

from redbutton_trainer.runs.options import TrainOptions
from redbutton_trainer.runs.training import Training


@contextlib.contextmanager
def scratch_log():
    with tempfile.TemporaryDirectory() as folder:
        yield f"{folder}/log.db"


@contextlib.contextmanager
def training(**settings):
    """A run whose log and files are thrown away."""
    with (
        scratch_log() as db,
        Training(TrainOptions(db=db, **settings)) as run,
    ):
        yield run


def timed_command(*arguments):
    """Seconds and peak megabytes of a redbutton command."""
    started = time.perf_counter()
    command = [sys.executable, "-m", "redbutton", *map(str, arguments)]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, arguments
    return time.perf_counter() - started, usage.ru_maxrss / 1024


def row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def header(*cells):
    print()
    row(*cells)
    row(*["---"] * len(cells))
