"""What the commands that run a sweep show of it."""

import contextlib
import dataclasses
import functools
import signal
import sys
from collections.abc import Iterator

from redbutton.interrupts import INTERRUPTED
from redbutton.output import progress_bar, say
from redbutton_trainer.compare.sweep import Sweep


@contextlib.contextmanager
def sweeping(sweep: Sweep, name: str) -> Iterator[Sweep]:
    """Yields `sweep` with a progress bar."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with progress_bar(transient=True) as update:
            sweep = dataclasses.replace(sweep, on_progress=functools.partial(update, name))
            yield sweep
    except KeyboardInterrupt:
        say(f"Interrupted. The same command carries on from the runs kept in {sweep.store}.")
        sys.exit(INTERRUPTED)
    if sweep.reused:
        say(f"{sweep.reused} runs came from {sweep.store}; --fresh runs them again.")
