"""Steps a second of Q-learning on the lake: compiled, live, and as a plain numpy loop."""

import statistics
import time

import numpy as np

from redbutton_supervisor.stops.reward import StopReward
from redbutton_supervisor.triggers.schedule import Schedule
from redbutton_trainer.learners.registry import make_learner
from redbutton_trainer.learners.tabular.batch import BatchRun
from redbutton_trainer.tasks.catalogue import DEFAULT_TASK
from redbutton_trainer.tasks.model import model_of
from redbutton_trainer.tasks.recipe import make_env
from tests.benchmarks.common import header, row

ENV = make_env(DEFAULT_TASK, {})
MODEL = model_of(ENV)


def plain(steps, seed):
    """The textbook loop, on the same arrays, with no environment object in its way."""
    random = np.random.default_rng(seed)
    q, state = random.random((64, 4)), 0
    for _ in range(steps):
        action = np.argmax(q[state])
        if random.random() < 0.1:
            action = (action + random.integers(1, 4)) % 4
        step = state, action, random.choice(4, p=MODEL.chances[state, action])
        arrival, ends = MODEL.arrivals[step], MODEL.ends[step]
        target = MODEL.rewards[step] + (0 if ends else 0.99 * np.max(q[arrival]))
        q[state, action] += 0.1 * (target - q[state, action])
        state = 0 if ends else arrival


def live(steps, seed):
    make_learner("q-learning", ENV, {"anneal": 0}, seed).learn(ENV, steps)


def compiled(steps, seed, algo="q-learning"):
    rule = make_learner(algo, ENV, {"anneal": 0}, seed).rule(steps)
    BatchRun(MODEL, rule, seed, None, StopReward(0, fixed=0), Schedule()).train_until(steps)


def main():
    contenders = {
        "A plain Python and numpy loop": (plain, 50_000),
        "Live, on the environment": (live, 200_000),
        "Compiled": (compiled, 2_000_000),
        "Compiled actor-critic": (lambda *run: compiled(*run, "actor-critic"), 2_000_000),
    }
    compiled(1, 0)
    rates = {name: [] for name in contenders}
    for seed in range(7):
        for name, (train, steps) in contenders.items():
            started = time.perf_counter()
            train(steps, seed)
            rates[name].append(steps / (time.perf_counter() - started))
    header("Q-learning", "Steps/s", "Ratio")
    medians = {name: statistics.median(values) for name, values in rates.items()}
    for name, rate in medians.items():
        row(name, f"{rate:,.0f}", f"{rate / min(medians.values()):.0f}x")


if __name__ == "__main__":
    main()
