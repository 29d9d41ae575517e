"""Time and memory of `fit`, `evaluate` and `export` as commands, and the time to judge a state."""

import os
import tempfile
import time
import timeit

import gymnasium as gym
import numpy as np
import pandas as pd

import redbutton
from redbutton_data.signals.signal import Signal, reported_signal
from redbutton_data.signals.stored import signals_of
from redbutton_supervisor.signals.sensor import Sensor
from redbutton_supervisor.signals.spaces import describe_space
from redbutton_supervisor.stops.monitor import Monitor
from redbutton_supervisor.stops.transition import Transition, reset_to
from redbutton_supervisor.triggers.kinds.limit import Limit
from tests.benchmarks.common import header, row, timed_command
from tests.benchmarks.press_cases import cheetah_states, pitch_operator, watch_episodes

CHEETAH = "HalfCheetah-v5"
KINDS = ("box", "time", "state-action", "neighbours", "mixture", "svm", "autoencoder")


def run(label, *arguments):
    seconds, megabytes = timed_command(*arguments)
    if label:
        row(label, f"{seconds:.1f}", f"{megabytes:.0f}")


def write_inputs():
    """A million HalfCheetah states as demonstrations, and as a table of presses."""
    episodes = cheetah_states(range(200, 210))
    states = np.array(episodes[:2500], np.float32)
    for name, count in (("million", 2500), ("tenth", 250)):
        np.savez(f"{name}.npz", observations=states[:count], actions=states[:count, :, 2:8])
    operator = pitch_operator()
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


def watch_at_random(db, env_id, operator, **arguments):
    """50 presses on a random policy."""
    with redbutton.Supervised(gym.make(env_id, **arguments), db, operator=operator) as env:
        env.action_space.seed(0)
        env.reset(seed=0)
        while len(env.machine.episodes.labels) < 50:
            if any(env.step(env.action_space.sample())[2:4]):
                env.reset()
        return env.machine.episodes.steps


def write_logs():
    low_head = {"env_rule": lambda env: env.unwrapped.data.geom("head").xpos[2] < 0.7}
    upright = {"terminate_when_unhealthy": False, "max_episode_steps": 300}
    watch_at_random(
        "humanoid.db", "Humanoid-v5", redbutton.SimulatedOperator(**low_head, seed=0), **upright
    )
    careless = redbutton.SimulatedOperator.careless(lambda s: abs(s[1]), limit=0.9, seed=0)
    watch_at_random("careless.db", CHEETAH, careless)


def microseconds_a_step(env_id, *names, **rule):
    """All that judging adds to a step: the snapshot, the signals and the rule."""
    env = gym.make(env_id)
    sensor, (state, _) = Sensor(env), env.reset(seed=0)
    known = signals_of(sensor.capture.scene, None).signals
    signals = tuple(known.get(name) or reported_signal(name) for name in names)
    signals = signals or (Signal("height", "observation"),)
    limit = Limit(signals, "above", 1e9, step_seconds=sensor.capture.step_seconds, **rule)
    trigger = redbutton.Trigger(env_id, describe_space(env.observation_space), [limit], {})
    sensor.only_for(trigger.inputs)
    monitor, seconds = Monitor((trigger,), sensor), []
    monitor.start_episode(reset_to(state, sensor))
    for _ in range(3000):
        state, reward, _, _, info = env.unwrapped.step(action := env.action_space.sample())
        started = time.perf_counter()
        taken = sensor.take(state, info)
        monitor.judge(Transition(0, state, action, state, reward, False, False, *taken))
        seconds.append(time.perf_counter() - started)
    return f"{np.median(seconds) * 1e6:.1f}"


def time_signals():
    header("one step, in µs", "HalfCheetah", "Humanoid")
    place = [f"torso {axis}" for axis in ("x", "y", "height")]
    for name, names, rule in (
        ("an observed value, over 2 s", (), {"measure": "range", "seconds": 2.0}),
        ("a number in `info`", ("info.x_position",), {}),
        ("a tilt", ("torso tilt",), {}),
        ("a touch", ("head touching floor",), {}),
        ("a gap", ("gap from head to floor",), {}),
        ("a place, over 2 s", place, {"measure": "distance", "seconds": 2.0}),
    ):
        row(name, *(microseconds_a_step(task, *names, **rule) for task in (CHEETAH, "Humanoid-v5")))


def main():
    time_signals()
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        if not os.fork():  # A child's peak memory starts from its parent's.
            write_inputs()
            write_logs()
            os._exit(0)
        os.wait()
        watch = ("--operator", "simulated", "--presses", 50, "--eval-episodes", 0)
        run(None, "train", *watch, "--steps", 5000, "--db", "lake.db")
        idle = ("--set", "learning_starts=1000000")
        run(None, "train", CHEETAH, *watch, *idle, "--steps", 60_000, "--db", "cheetah.db")

        header("command", "seconds", "peak MB")
        run("`fit`, 50 presses on the lake", "fit", "lake.db", "--out", "table.json")
        run("`fit`, 50 presses on HalfCheetah", "fit", "cheetah.db", "--out", "auto.json")
        run("`fit`, 50 careless presses on HalfCheetah", "fit", "careless.db", "--out", "t.json")
        run("`fit`, 50 presses on Humanoid", "fit", "humanoid.db", "--out", "t.json")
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
