"""Fitting watched episodes with another checkout of redbutton, such as that of a release."""

import io
import os
import subprocess
import sys

import numpy as np

from redbutton_supervisor.triggers.trigger import parse_trigger

_SCRIPT = """
import io, sys
import numpy as np
from redbutton_data.episodes import Dataset, Trajectory, Watch
from redbutton_data.errors import RedbuttonError
from redbutton_data.spaces import Space
from redbutton_supervisor.fitting.fit import fit_trigger

arrays = np.load(io.BytesIO(sys.stdin.buffer.read()))
watches = []
for n, (until, pressed) in enumerate(arrays["outcomes"]):
    states, times = arrays[f"states {n}"], arrays[f"times {n}"]
    frames = np.arange(len(times)), times, float(until), bool(pressed)
    watches.append(Watch("simulated", Trajectory(states), *frames))
try:
    trigger = fit_trigger(Dataset(Space(states.shape[1], "<f8"), watches=watches))
    sys.stdout.buffer.write(trigger.to_json())
except RedbuttonError:
    pass
"""


def fit_with(checkout, watches):
    """Its trigger, or None if it found none."""
    arrays = {f"states {n}": watch.states for n, watch in enumerate(watches)}
    arrays |= {f"times {n}": watch.times for n, watch in enumerate(watches)}
    np.savez(file := io.BytesIO(), outcomes=[(w.until, w.pressed) for w in watches], **arrays)
    paths = os.pathsep.join(f"{checkout}/{folder}" for folder in ("supervisor", "data"))
    printed = subprocess.check_output(
        [sys.executable, "-c", _SCRIPT],
        input=file.getvalue(),
        env=os.environ | {"PYTHONPATH": paths},
    )
    return parse_trigger(printed, "its trigger") if printed else None
