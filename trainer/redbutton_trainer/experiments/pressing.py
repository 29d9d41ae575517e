"""A trigger from a simulated operator's presses, by the way that a person's takes."""

import contextlib
import tempfile
from typing import Any

import gymnasium as gym
import msgspec

from redbutton_data.errors import RedbuttonError
from redbutton_supervisor.supervised import SupervisedEnv
from redbutton_supervisor.triggers.trigger import Trigger
from redbutton_trainer.learners import Learner
from redbutton_trainer.tasks import profile_for

_MOST_STEPS = 1_000_000


class Pressing(msgspec.Struct, frozen=True):
    """What the presses cost, and the rule that came of them."""

    steps: int
    seconds: float
    words: tuple[str, ...]


def trigger_from_presses(
    env: gym.Env[Any, Any], learner: Learner, presses: int, seed: int
) -> tuple[Trigger | None, Pressing]:
    """Train until the hand-over. There is no trigger if the presses did not support one."""
    options: dict[str, Any] = {"operator": "simulated", "presses": presses, "on_stall": "continue"}
    with (
        tempfile.TemporaryDirectory() as folder,
        SupervisedEnv(
            env, f"{folder}/log.db", learner.gamma, seed=seed, profile=profile_for(env), **options
        ) as watched,
    ):
        session = watched.session

        def until_hand_over(_: int) -> None:
            if session.gate.mode == "automatic":
                raise StopIteration

        with contextlib.suppress(StopIteration):
            learner.learn(watched, _MOST_STEPS, until_hand_over)
            raise RedbuttonError(f"the simulated operator found no {presses} things to stop")
    fitted = watched.hand_over.fitted
    return fitted, Pressing(session.steps, session.watched_seconds, fitted.words if fitted else ())
