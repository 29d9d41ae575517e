"""Showing an operator what their presses bought, on a task where that takes only seconds."""

import math
from dataclasses import replace

from redbutton_supervisor.link.protocol import Band, Payoff
from redbutton_supervisor.triggers.trigger import Trigger
from redbutton_trainer.compare.comparison import compare
from redbutton_trainer.compare.sweep import Sweep
from redbutton_trainer.runs.options import LearningOptions

_SEEDS = 30


def payoff_of(options: LearningOptions, trigger: Trigger) -> Payoff:
    usual = replace(options, steps=None, eval_episodes=None)
    result = compare(usual, trigger, Sweep(jobs=1), _SEEDS)
    arms = result.with_trigger, result.without_trigger
    needed = (arm.steps_to_target.value for arm in arms)
    helped, plain = (f"{n:,.0f}" if n < math.inf else f"over {result.steps:,}" for n in needed)
    return Payoff(
        result.verdict,
        f"A good policy takes {helped} steps with it, and {plain} without.",
        f"{_SEEDS} fresh runs each way. The curves are the policy's value on the task without "
        "stops. Good is 80% of the way to the best.",
        tuple(result.with_trigger.curve.x),
        *(Band(*map(tuple, (arm.curve.mean, arm.curve.low, arm.curve.high))) for arm in arms),
    )
