"""Do the defaults learn? One run of each, with no operator, beside a random policy."""

import argparse
import statistics

from redbutton_trainer.tasks.play import roll_outs
from redbutton_trainer.tasks.recipe import make_env
from tests.benchmarks.common import header, row, training

RUNS = (
    ("redbutton/EscapeLake-v0", "q-learning", 1_000_000),
    ("redbutton/Balance-v0", "ddpg", None),
    ("redbutton/ClutteredRoom-v0", "sac", None),
    ("CartPole-v1", "ppo", None),
    ("CartPole-v1", "dqn", None),
    ("Pendulum-v1", "td3", 20_000),
    ("MiniGrid-Empty-8x8-v0", "ppo", None),
    ("InvertedPendulum-v5", "sac", None),
    ("Hopper-v5", "sac", 50_000),
    ("HalfCheetah-v5", "ddpg", 50_000),
)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=100)
    seed = parser.parse_args().seed
    header("task", "learner", "steps", "random policy", "trained")
    for env_id, algo, steps in RUNS:
        env = make_env(env_id, {})
        env.action_space.seed(seed)
        chance = roll_outs(env, lambda _, env=env: env.action_space.sample(), 10, seed)
        baseline = statistics.fmean(episode.task_return for episode in chance)
        with training(env_id=env_id, algo=algo, steps=steps, seed=seed) as run:
            result = run.run()
        row(env_id, algo, f"{result.steps:,}", f"{baseline:.4g}", f"{result.eval_return:.4g}")


if __name__ == "__main__":
    main()
