"""A trigger from a simulated operator's presses, by the way that a person's takes."""

import contextlib
import dataclasses
import tempfile

import gymnasium as gym
import msgspec

from redbutton_data.errors import RedbuttonError
from redbutton_supervisor.live.supervised import SupervisedEnv
from redbutton_supervisor.options import SessionOptions
from redbutton_supervisor.triggers.trigger import Trigger
from redbutton_trainer.learners.base import Learner
from redbutton_trainer.tasks.catalogue import profile_for

_MOST_STEPS = 1_000_000


class Pressing(msgspec.Struct, frozen=True):
    """What the presses cost, and the rule that came of them."""

    steps: int
    seconds: float
    words: tuple[str, ...]


def trigger_from_presses(
    env: gym.Env, learner: Learner, presses: int, seed: int
) -> tuple[Trigger | None, Pressing]:
    """Train until the hand-over. There is no trigger if the presses did not support one."""
    with tempfile.TemporaryDirectory() as folder:
        options = SessionOptions(db=f"{folder}/log.db", seed=seed, on_stall="continue")
        options = dataclasses.replace(options, operator="simulated", presses=presses)
        with SupervisedEnv(env, learner.gamma, options, profile_for(env)) as watched:
            machine = watched.machine

            def until_hand_over(_: int) -> None:
                if machine.mode == "automatic":
                    raise StopIteration

            with contextlib.suppress(StopIteration):
                learner.learn(watched, _MOST_STEPS, until_hand_over)
                raise RedbuttonError(f"the simulated operator found no {presses} things to stop")
    fitted = machine.autopilot.triggers.as_one()
    cost = machine.episodes.steps, machine.attendance.watched_seconds
    return fitted, Pressing(*cost, fitted.words if fitted else ())
