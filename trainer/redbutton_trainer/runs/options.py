"""The options of a training run, beyond those of stopping and supervising."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, Self

import gymnasium as gym

from redbutton_data.episodes import Trajectory
from redbutton_data.errors import RedbuttonError
from redbutton_supervisor.options import SessionOptions, StopOptions, about, option
from redbutton_trainer.learners.base import Learner
from redbutton_trainer.learners.registry import LEARNERS, default_algo, entry_of, make_learner
from redbutton_trainer.tasks.catalogue import DEFAULT_TASK, TASKS
from redbutton_trainer.tasks.recipe import EnvRecipe


@dataclass(frozen=True, kw_only=True)
class LearningOptions(StopOptions):
    """What `compare`, `run` and `train` take. None leaves the choice to the task."""

    env_id: str = option(DEFAULT_TASK, flag="ENV", logged=False)
    algo: str | None = option(None, f"{', '.join(LEARNERS)}. Default: by task, or r2d3 for demos.")
    steps: int | None = option(
        None, "Steps to train for. Default: by task.", least=1, resumable=True
    )
    seed: int = option(0, "Seeds the whole run. In compare, the first.", least=0, most=2**31 - 1)
    env_args: dict[str, Any] = option(
        {}, "An environment argument. Repeatable.", flag="--env-arg", logged=False
    )
    hyperparameters: dict[str, Any] = option({}, "A hyperparameter. Repeatable.", flag="--set")
    demos: tuple[str, ...] = option((), "For r2d3, dqfd or bc. Repeatable.", path="input")
    demo_ratio: float | None = option(
        None, "The share of each batch that is demonstrations, such as 1/32.", metavar="SHARE"
    )
    eval_episodes: int | None = option(
        None,
        "Episodes of an evaluation. Default: 3 in compare, 10 for stable-baselines3, else 100.",
        least=0,
        resumable=True,
    )

    def settled(self, env: gym.Env) -> Self:
        """With the task's own learner and steps where none are set."""
        task = TASKS.get(self.env_id)
        algo = self.algo or ("r2d3" if self.demos else task.algo if task else default_algo(env))
        entry = entry_of(algo)
        steps = self.steps or (task.steps if task and not entry.own_length else entry.steps)
        suited: dict[str, Any] = {}
        if self.demo_ratio is not None:
            if not entry.takes_demos:
                raise RedbuttonError(f"--demo-ratio is for r2d3 and dqfd, not {algo}")
            suited = {"demo_ratio": self.demo_ratio}
        return replace(self, algo=algo, steps=steps, hyperparameters=suited | self.hyperparameters)

    def learner(self, env: gym.Env, demonstrations: Sequence[Trajectory], **more: Any) -> Learner:
        """Once they are settled."""
        recipe = EnvRecipe.of(self.env_id, self.env_args)
        more |= {"recipe": recipe, "demonstrations": demonstrations}
        return make_learner(str(self.algo), env, self.hyperparameters, self.seed, **more)


@dataclass(frozen=True, kw_only=True)
class TrainOptions(LearningOptions, SessionOptions):
    """What `run` and `train` take."""

    trigger: str | None = option(None, "A trigger that is in force from the start.", path="input")
    out: str | None = option(
        None, "The policy file. Default: in a folder beside the log.", path="output", resumable=True
    )
    tensorboard: str | None = option(
        None, "Also write the curves to this folder.", path="output", resumable=True
    )
    ray: str | None = option(
        None,
        "Use Ray: at that address, or on this machine.",
        metavar="[ADDRESS]",
        logged=False,
        resumable=True,
    )
    resume: bool = option(False, "Carry on a session from its checkpoint.", logged=False)

    def paths(self, kind: Literal["input", "output"]) -> dict[str, Any]:
        """Those that are given. Each is a path, or a tuple of them."""
        named = (field.name for field in dataclasses.fields(self) if about(field).path == kind)
        return {name: getattr(self, name) for name in named if getattr(self, name)}
