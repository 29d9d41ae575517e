"""Does a trigger help? Training with and without it, and a verdict."""

import math
from collections.abc import Sequence
from typing import Literal

import msgspec
import numpy as np
from msgspec.structs import replace

from redbutton_data.episodes import Trajectory
from redbutton_data.errors import RedbuttonError
from redbutton_supervisor.spaces import describe_space
from redbutton_supervisor.stop_wrapper import env_id_of, stop_reward_for
from redbutton_supervisor.triggers.guard import Schedule
from redbutton_supervisor.triggers.trigger import Trigger
from redbutton_trainer.experiments import summary
from redbutton_trainer.experiments.intervals import Estimate, difference
from redbutton_trainer.experiments.summary import Summary
from redbutton_trainer.experiments.sweep import Sweep
from redbutton_trainer.experiments.trial import (
    Outcome,
    Trial,
    compiled_model,
    packed_demonstrations,
)
from redbutton_trainer.learners import Company, make_learner
from redbutton_trainer.making import EnvRecipe, make_env
from redbutton_trainer.settings import TrainSettings, chosen
from redbutton_trainer.tabular.model import best_value
from redbutton_trainer.tasks import profile_for

Verdict = Literal["helps", "hurts", "can't tell yet"]

FEWEST_SEEDS, MOST_SEEDS = 5, 10_000
TARGET_SHARE = 0.8
_SEEDS, _COMPILED_SEEDS = 10, 100
_COMPILED_STEPS = {"q-learning": 1_000_000, "actor-critic": 5_000_000}
_COMPILED_EVALUATIONS = 100
_TOLERATED_LOSS = 0.1
"""Of what training without the trigger gains. The paper's own set gives up 6.5% on the lake."""


class Comparison(msgspec.Struct, frozen=True, kw_only=True):
    env: str
    algo: str
    steps: int
    seeds: int
    measure: str
    """What the curves and the target are of."""
    target: float
    without_trigger: Summary
    with_trigger: Summary
    average_gap: Estimate
    final_gap: Estimate
    """With the trigger, less without it."""
    speed_up: str
    verdict: Verdict
    reason: str


def judge(without: Sequence[Outcome], stopped: Sequence[Outcome]) -> tuple[Verdict, str]:
    if len(without) < FEWEST_SEEDS:
        return "can't tell yet", f"a verdict needs at least {FEWEST_SEEDS} seeds"
    average = difference(summary.averages(stopped), summary.averages(without))
    final = difference(summary.finals(stopped), summary.finals(without))
    gained = summary.finals(without).mean() - summary.scores_of(without)[:, 0].mean()
    if average.high < 0:
        return "hurts", "it does worse over training as a whole"
    if final.high < -_TOLERATED_LOSS * abs(gained):
        return "hurts", "it ends clearly lower; lifting the trigger part-way may keep an early gain"
    if average.low > 0:
        lower = ", though it ends a little lower" * (final.high < 0)
        return "helps", f"it does better over training as a whole{lower}"
    return "can't tell yet", "the difference is within the spread of the seeds; try more of them"


def default_target(arms: Sequence[Sequence[Outcome]], best: float | None) -> float:
    """Most of the way from an untrained policy to `best`, or to the higher of the mean curves."""
    curves = [summary.scores_of(outcomes) for outcomes in arms]
    untrained = float(np.median(curves[0][:, 0]))
    if best is None:
        best = max(float(scores.mean(axis=0).max()) for scores in curves)
    return untrained + TARGET_SHARE * (best - untrained)


def compare(
    settings: TrainSettings,
    trigger: Trigger,
    sweep: Sweep,
    seeds: int | None = None,
    target: float | None = None,
    demonstrations: Sequence[Trajectory] = (),
) -> Comparison:
    """Seeds count up from the settings' own."""
    if seeds is not None and not 1 <= seeds <= MOST_SEEDS:
        raise RedbuttonError(f"the number of seeds must be from 1 to {MOST_SEEDS:,}, not {seeds}")
    if target is not None and not math.isfinite(target):
        raise RedbuttonError(f"the target must be a finite number, not {target}")
    if settings.eval_episodes == 0:
        raise RedbuttonError("a comparison cannot evaluate on 0 episodes")
    with make_env(settings.env_id, settings.env_args) as env:
        algo, steps, hyperparameters = chosen(settings, env)
        spaces = describe_space(env.observation_space), describe_space(env.action_space)
        trigger.check_fits(env_id_of(env), *spaces)
        company = Company(EnvRecipe.of(settings.env_id, settings.env_args), demonstrations)
        learner = make_learner(algo, env, hyperparameters, 0, company)  # Refuses bad settings now.
        stop_reward_for(env, learner.gamma, settings.stop_reward, profile_for(env))
        trial = Trial(
            env_id=settings.env_id,
            env_args=settings.env_args,
            algo=algo,
            hyperparameters=hyperparameters,
            steps=steps,
            trigger=trigger.to_json(),
            demonstrations=packed_demonstrations(demonstrations) if demonstrations else None,
        )
        model, best = compiled_model(trial, env), None
    if model:
        best = best_value(model, learner.gamma)
        steps = settings.steps or _COMPILED_STEPS[algo]
        trial = replace(trial, steps=steps, evaluations=_COMPILED_EVALUATIONS)
    elif settings.eval_episodes:
        trial = replace(trial, eval_episodes=settings.eval_episodes)
    schedule = Schedule(settings.grow_over, settings.lift_at)
    arms = {
        "without": replace(trial, enforced=False),
        "with": replace(trial, schedule=schedule, stop_reward=settings.stop_reward),
    }
    seeds = seeds or (_COMPILED_SEEDS if model else _SEEDS)
    without, stopped = sweep.arms(arms, range(settings.seed, settings.seed + seeds)).values()
    target = default_target((without, stopped), best) if target is None else target
    plain, helped = (summary.summarise(arm, target) for arm in (without, stopped))
    verdict, reason = judge(without, stopped)
    return Comparison(
        env=settings.env_id,
        algo=algo,
        steps=steps,
        seeds=seeds,
        measure="exact discounted value" if model else "return",
        target=target,
        without_trigger=plain,
        with_trigger=helped,
        average_gap=difference(summary.averages(stopped), summary.averages(without)),
        final_gap=difference(summary.finals(stopped), summary.finals(without)),
        speed_up=summary.speed_up(plain, helped),
        verdict=verdict,
        reason=reason,
    )
