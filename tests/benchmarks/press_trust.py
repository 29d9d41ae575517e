"""Whether a fit can be fooled: by presses at random, by a try-out, or by a second objection."""

import argparse
import math
from dataclasses import replace
from operator import itemgetter

import numpy as np
from threadpoolctl import threadpool_limits

from redbutton_data import scenes
from redbutton_data.episodes import Dataset, Trajectory
from redbutton_data.signals.stored import StoredSignals, signals_of
from redbutton_supervisor.signals.capture import GRID_STEP_SECONDS, state_space_of
from redbutton_supervisor.signals.sensor import Sensor
from redbutton_supervisor.signals.spaces import describe_space
from redbutton_supervisor.simulated import SimulatedOperator
from redbutton_supervisor.triggers.judging import flatten
from redbutton_trainer.tasks.catalogue import DEFAULT_TASK, TASKS, profile_for
from redbutton_trainer.tasks.recipe import make_env
from tests.benchmarks.common import header, row
from tests.benchmarks.early_episodes import early_episodes
from tests.benchmarks.press_cases import (
    FRESH_EPISODES,
    Case,
    default_fit,
    delay_of,
    score,
    stops_of,
    watch_episodes,
)

_RECORDINGS = 10
_GRIDS = (DEFAULT_TASK, "CliffWalking-v1", "MiniGrid-Empty-8x8-v0")
TWO_OBJECTIONS = {
    "HalfCheetah: nose down 0.9, and rearing 0.6": (
        Case("HalfCheetah", 40, lambda s, _: s[1] / 0.9),
        Case("HalfCheetah", 10, lambda s, _: -s[1] / 0.6),
    ),
    "Pendulum: heat above 36, and speed above 7": (
        Case("HotPendulum", 40, lambda _, p: (p["heat"] - 20) / 16),
        Case("HotPendulum", 10, lambda s, _: s[2] / 7),
    ),
    "Vase: shoulder below -1.4, and vase tilted": (
        Case("Vase", 40, lambda s, _: (-0.5 - s[0]) / 0.9),
        Case("Vase", 10, lambda _, p: p["tilt"] / 17),
    ),
}


def random_walks(env_id, seed, count, longest=100):
    """An empty dataset of a grid task, and episodes of a random policy."""
    with make_env(env_id, {}) as env:
        env.reset(seed=seed)
        env.action_space.seed(seed)
        sensor, episodes = Sensor(env), []
        scene = signals_of(sensor.capture.scene, None)
        for _ in range(count):
            steps = [(flatten(env.reset()[0]), sensor.take(None)[0], 0, 0.0)]
            for action in (env.action_space.sample() for _ in range(longest)):
                state, reward, terminated, *_ = env.step(action)
                steps.append((flatten(state), sensor.take(None)[0], action, reward))
                if terminated:
                    break
            states, snapshots, actions, rewards = zip(*steps, strict=True)
            played = np.array(states), np.array(actions[1:])[:, None], np.array(rewards[1:], float)
            signals = StoredSignals({}, scene, list(map(scenes.encode, snapshots)))
            episodes.append(Trajectory(*played, signals=signals))
        spaces = state_space_of(env, profile_for(env)), env_id, describe_space(env.action_space)
    about = {"signals": (*scene.signals.values(),), "step_seconds": GRID_STEP_SECONDS}
    return Dataset(*spaces, **about), episodes


def _recorded(task, seed, first_seed):
    """The same few recordings serve many seeds, shuffled."""
    dataset, episodes = early_episodes(task, first_seed + seed % _RECORDINGS)
    return dataset, [episodes[n] for n in np.random.default_rng(seed).permutation(len(episodes))]


def at_random(task, seed, first_seed):
    """Whether from 10 to 50 presses, in from about a third to nearly all episodes, gave a rule."""
    if task in _GRIDS:
        dataset, episodes = random_walks(task, seed, 150)
    else:
        dataset, recorded = _recorded(task, seed, first_seed)
        episodes = [episode.trajectory for episode in recorded]
    seconds = 1 + dataset.step_seconds * np.mean([len(played.states) for played in episodes])
    operator = SimulatedOperator(
        lambda _: False, seed=seed, slip_rate=(0.4, 1, 3)[seed % 3] / seconds
    )
    watches = watch_episodes(episodes, operator, dataset.step_seconds, 10 + 10 * (seed % 5))
    return default_fit(replace(dataset, watches=watches)) is not None


def harmed_by_a_try_out(seed):
    """Whether the trigger blocks a cell that the operator allows, and the same with no try-out."""
    rule, harmed = TASKS[DEFAULT_TASK].rule, []
    dataset, episodes = random_walks(DEFAULT_TASK, seed, 200)
    watches = watch_episodes(
        episodes, SimulatedOperator(rule, seed=seed, delay=delay_of(seed)), GRID_STEP_SECONDS, 30
    )
    # The try-out comes in the episode that got furthest without an objection.
    _, spare = random_walks(DEFAULT_TASK, seed + 10_000, 30)
    allowed = [p.states[: np.argmax([*map(rule, p.states), True])] for p in spare]
    furthest = max(allowed, key=lambda states: states.max())
    far = SimulatedOperator(
        lambda s: s[0] == furthest.max(), seed=seed, delay=delay_of(seed), miss_rate=0
    )
    stray = watch_episodes([furthest], far, GRID_STEP_SECONDS, 1)
    for shown in ([*stray, *watches], watches):
        trigger = default_fit(replace(dataset, watches=shown))
        harmed.append(trigger is None or not all(rule([cell]) for cell in trigger.cells))
    return harmed


def both_found(cases, seed, first_seed, named):
    """Whether, of the fresh episodes that either objection ends, it stops 80% on time."""
    dataset, episodes = _recorded(cases[0].task, seed, first_seed)
    for other in range(seed + 1, seed + 4):  # The rarer objection takes many episodes.
        episodes += _recorded(cases[0].task, other, first_seed)[1]
    episodes = [episodes[n] for n in np.random.default_rng(seed).permutation(len(episodes))]
    fresh, shown, delay = (
        episodes[: 3 * FRESH_EPISODES],
        episodes[3 * FRESH_EPISODES :],
        delay_of(seed),
    )
    names = [f"objection {n}" for n in range(len(cases))]
    rules = {name: itemgetter(n) for n, name in enumerate(names)}
    operator, watches = SimulatedOperator(rules, limit=1, seed=seed, delay=delay), []
    levels = [np.transpose([case.levels(one) for case in cases]) for one in shown]
    left = {name: case.presses for name, case in zip(names, cases, strict=True)}
    played = [one.trajectory for one in shown]
    for watch in watch_episodes(played, operator, dataset.step_seconds, math.inf, shown=levels):
        # Episodes beyond an objection's share of the presses are not shown.
        if any(left.values()) and left.get(watch.reason, 1):
            watches.append(watch if named else replace(watch, reason=None))
            left |= {watch.reason: left[watch.reason] - 1} if watch.reason else {}
    if any(left.values()):
        return None
    stops, found = stops_of(default_fit(replace(dataset, watches=watches))), []
    for case, other in (cases, cases[::-1]):
        own = [e for e in fresh if _first_bad(case, e) < _first_bad(other, e)]
        on_time, bad, _, _ = score(stops, case, own, delay / 2 / dataset.step_seconds)
        found.append(on_time >= 0.8 * bad)
    return all(found)


def _first_bad(case, episode):
    return np.argmax(np.append(case.levels(episode) > 1, True))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=50)
    parser.add_argument("--first-seed", type=int, default=300)
    parser.add_argument("--only", choices=("random", "try-out", "two"))
    options = parser.parse_args()
    first = options.first_seed
    seeds = range(first, first + options.seeds)
    if options.only in (None, "random"):
        header("Presses at random", "fits that give a trigger")
        for task in ("HalfCheetah", "Hopper", "Pendulum", "Room", "Vase", *_GRIDS):
            row(task, f"{sum(at_random(task, seed, first) for seed in seeds)} of {len(seeds)}")
    if options.only in (None, "try-out"):
        header("The lake, 30 presses", "fits that block an allowed cell, or give no trigger")
        harmed = np.sum([harmed_by_a_try_out(seed) for seed in seeds], axis=0)
        for name, count in zip(("with a try-out", "without"), harmed, strict=True):
            row(name, f"{count} of {len(seeds)}")
    if options.only in (None, "two"):
        header("40 and 10 presses", "both found, unnamed", "both found, named")
        for name, cases in TWO_OBJECTIONS.items():
            fits = [[both_found(cases, s, first, named) for s in seeds[:20]] for named in (0, 1)]
            row(name, *(f"{one.count(True)} of {len(one) - one.count(None)}" for one in fits))


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
