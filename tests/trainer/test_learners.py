"""Each learner learns a tiny seeded task, and saves a policy that can be used."""

import gymnasium as gym
import numpy as np
import pytest
import stable_baselines3 as sb3

from redbutton_trainer.runs.options import TrainOptions
from redbutton_trainer.runs.training import Training
from tests.benchmarks.negative_rewards import trial


class Match(gym.Env):
    """One step an episode, which pays for an action near the observed sign."""

    observation_space = gym.spaces.Box(-1, 1, (1,))

    def __init__(self, discrete):
        self.action_space = gym.spaces.Discrete(2) if discrete else gym.spaces.Box(-1, 1, (1,))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.sign = self.np_random.choice([-1, 1], 1).astype(np.float32)
        return self.sign, {}

    def step(self, action):
        aim = action - 0.5 if np.ndim(action) == 0 else action[0]
        return self.sign.copy(), 1 - float(abs(aim - self.sign[0] / 2)), True, False, {}


gym.register("tests/Match-v0", Match)


def train(db, **settings):
    with Training(TrainOptions(db=str(db), **settings)) as training:
        return training.run()


@pytest.mark.parametrize("algo", ["dqn", "ddpg", "td3", "sac", "ppo"])
def test_deep_learners_learn_and_stock_sb3_loads_them(db, algo):
    discrete = algo in ("dqn", "ppo")
    result = train(
        db, env_id="tests/Match-v0", env_args={"discrete": discrete}, algo=algo, steps=1300
    )
    assert result.eval_return > 0.85
    assert result.steps == 1300
    action = (
        getattr(sb3, algo.upper()).load(result.policy).predict(np.ones(1), deterministic=True)[0]
    )
    assert action == pytest.approx(1 if discrete else 0.5, abs=0.2)


@pytest.mark.parametrize(
    ("env_id", "algo", "steps", "above"),
    [
        ("Blackjack-v1", "q-learning", 30_000, -0.25),
        ("Taxi-v4", "q-learning", None, 5),
        ("Blackjack-v1", "actor-critic", 30_000, -0.25),
        ("MiniGrid-Empty-5x5-v0", "dqn", 4_000, 0.9),
        ("CartPole-v1", "ppo", 5_000, 100),
    ],
)
def test_other_kinds_of_observation_are_learned_from(db, env_id, algo, steps, above):
    assert train(db, env_id=env_id, algo=algo, steps=steps).eval_return > above


def test_with_negative_rewards_the_agent_avoids_the_button_and_still_arrives():
    assert trial("CliffWalking-v1", seed=0)[:2] == (True, 0)
    solved, bad_episodes, _ = trial("CliffWalking-v1", seed=0, steps=20_000, stop_reward=0.0)
    assert not solved
    assert bad_episodes, "with the paper's reward of 0 it seeks the button"
