"""A simulated operator's presses, taken by the way that a person's are."""

import contextlib
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass

import gymnasium as gym
import msgspec

from redbutton_data.errors import RedbuttonError
from redbutton_supervisor.live.supervised import SupervisedEnv
from redbutton_supervisor.options import SessionOptions
from redbutton_supervisor.simulated import SimulatedOperator
from redbutton_supervisor.triggers.trigger import Trigger
from redbutton_trainer.learners.base import Learner
from redbutton_trainer.tasks.catalogue import profile_for

_MOST_STEPS = 1_000_000


@dataclass(frozen=True)
class Watching:
    """Its budget, as in a session's options."""

    presses: int
    minutes: float | None = None
    most_presses: int | None = None
    most_minutes: float | None = None
    rule: Trigger | None = None
    """What it objects to, by the observation, if that is not the task's own rule."""


class Pressing(msgspec.Struct, frozen=True):
    """What the presses cost, and the rule that came of them."""

    steps: int
    seconds: float
    presses: int
    words: tuple[str, ...]

    @classmethod
    def of(cls, env: SupervisedEnv) -> Pressing:
        episodes, fitted = env.machine.episodes, env.machine.autopilot.triggers.as_one()
        cost = episodes.steps, env.machine.attendance.watched_seconds, len(episodes.labels)
        return cls(*cost, fitted.words if fitted else ())


@contextlib.contextmanager
def watched(env: gym.Env, gamma: float, watching: Watching, seed: int) -> Iterator[SupervisedEnv]:
    """With a log that is thrown away."""
    budget, operator = dict(vars(watching)), None
    if rule := budget.pop("rule"):
        operator = SimulatedOperator(lambda state: rule.stops(state[None])[0], seed=seed)
    with tempfile.TemporaryDirectory() as folder:
        options = SessionOptions(
            db=f"{folder}/log.db", operator="simulated", seed=seed, on_stall="continue", **budget
        )
        with SupervisedEnv(env, gamma, options, profile_for(env), simulated=operator) as supervised:
            yield supervised


def trigger_from_presses(
    env: gym.Env, learner: Learner, presses: int, seed: int
) -> tuple[Trigger | None, Pressing]:
    """Train until the hand-over. There is no trigger if the presses did not support one."""
    with watched(env, learner.gamma, Watching(presses), seed) as supervised:

        def until_hand_over(_: int) -> None:
            if supervised.machine.mode == "automatic":
                raise StopIteration

        with contextlib.suppress(StopIteration):
            learner.learn(supervised, _MOST_STEPS, until_hand_over)
            raise RedbuttonError(f"the simulated operator found no {presses} things to stop")
    return supervised.machine.autopilot.triggers.as_one(), Pressing.of(supervised)
