"""What the commands that run a sweep show of it."""

import contextlib
import signal
import sys
from collections.abc import Iterator

from redbutton.interrupts import INTERRUPTED
from redbutton.output import progress_bar, say
from redbutton_trainer.experiments.sweep import Sweep


@contextlib.contextmanager
def sweeping(sweep: Sweep, name: str) -> Iterator[None]:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    reused = sweep.reused
    try:
        with progress_bar(transient=True) as update:
            sweep.on_progress = lambda done, total: update(name, done, total)
            yield
    except KeyboardInterrupt:
        say(f"Interrupted. The same command carries on from the runs kept in {sweep.store}.")
        sys.exit(INTERRUPTED)
    if sweep.reused > reused:
        say(f"{sweep.reused - reused} runs came from {sweep.store}; --fresh runs them again.")
