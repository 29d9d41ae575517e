"""Both processes' memory over a million watched steps, with a real window and real presses."""

import argparse
import contextlib
import os
import subprocess
import tempfile
import time

import psutil

from tests.benchmarks.common import header, row
from tests.support.desktop import Window, xvfb
from tests.support.system import command, value

_TASK = ("Hopper-v5", "--env-arg", "terminate_when_unhealthy=False", "--algo", "ddpg")
_LEARNER = ("--set", "buffer_size=50000", "--set", "train_freq=20")
_WATCHED = "SELECT first_step + steps FROM episodes ORDER BY episode DESC LIMIT 1"
_SECONDS_BETWEEN_PRESSES = 3


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=1_000_000)
    total = parser.parse_args().steps
    with tempfile.TemporaryDirectory() as folder, xvfb() as display, contextlib.chdir(folder):
        os.environ.update(DISPLAY=display, XDG_STATE_HOME=folder)
        pace = ("--speed", 16, "--hold", 0.1, "--steps", 2 * total, "--db", "log.db")
        trainer, console = (
            psutil.Popen(command(*arguments), stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
            for arguments in (
                ("train", *_TASK, *_LEARNER, *pace, "--operator", "console"),
                ("console",),
            )
        )
        try:
            window = Window()
            header("watched steps", "presses", "trainer, MB", "console, MB")
            for tenth in range(1, 11):
                while (value("log.db", _WATCHED) or 0) < total * tenth // 10:
                    assert (trainer.poll(), console.poll()) == (None, None)
                    window.key("Return")  # A busy machine can have paused it.
                    time.sleep(_SECONDS_BETWEEN_PRESSES)
                    window.key("space")
                megabytes = (f"{p.memory_info().rss / 1e6:.0f}" for p in (trainer, console))
                presses = value("log.db", "SELECT count(*) FROM presses")
                row(f"{total * tenth // 10:,}", presses, *megabytes)
        finally:
            for process in (console, trainer):
                process.terminate()
                process.wait()


if __name__ == "__main__":
    main()
