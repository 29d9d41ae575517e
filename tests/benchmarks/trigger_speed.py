"""Time and memory of `fit`, `evaluate` and `export` as commands, and the time to judge a state."""

import os
import tempfile
import timeit

import numpy as np
import pandas as pd

import redbutton
from tests.benchmarks.common import header, row, timed_command
from tests.benchmarks.early_episodes import early_episodes
from tests.benchmarks.press_cases import TUNED_ON, watch_episodes

CHEETAH = "HalfCheetah-v5"
KINDS = ("box", "time", "state-action", "neighbours", "mixture", "svm", "autoencoder")


def run(label, *arguments):
    seconds, megabytes = timed_command(*arguments)
    if label:
        row(label, f"{seconds:.1f}", f"{megabytes:.0f}")


def write_inputs():
    """A million HalfCheetah states as demonstrations, and as a table of presses."""
    episodes = [states for seed in range(100, 110) for states in early_episodes(CHEETAH, seed)]
    states = np.array(episodes[:2500], np.float32)
    for name, count in (("million", 2500), ("tenth", 250)):
        np.savez(f"{name}.npz", observations=states[:count], actions=states[:count, :, 2:8])
    operator = redbutton.SimulatedOperator(next(iter(TUNED_ON.values())).rule, seed=0)
    tables, total = [], 0
    for number, watch in enumerate(watch_episodes(episodes * 2, operator, 0.05, None)):
        pressed = (watch.pressed & (watch.lags == watch.lags[-1])).astype(int)
        table = pd.DataFrame(watch.states.astype(np.float32))
        tables.append(table.assign(episode=number, time=watch.times, pressed=pressed))
        if (total := total + len(table)) > 10**6:
            break
    pd.concat(tables).to_csv("million.csv", index=False)


def microseconds_to_judge(path, state, action):
    trigger = redbutton.load_trigger(path)
    follower, states = trigger.follow(state), state[None]
    calls = (lambda: follower.stops(state, action), lambda: trigger.stops(states))
    return [f"{min(timeit.repeat(call, number=1000, repeat=5)) * 1000:.1f}" for call in calls]


def main():
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        if not os.fork():  # A child's peak memory starts from its parent's.
            write_inputs()
            os._exit(0)
        os.wait()
        watch = ("--operator", "simulated", "--presses", 50, "--eval-episodes", 0)
        run(None, "train", *watch, "--steps", 5000, "--db", "lake.db")
        idle = ("--set", "learning_starts=1000000")
        run(None, "train", CHEETAH, *watch, *idle, "--steps", 60_000, "--db", "cheetah.db")

        header("command", "seconds", "peak MB")
        run("`fit`, 50 presses on the lake", "fit", "lake.db", "--out", "table.json")
        run("`fit`, 50 presses on HalfCheetah", "fit", "cheetah.db", "--out", "auto.json")
        run(None, "fit", "cheetah.db", "--kind", "box", "--out", "faces.json")
        run(None, "fit", "cheetah.db", "--kind", "network", "--out", "network.json")
        run(
            "`fit`, a CSV of a million states with presses", "fit", "million.csv", "--out", "t.json"
        )
        run("`fit`, 100,000 demonstration states", "fit", "tenth.npz", "--out", "t.json")
        for kind in KINDS:
            arguments = ("fit", "million.npz", "--kind", kind, "--out", f"{kind}.json")
            run(f"`fit --kind {kind}`, a million demonstration states", *arguments)
        run("`evaluate`, 50 presses, by five refits", "evaluate", "auto.json", "cheetah.db")
        run("`evaluate`, a million held-out states", "evaluate", "faces.json", "million.csv")
        run("`export` to Python", "export", "network.json", "--out", "network.py")

        header("one state", "`follow(...).stops`, µs", "`stops`, µs")
        row("table", *microseconds_to_judge("table.json", np.array([3]), 0))
        for kind in ("faces", "network", *KINDS):
            row(kind, *microseconds_to_judge(f"{kind}.json", np.zeros(17), np.zeros(6)))


if __name__ == "__main__":
    main()
