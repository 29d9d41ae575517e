"""Measuring a policy on the task as it is, with no stops."""

from collections.abc import Callable, Iterator
from typing import Any

import gymnasium as gym

from redbutton_trainer.learners import Learner
from redbutton_trainer.playing import STEP_CAP, Play

EVALUATION_SEED = 2**31
"""Above every seed that training starts from."""
Policy = Learner | Callable[[Any], Any]


def roll_outs(env: gym.Env[Any, Any], policy: Policy, episodes: int, seed: int) -> Iterator[Play]:
    cap = (env.spec and env.spec.max_episode_steps) or STEP_CAP
    for episode in range(episodes):
        play, reward = Play(env, None if episode else seed), 0.0
        if not callable(policy):
            policy.start_episode()
        while play.ending is None and len(play.actions) < cap:
            seen = play.observation
            reward = play.step(policy(seen) if callable(policy) else policy.act(seen, reward))
        yield play
