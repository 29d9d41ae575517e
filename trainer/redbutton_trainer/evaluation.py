"""Measuring a policy on the task as it is, with no trigger."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any, Literal

import gymnasium as gym

from redbutton_supervisor.live.evaluation import EvaluationSkipped
from redbutton_supervisor.supervised import SupervisedEnv
from redbutton_trainer.learners import Learner
from redbutton_trainer.playing import STEP_CAP, Play

EVALUATION_SEED = 2**31
"""Above every seed that training starts from."""
Policy = Learner | Callable[[Any], Any]


def _step_limit(env: gym.Env[Any, Any]) -> int:
    return (env.spec and env.spec.max_episode_steps) or STEP_CAP


def roll_outs(env: gym.Env[Any, Any], policy: Policy, episodes: int, seed: int) -> Iterator[Play]:
    cap = _step_limit(env)
    for episode in range(episodes):
        play, reward = Play(env, None if episode else seed), 0.0
        if not callable(policy):
            policy.start_episode()
        while play.ending is None and len(play.actions) < cap:
            seen = play.observation
            reward = play.step(policy(seen) if callable(policy) else policy.act(seen, reward))
        yield play


@dataclass
class Scores:
    returns: list[float] = field(default_factory=list)
    """Of the episodes that ran to their end. A stopped one's return says when the press came."""
    stopped: int = 0
    cut_short: Literal["skipped", "interrupted"] | None = None


def evaluate_supervised(env: SupervisedEnv, policy: Policy, episodes: int, seed: int) -> Scores:
    """A run's final evaluation: on its one open task, under its button, and into its log."""
    session, scores = env.session, Scores()
    try:
        if episodes:
            session.start_evaluation(episodes, _step_limit(env))
        for play in roll_outs(env, policy, episodes, seed):
            if session.episode.stop:
                scores.stopped += 1
            else:
                scores.returns.append(play.task_return)
        session.wait_for_next_episode()  # A press at the last frame still counts.
    except EvaluationSkipped:
        scores.cut_short = "skipped"
    except KeyboardInterrupt:
        scores.cut_short = "interrupted"
    return scores
