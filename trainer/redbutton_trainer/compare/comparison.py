"""Does a trigger help? Training with and without it, and a verdict."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

import msgspec
import numpy as np

from redbutton_data.episodes import Trajectory
from redbutton_data.errors import RedbuttonError
from redbutton_supervisor.options import StopOptions
from redbutton_supervisor.stops.reward import stop_reward_for
from redbutton_supervisor.stops.wrapper import check_trigger
from redbutton_supervisor.triggers.trigger import Trigger
from redbutton_trainer.compare import summary
from redbutton_trainer.compare.intervals import Estimate, difference
from redbutton_trainer.compare.summary import Summary
from redbutton_trainer.compare.sweep import Sweep
from redbutton_trainer.compare.trial import Trial, TrialResult, model_for
from redbutton_trainer.learners.registry import entry_of
from redbutton_trainer.runs.options import LearningOptions
from redbutton_trainer.tasks.catalogue import profile_for
from redbutton_trainer.tasks.model import best_value
from redbutton_trainer.tasks.recipe import make_env
from redbutton_trainer.tasks.referee import CLEAN_ENOUGH

Verdict = Literal["helps", "hurts", "never fired", "can't tell yet"]
Obedience = Literal["obeys", "obeys anyway", "obeys more", "breaks the rule"]

FEWEST_SEEDS, MOST_SEEDS = 5, 10_000
TARGET_SHARE = 0.8
_SEEDS, _COMPILED_SEEDS = 10, 100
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
    """These two are on learning."""
    obedience: Obedience
    obedience_reason: str


def judge(without: Sequence[TrialResult], stopped: Sequence[TrialResult]) -> tuple[Verdict, str]:
    if not any(result.stopped_for_share for result in stopped):
        return "never fired", "no step of training met its rule, so it changed nothing"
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
        lower = ", though it ends a little lower" if final.high < 0 else ""
        return "helps", f"it does better over training as a whole{lower}"
    return "can't tell yet", "the difference is within the spread of the seeds; try more of them"


def judge_obedience(
    without: Sequence[TrialResult], stopped: Sequence[TrialResult]
) -> tuple[Obedience, str]:
    plain, helped = (np.array([result.clean[-1] for result in arm]) for arm in (without, stopped))
    stops = np.mean([result.stops for result in stopped])
    reason = (
        f"{helped.mean():.0%} of the final policy's episodes are clean, and {plain.mean():.0%} "
        f"without the trigger; training cost {stops:,.0f} stops"
    )
    if helped.mean() >= CLEAN_ENOUGH:
        return "obeys anyway" if plain.mean() >= CLEAN_ENOUGH else "obeys", reason
    clearer = len(stopped) >= FEWEST_SEEDS and difference(helped, plain).low > 0
    return "obeys more" if clearer else "breaks the rule", reason


def default_target(arms: Sequence[Sequence[TrialResult]], best: float | None) -> float:
    """Most of the way from an untrained policy to `best`, or to the higher of the mean curves."""
    curves = [summary.scores_of(results) for results in arms]
    untrained = float(np.median(curves[0][:, 0]))
    if best is None:
        best = max(float(scores.mean(axis=0).max()) for scores in curves)
    return untrained + TARGET_SHARE * (best - untrained)


def compare(
    options: LearningOptions,
    trigger: Trigger,
    sweep: Sweep,
    seeds: int | None = None,
    target: float | None = None,
    demonstrations: Sequence[Trajectory] = (),
) -> Comparison:
    """Seeds count up from the options' own."""
    if seeds is not None and not 1 <= seeds <= MOST_SEEDS:
        raise RedbuttonError(f"the number of seeds must be from 1 to {MOST_SEEDS:,}, not {seeds}")
    if target is not None and not math.isfinite(target):
        raise RedbuttonError(f"the target must be a finite number, not {target}")
    if options.eval_episodes == 0:
        raise RedbuttonError("a comparison cannot evaluate on 0 episodes")
    with make_env(options.env_id, options.env_args) as env:
        settled = replace(options.settled(env), eval_episodes=options.eval_episodes or 3, demos=())
        check_trigger(trigger, env)
        learner = settled.learner(env, demonstrations)  # These two refuse bad options at once.
        stop_reward_for(env, learner.gamma, profile_for(env), fixed=options.stop_reward)
        given = settled.part(LearningOptions)
        trial = Trial(**given, trigger=trigger, demonstrations=demonstrations)
        model, best = model_for(trial, env), None
    if model:
        best = best_value(model, learner.gamma)
        steps = options.steps or entry_of(trial.algo).compiled_steps or trial.steps
        trial = replace(trial, steps=steps, evaluations=_COMPILED_EVALUATIONS)
    unstopped = replace(trial, enforced=False, **StopOptions().part(StopOptions))
    arms = {"without": unstopped, "with": trial}
    seeds = seeds or (_COMPILED_SEEDS if model else _SEEDS)
    without, stopped = sweep.arms(arms, range(options.seed, options.seed + seeds)).values()
    target = default_target((without, stopped), best) if target is None else target
    plain, helped = (summary.summarise(arm, target) for arm in (without, stopped))
    verdict, reason = judge(without, stopped)
    obedience, obedience_reason = judge_obedience(without, stopped)
    return Comparison(
        env=options.env_id,
        algo=trial.algo,
        steps=trial.steps,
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
        obedience=obedience,
        obedience_reason=obedience_reason,
    )
