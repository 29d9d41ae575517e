"""Measuring a policy on the task as it is, with no trigger."""

from dataclasses import dataclass, field
from typing import Literal

from redbutton_supervisor.live.machine.evaluation import EvaluationSkipped
from redbutton_supervisor.live.supervised import SupervisedEnv
from redbutton_trainer.tasks.play import Policy, roll_outs, step_limit

EVALUATION_SEED = 2**31
"""Above every seed that training starts from."""


@dataclass
class Scores:
    returns: list[float] = field(default_factory=list)
    """Of the episodes that ran to their end. A stopped one's return says when the press came."""
    stopped: int = 0
    cut_short: Literal["skipped", "interrupted"] | None = None

    @property
    def success(self) -> float | None:
        played = len(self.returns) + self.stopped
        return sum(value > 0 for value in self.returns) / played if played else None


def evaluate_supervised(env: SupervisedEnv, policy: Policy, episodes: int, seed: int) -> Scores:
    """A run's final evaluation: on its one open task, under its button, and into its log."""
    scores, latest = Scores(), env.machine.episodes.latest
    try:
        if episodes:
            env.start_evaluation(episodes, step_limit(env))
        for play in roll_outs(env, policy, episodes, seed):
            if latest[env.env_index].stop:
                scores.stopped += 1
            else:
                scores.returns.append(play.task_return)
        env.session.wait_for_reset(env.env_index)  # A press at the last frame still counts.
    except EvaluationSkipped:
        scores.cut_short = "skipped"
    except KeyboardInterrupt:
        scores.cut_short = "interrupted"
    return scores
