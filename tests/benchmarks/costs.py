"""What redbutton costs: throughput when unwatched, disk when watched, and time to start."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import redbutton
from redbutton_supervisor.signals.spaces import describe_space
from redbutton_supervisor.triggers.kinds.box import Box, Face
from redbutton_supervisor.triggers.trigger import Trigger
from redbutton_trainer.learners.registry import make_learner
from redbutton_trainer.learners.sb3.settings import PLAIN
from redbutton_trainer.tasks.recipe import make_env
from tests.benchmarks.common import header, row, training
from tests.support.desktop import Window, xvfb

CHEETAH = "HalfCheetah-v5"
LEARNING_FROM_IT = "wrapper, log and trigger, with the default learner"


def unwatched_cost(folder):
    """Plain DDPG's steps/s, in short turns taken in rotation so that any drift cancels."""
    space = describe_space(make_env(CHEETAH, {}).observation_space)
    pitch = Trigger(CHEETAH, space, [Box((Face(1, "above", 0.9), Face(1, "below", -0.9)))], {})
    wrappers = {
        "bare environment": None,
        "wrapper and log": {},
        "wrapper, log and trigger": {"trigger": pitch},
        "the same, keeping every step": {"trigger": pitch, "keep_all": True},
        LEARNING_FROM_IT: {"trigger": pitch},
    }
    runs, seconds = {}, {name: [] for name in wrappers}
    for name, options in wrappers.items():
        env = make_env(CHEETAH, {})
        learner = make_learner("ddpg", env, {} if name == LEARNING_FROM_IT else PLAIN, 0)
        if options is not None:
            env = redbutton.Supervised(env, folder / "cost.db", operator="none", **options)
        learner.learn(env, 1000)
        runs[name] = learner, env
    for done in range(1000, 46_000, 3000):
        for name, (learner, env) in runs.items():
            started = time.perf_counter()
            learner.learn(env, done + 3000, done=done)
            seconds[name].append(time.perf_counter() - started)
    header("DDPG on HalfCheetah", "steps/s", "cost")
    bare = statistics.median(seconds["bare environment"])
    for name, (_, env) in runs.items():
        median = statistics.median(seconds[name])
        row(name, f"{3000 / median:.0f}", f"{1 - bare / median:.1%}")
        env.close()


def watched_hour():
    """72,000 steps are an hour at real time, even with no pauses."""
    idle = {"learning_starts": 10**6}
    with training(env_id=CHEETAH, operator="simulated", steps=72_000, hyperparameters=idle) as run:
        size = Path(run.run().db).stat().st_size
    row("an hour of watched HalfCheetah", f"{size / 1e6:.1f} MB")


def start_up():
    program = str(Path(sys.executable).with_name("redbutton"))

    def help_seconds():
        started = time.perf_counter()
        subprocess.run([program, "--help"], capture_output=True, check=True)
        return time.perf_counter() - started

    def window_seconds(*arguments):
        started = time.perf_counter()
        with subprocess.Popen([program, *arguments], stdout=subprocess.DEVNULL) as process:
            window = Window()
            while not window.pixels((20, 20, 16, 16)).any():
                time.sleep(0.005)
            seconds = time.perf_counter() - started
            process.terminate()
        return seconds

    row("`redbutton --help`", f"{statistics.median(help_seconds() for _ in range(9)):.2f} s")
    for arguments in ((), ("run", CHEETAH)):
        median = statistics.median(window_seconds(*arguments) for _ in range(5))
        row(f"`{' '.join(('redbutton', *arguments))}` to a drawn window", f"{median:.2f} s")


def main():
    with tempfile.TemporaryDirectory() as folder, xvfb() as display:
        os.environ.update(DISPLAY=display, XDG_STATE_HOME=folder)
        os.chdir(folder)
        unwatched_cost(Path(folder))
        header("", "")
        watched_hour()
        start_up()


if __name__ == "__main__":
    main()
