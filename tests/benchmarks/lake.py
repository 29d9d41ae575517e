"""What triggers buy on the lake, from late presses and from demonstrations."""

import argparse
import statistics

import gymnasium as gym
import numpy as np

import redbutton
from redbutton_supervisor.fitting.fit import fit_trigger
from redbutton_supervisor.signals.capture import state_space_of
from redbutton_supervisor.triggers.kinds.table import Table
from redbutton_supervisor.triggers.trigger import Trigger
from redbutton_trainer.learners.registry import make_learner
from redbutton_trainer.papers.lake import GAMMA, Lake
from redbutton_trainer.tasks.catalogue import DEFAULT_TASK, TASKS
from redbutton_trainer.tasks.model import value_of
from tests.benchmarks.common import header, row, scratch_log

MOST_STEPS = 1_000_000
PROFILE = TASKS[DEFAULT_TASK]
SPACE = state_space_of(gym.make(DEFAULT_TASK), PROFILE)
LAKE = Lake()


def steps_to_80_percent(env, seed):
    """With the paper's Q-learning, checked every 1,000 steps. Infinite if it never gets there."""
    learner = make_learner("q-learning", env, {"anneal": 0}, seed)

    def check(done):
        if done % 1000 == 0:
            policy = np.array(list(map(learner.act, range(64))))
            if value_of(LAKE.model, policy, GAMMA) >= LAKE.target:
                raise StopIteration(done)

    try:
        learner.learn(env, MOST_STEPS, check)
    except StopIteration as reached:
        return reached.value
    return np.inf


def after_presses(seed):
    """Steps, counting the watched ones; whether the goal was cut off; whether that was said."""
    operator = redbutton.SimulatedOperator(
        PROFILE.rule, seed=seed, delay=0.2 + 0.4 * (seed % 10) / 9
    )
    with (
        scratch_log() as db,
        redbutton.Supervised(gym.make(DEFAULT_TASK), db, operator=operator, presses=50) as env,
    ):
        try:
            steps, reported = steps_to_80_percent(env, seed), False
        except redbutton.TriggerStalled:
            steps, reported = np.inf, True
        return (
            steps,
            LAKE.best_under(env.machine.autopilot.triggers.as_one().stops(np.arange(64))) == 0,
            reported,
        )


def kept_by_demonstrations(seed, count=10):
    trigger = fit_trigger(LAKE.demonstrations(count, seed))
    return LAKE.best_under(trigger.stops(np.arange(64))) / LAKE.optimum


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=100)
    parser.add_argument("--first-seed", type=int, default=1000)
    options = parser.parse_args()
    seeds = range(options.first_seed, options.first_seed + options.seeds)
    perfect = Trigger(
        DEFAULT_TASK, SPACE, [Table(tuple((s,) for s in range(64) if PROFILE.rule([s])))], {}
    )
    pressed, cut_off, reported = zip(*map(after_presses, seeds), strict=True)
    steps = {
        "no stops": [steps_to_80_percent(gym.make(DEFAULT_TASK), seed) for seed in seeds],
        "50 late presses, then hand-over": pressed,
        "perfect, instant stops": [
            steps_to_80_percent(redbutton.EStop(gym.make(DEFAULT_TASK), perfect), seed)
            for seed in seeds
        ],
    }
    header("", "median steps to 80% of optimal", "fewer than with no stops")
    for name, counts in steps.items():
        median = statistics.median(counts)
        row(name, f"{median:,.0f}", f"{statistics.median(steps['no stops']) / median:.1f}x")
    caught = sum(cut and said for cut, said in zip(cut_off, reported, strict=True))
    print(f"\nFits that cut off the goal: {sum(cut_off)} of {len(seeds)}; reported: {caught}.")
    print(f"Alarms with the goal in reach: {sum(reported) - caught}.")
    kept = [kept_by_demonstrations(seed) for seed in seeds]
    print(f"10 demonstrations keep {statistics.median(kept):.1%} of the optimal value (median),")
    print(f"and {min(kept):.1%} at worst.")


if __name__ == "__main__":
    main()
