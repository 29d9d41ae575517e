"""Each command and public function, on a small input and on one ten times as large."""

import contextlib
import os
import shlex
import tempfile
import time
from pathlib import Path

import gymnasium as gym
import numpy as np

import redbutton
from tests.benchmarks.common import header, row, timed_command

LAKE, ROOMS = "redbutton/EscapeLake-v0", "MiniGrid-MultiRoom-N4-S5-v1"
# Each has what it is given, the small amount of that, and its arguments.
COMMANDS = [
    ("steps on the lake", 20_000, "train --steps {n} --db lake.db"),
    ("steps, with no display", 20_000, "run --steps {n} --db run.db"),
    ("steps of HalfCheetah", 3000, "train HalfCheetah-v5 --steps {n} --db cheetah.db"),
    ("steps behind it", 3000, "train --resume --steps {more} --eval-episodes 0 --db cheetah.db"),
    ("episodes", 100, f"record {ROOMS} --expert --episodes {{n}} --seed 0 --db demos.db"),
    ("steps of R2D3", 3000, f"train {ROOMS} --demos demos.db --steps {{n}} --db r2d3.db"),
    (None, 20_000, "train HalfCheetah-v5 --steps {n} --operator simulated {idle} --db log.db"),
    ("watched steps", 20_000, "fit log.db --out trigger.json"),
    ("watched steps", 20_000, "evaluate trigger.json log.db"),
    ("watched steps", 20_000, "export log.db --out episodes.csv"),
    ("watched steps", 20_000, "sessions log.db --extract copy.db"),
    ("watched steps", 20_000, "report log.db"),
    ("watched steps", 20_000, "doctor --db log.db"),
    ("episodes filmed", 2, "replay run.db --episode 0 --to-episode {n} --save film.mp4"),
    (None, 20_000, "fit run.db --out lake.json"),
    ("seeds on the lake", 10, f"compare {LAKE} --trigger lake.json --seeds {{n}}"),
    ("seeds of Figure 3", 10, "reproduce figure3 --seeds {n}"),
]
_IDLE = "--set learning_starts=1000000 --eval-episodes 0"


def walk(env, steps):
    with env:
        action, ended = np.zeros(6, np.float32), True
        for _ in range(steps):
            ended = not env.reset() if ended else any(env.step(action)[2:4])


def follow(trigger, states):
    follower = trigger.follow(states[0])
    return [trigger.explain(follower) for state in states if follower.stops(state, None)]


def functions(scale):
    trigger, steps = redbutton.load_trigger("trigger.json"), 10_000 * scale
    states = np.random.default_rng(0).normal(size=(steps, 17))

    def cheetah():
        return gym.make("HalfCheetah-v5")

    return {
        "HalfCheetah alone: 10,000 steps": lambda: walk(cheetah(), steps),
        "`EStop` on it": lambda: walk(redbutton.EStop(cheetah(), trigger), steps),
        "`Supervised` on it, unwatched": lambda: walk(
            redbutton.Supervised(cheetah(), "python.db", operator="none"), steps
        ),
        "`Supervised`, with a `SimulatedOperator`": lambda: walk(
            redbutton.Supervised(
                cheetah(), "python.db", operator=redbutton.SimulatedOperator(lambda s: s[1] > 0.9)
            ),
            steps,
        ),
        "`redbutton.fit`: 20,000 watched steps": lambda: redbutton.fit("log.db"),
        "`load_trigger`, `loosened` and `save` of that fit": lambda: (
            redbutton.load_trigger("trigger.json").loosened(0.5).save("looser.json")
        ),
        "`stops` and `scores`: 10,000 states": lambda: (
            trigger.stops(states),
            trigger.scores(states),
        ),
        "`unfamiliar`: 10,000 states": lambda: trigger.unfamiliar(states),
        "`follow` and `explain`: 10,000 states": lambda: follow(trigger, states),
        "`redbutton.compare`: 10 seeds on the lake": lambda: redbutton.compare(
            LAKE, "lake.json", seeds=10 * scale
        ),
    }


def measure(scale):
    seconds = {}
    for what, amount, line in COMMANDS:
        arguments = shlex.split(line.format(n=amount * scale, more=amount * scale + 1, idle=_IDLE))
        spent, _ = timed_command(*arguments)
        if what:
            name = " ".join([arguments[0], *(["--resume"] * ("--resume" in arguments))])
            seconds[f"`{name}`: {amount:,} {what}"] = spent
    for name, function in functions(scale).items():
        started = time.perf_counter()
        function()
        seconds[name] = time.perf_counter() - started
    return seconds


def main():
    for name in ("DISPLAY", "WAYLAND_DISPLAY"):  # Else `run` would wait for a person.
        os.environ.pop(name, None)
    columns = []
    for scale in (1, 10):
        with tempfile.TemporaryDirectory() as folder, contextlib.chdir(Path(folder)):
            columns.append(measure(scale))
    header("seconds", "small", "ten times that")
    for name in columns[0]:
        row(
            name,
            *(
                f"{column[name]:.2g}" if column[name] < 10 else f"{column[name]:.0f}"
                for column in columns
            ),
        )


if __name__ == "__main__":
    main()
