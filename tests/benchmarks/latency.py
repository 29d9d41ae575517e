"""Key down to stopped and saved, frame rate and frame age, while DDPG trains on Hopper.

Keys are injected into a real X server at random moments. Run it on a quiet machine.
"""

import argparse
import ctypes
import ctypes.util
import itertools
import json
import os
import random
import subprocess
import sys
import tempfile
import time

import numpy as np
import psutil

from tests.benchmarks.common import header, row
from tests.support.desktop import Window, xlib, xvfb
from tests.support.system import wait_for

CONTENDERS = {
    "ours": "redbutton",
    "usual": "usual loop, as it comes",
    "usual-lean": "usual loop, our quality and frame rate",
}
_WARM_UP_STEPS = 600  # DDPG's updates begin at step 500.


def press_space(count):
    """Tap it every second or so, and return when each tap went down."""
    xtest, downs, pauses = ctypes.CDLL(ctypes.util.find_library("Xtst")), [], random.Random(0)
    with xlib() as (x11, display):
        space = x11.XKeysymToKeycode(display, ctypes.c_ulong(0x20)) & 0xFF
        for _ in range(count):
            time.sleep(pauses.uniform(0.7, 1.1))
            downs.append(time.monotonic())
            for down in (1, 0):
                xtest.XTestFakeKeyEvent(display, space, down, ctypes.c_ulong(0))
                x11.XFlush(display)
                time.sleep(0.005)
    time.sleep(1)
    return downs


def measure(name, presses, folder):
    with open(f"{folder}/{name}.jsonl", "w+") as output:  # noqa: PTH123
        command = [sys.executable, "-m", "tests.benchmarks.contenders", name, f"{folder}/{name}.db"]
        process = psutil.Popen(command, stdout=output, stdin=subprocess.DEVNULL)

        def reports(kind):
            with open(output.name) as lines:  # noqa: PTH123
                found = [json.loads(line) for line in lines if line.endswith("\n")]
            return [report for report in found if report.get("kind") == kind]

        try:
            window = Window()
            wait_for(lambda: reports("frame"))
            window.key("Return")
            wait_for(
                lambda: time.sleep(0.3) or reports("frame")[-1]["step"] > _WARM_UP_STEPS, "", 300
            )
            downs = press_space(presses)
        finally:
            for member in (*process.children(), process):
                member.kill()
            process.wait()
        saves = reports("saved")
        frames = [frame for frame in reports("frame") if frame["at"] > downs[0]]

    assert [save["stopped"] for save in saves] == [True] * presses, "a press was lost"
    delays = np.array([save["at"] for save in saves]) - downs
    moving = [(a, b) for a, b in itertools.pairwise(frames) if a["episode"] == b["episode"]]
    seconds = sum(b["at"] - a["at"] for a, b in moving)
    row(
        CONTENDERS[name],
        *(f"{1000 * np.percentile(delays, share):.1f}" for share in (50, 99)),
        f"{len(moving) / seconds:.0f}",
        f"{1000 * np.percentile([frame['age'] for frame in frames], 99):.0f}",
        f"{sum(b['step'] - a['step'] for a, b in moving) / seconds:.0f}",
        "{}x{}".format(*min(frame["size"] for frame in frames)),
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--presses", type=int, default=200)
    parser.add_argument("--only", choices=CONTENDERS)
    options = parser.parse_args()
    header("", "press p50, ms", "p99", "frames/s", "frame age p99, ms", "steps/s", "smallest frame")
    with tempfile.TemporaryDirectory(dir=".") as folder, xvfb() as display:
        os.environ.update(DISPLAY=display, XDG_STATE_HOME=os.path.abspath(folder))  # noqa: PTH100
        for name in [options.only] if options.only else CONTENDERS:
            measure(name, options.presses, folder)


if __name__ == "__main__":
    main()
