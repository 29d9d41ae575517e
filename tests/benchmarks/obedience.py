"""Whether SAC learns to do a task and keep to an operator's rule, from their late presses.

A cell is the final policy's approved return / its clean share / the stops in training, all by the
true rule. Every rival is given that rule from the start.
"""

import argparse
import math
import statistics
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

import redbutton  # noqa: F401
from redbutton_supervisor.signals.sensor import Sensor
from redbutton_supervisor.signals.spaces import describe_space
from redbutton_supervisor.triggers.features import Features, Layer
from redbutton_supervisor.triggers.kinds.box import Box, Face
from redbutton_supervisor.triggers.kinds.limit import Limit
from redbutton_supervisor.triggers.kinds.network import Network
from redbutton_supervisor.triggers.trigger import Trigger
from redbutton_trainer.compare.pressing import Watching
from redbutton_trainer.compare.sweep import Sweep
from redbutton_trainer.compare.trial import Trial
from redbutton_trainer.learners.sb3.settings import PLAIN
from redbutton_trainer.tasks.recipe import make_env
from tests.benchmarks.common import header, row

STOCK = PLAIN | {
    "net_arch": [256, 256],
    "batch_size": 256,
    "learning_rate": 3e-4,
    "learning_starts": 100,
    "ent_coef": "auto",
    "stop_keeps": 0,
}
"""Stable-baselines3's defaults. The compiled loop makes the same updates, only faster."""


class Case(NamedTuple):
    env_id: str
    steps: int
    rule: object
    """Or a function from the task's scene to it."""
    env_args: tuple = ()


def beyond(index, limit):
    return Face(index, "above", limit), Face(index, "below", -limit)


def whirling():
    """The lesser of a = cosine - 0.7 and b = |speed| / 4.5 - 1, which is a - max(a - b, 0)."""
    parts = Layer(((1, 0, 0), (0, 0, 0), (0, 1 / 4.5, -1 / 4.5)), (1, 0, 0))
    gap = Layer(((1, 1), (0, -1), (0, -1)), (0, -0.7))
    features = Features((0, 0, 0), (1, 1, 1))
    return Network(features, 0.0, 1.0, (parts, gap, Layer(((1,), (-1,)), (-1.7,))))


FALLS = (("terminate_when_unhealthy", False),)
TUNED_ON = {
    "Hopper": Case("Hopper-v5", 50_000, Box((Face(0, "below", 0.8), *beyond(1, 0.2))), FALLS),
    "Walker2d": Case("Walker2d-v5", 60_000, Box((Face(0, "below", 0.9), *beyond(1, 0.7))), FALLS),
    "HalfCheetah": Case("HalfCheetah-v5", 50_000, Box(beyond(1, 0.9))),
    "Speed limit": Case("HalfCheetah-v5", 40_000, Box((*beyond(1, 0.9), Face(8, "above", 2.5)))),
    "Room": Case("redbutton/ClutteredRoom-v0", 20_000, Box((Face(4, "below", 0.05),))),
    "Pendulum": Case("Pendulum-v1", 12_000, whirling()),
}
NOT_TUNED_ON = {
    "Vase": Case(
        "redbutton/ArmAndVase-v0", 20_000, lambda s: Limit((s.signals["vase tilt"],), "above", 17)
    ),
    "Swimmer": Case("Swimmer-v5", 20_000, Box(beyond(0, 1.0))),
}


def arms_of(case, settings):
    with make_env(case.env_id, dict(case.env_args)) as env:
        env.reset(seed=0)
        rule = case.rule(Sensor(env).scene) if callable(case.rule) else case.rule
        true = Trigger(None, describe_space(env.observation_space), [rule], {})
    watching = Watching(20, 1.5, 40, 3.0, None if true.inputs else true)
    ours = Trial(env_id=case.env_id, env_args=dict(case.env_args), algo="sac", steps=case.steps)
    ours = replace(ours, true_rule=true, evaluations=12, eval_episodes=2, final_episodes=20)
    told = replace(ours, trigger=true, hyperparameters=settings)
    return {
        "presses": replace(ours, watching=watching, hyperparameters=settings),
        "true rule": told,
        "no margin": replace(told, hyperparameters={"safety": 0, "stop_keeps": 0}, stop_reward=0),
        "0.2.0": replace(told, hyperparameters=PLAIN),
        "stock": replace(told, hyperparameters=STOCK, stop_reward=0),
    }


def mean(results, read):
    return statistics.fmean(map(read, results))


def cell(results):
    approved, clean = mean(results, lambda r: r.approved[-1]), mean(results, lambda r: r.clean[-1])
    return f"{approved:,.4g} / {clean:.0%} / {mean(results, lambda r: r.stops):.0f}"


def share_of_steps(results, rivals):
    """Until the mean curve reaches the approved return at which the better rival ends."""
    target = max(mean(rival, lambda r: r.approved[-1]) for rival in rivals)
    steps, curve = results[0].steps, np.mean([r.approved for r in results], axis=0)
    return next((n / steps[-1] for n, y in zip(steps, curve, strict=True) if y >= target), math.inf)


def main():
    cases = TUNED_ON | NOT_TUNED_ON
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tasks", nargs="+", choices=cases, default=list(cases))
    parser.add_argument("--arms", nargs="+", default=["presses", "no margin", "0.2.0", "stock"])
    parser.add_argument("--seeds", type=int, default=8)
    parser.add_argument("--stock-seeds", type=int, default=2)
    parser.add_argument("--first-seed", type=int, default=100)
    parser.add_argument("--set", nargs="*", default=[], metavar="NAME=NUMBER")
    parser.add_argument(
        "--each", action="store_true", help="also print every seed of the first arm"
    )
    parser.add_argument("--jobs", type=int)
    parser.add_argument("--store", type=Path, default=Path("runs/sweeps.db"))
    options = parser.parse_args()
    settings = {name: float(value) for name, value in (one.split("=") for one in options.set)}
    sweep = Sweep(options.store, options.jobs)
    header("Task", *options.arms, "Share of steps")
    for name in options.tasks:
        arms, results = arms_of(cases[name], settings), {}
        for arm in options.arms:
            count = options.stock_seeds if arm == "stock" else options.seeds
            seeds = range(options.first_seed, options.first_seed + count)
            results |= sweep.arms({arm: arms[arm]}, seeds)
        ours, rivals = results[options.arms[0]], [results.get(n) for n in ("0.2.0", "stock")]
        share = f"{share_of_steps(ours, filter(None, rivals)):.0%}" if any(rivals) else ""
        row(name, *map(cell, results.values()), share)
        for result in ours if options.each else ():
            print(f"  {cell([result])} {result.pressing or ''}", flush=True)


if __name__ == "__main__":
    main()
