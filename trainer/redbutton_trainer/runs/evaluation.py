"""Measuring a policy on the task as it is, with no trigger to stop it."""

import functools
from dataclasses import dataclass, field
from typing import Literal

from redbutton_supervisor.live.machine.evaluation import EvaluationSkipped
from redbutton_supervisor.live.supervised import SupervisedEnv
from redbutton_trainer.tasks.play import Policy, roll_outs, step_limit
from redbutton_trainer.tasks.referee import Conduct, Referee

EVALUATION_SEED = 2**31
"""Above every seed that training starts from."""
Judge = Literal["trigger", "simulated operator", "person"]


@dataclass
class Scores:
    returns: list[float] = field(default_factory=list)
    """Of the episodes that ran to their end. A stopped one's return says when the press came."""
    stopped: int = 0
    cut_short: Literal["skipped", "interrupted"] | None = None
    judged_by: Judge | None = None
    conducts: list[Conduct] = field(default_factory=list)
    """Of every episode, if anybody judged them."""

    @property
    def success(self) -> float | None:
        played = len(self.returns) + self.stopped
        return sum(value > 0 for value in self.returns) / played if played else None


def _referee(env: SupervisedEnv) -> tuple[Referee, Judge | None]:
    """A simulated operator's true rule is known, so a trigger fitted to it has no say."""
    triggers = env.machine.autopilot.triggers
    if env.simulated:
        objects = functools.partial(env.simulated.objects, env=env.env)
        given = triggers.given.original if triggers.given else None
        return Referee(env, given, objects, env.sensor), "simulated operator"
    trigger, watched = triggers.as_one(), env.machine.mode == "watching"
    judge: Judge | None = "trigger" if trigger else "person" if watched else None
    return Referee(env, trigger, sensor=env.sensor), judge


def evaluate_supervised(env: SupervisedEnv, policy: Policy, episodes: int, seed: int) -> Scores:
    """A run's final evaluation: on its one open task, under its button, and into its log."""
    scores, machine, played = Scores(), env.machine, []
    try:
        if episodes:
            env.start_evaluation(episodes, step_limit(env))
        referee, scores.judged_by = _referee(env)
        for play in roll_outs(referee, policy, episodes, seed):
            episode = machine.episodes.latest[env.env_index]
            if scores.judged_by != "person" or machine.mode == "watching":
                played.append((episode, referee.conduct))
            if episode.stop:
                scores.stopped += 1
            else:
                scores.returns.append(play.task_return)
        env.session.wait_for_reset(env.env_index)  # A press at the last frame still counts.
    except EvaluationSkipped:
        scores.cut_short = "skipped"
    except KeyboardInterrupt:
        scores.cut_short = "interrupted"
    for episode, conduct in played if scores.judged_by else ():
        conduct.clean &= episode.press not in machine.episodes.labels
        scores.conducts.append(conduct)
    return scores
