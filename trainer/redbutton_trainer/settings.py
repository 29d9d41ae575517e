"""Everything that describes one training run."""

from typing import Any

import gymnasium as gym
import msgspec

from redbutton_data.errors import RedbuttonError
from redbutton_data.files import DEFAULT_LOG
from redbutton_supervisor.live.autopilot import OnStall
from redbutton_supervisor.supervised import Operator
from redbutton_supervisor.triggers.watchdog import DEFAULT_PATIENCE
from redbutton_trainer.learners import DEEP_ALGOS, R2D3_ALGOS, default_algo
from redbutton_trainer.tasks import DEFAULT_TASK, TASKS

DEFAULT_STEPS = {
    **dict.fromkeys(DEEP_ALGOS, 100_000),
    **dict.fromkeys(R2D3_ALGOS, 140_000),
    "q-learning": 500_000,
    "actor-critic": 2_000_000,
    "bc": 40_000,
}


class TrainSettings(msgspec.Struct, frozen=True, kw_only=True):
    """None leaves the choice to the task."""

    env_id: str = DEFAULT_TASK
    env_args: dict[str, Any] = {}
    algo: str | None = None
    hyperparameters: dict[str, Any] = {}
    steps: int | None = None
    seed: int = 0
    demos: tuple[str, ...] = ()
    demo_ratio: float | None = None
    ray: str | None = None
    db: str = str(DEFAULT_LOG)
    out: str | None = None
    operator: Operator = "none"
    trigger: str | None = None
    stop_reward: float | None = None
    presses: int | None = None
    minutes: float | None = None
    grow_over: int | None = None
    lift_at: int | None = None
    on_stall: OnStall = "stop"
    patience: int = DEFAULT_PATIENCE
    speed: float | None = None
    hold: float = 1.0
    keep_all: bool = False
    eval_episodes: int | None = None
    tensorboard: str | None = None
    listen: str | None = None
    session_id: str | None = None
    resume: bool = False
    """Whether to carry on from that session's checkpoint."""

    def __post_init__(self) -> None:
        if self.steps is not None and self.steps < 1:
            raise RedbuttonError(f"the number of steps must be at least 1, not {self.steps}")
        if self.eval_episodes is not None and self.eval_episodes < 0:
            raise RedbuttonError(f"cannot evaluate on {self.eval_episodes} episodes")
        if not 0 <= self.seed < 2**31:
            raise RedbuttonError(f"the seed must be from 0 to {2**31 - 1}, not {self.seed}")


def chosen(settings: TrainSettings, env: gym.Env[Any, Any]) -> tuple[str, int, dict[str, Any]]:
    """The learner, the steps and the hyperparameters, with the task's own where none is set."""
    task = TASKS.get(settings.env_id)
    usual = "r2d3" if settings.demos else task.algo if task else default_algo(env)
    algo = settings.algo or usual
    suited = task.hyperparameters if task and task.algo == algo else {}
    own_length = task and algo not in ("actor-critic", *R2D3_ALGOS)
    steps = settings.steps or (task.steps if task and own_length else DEFAULT_STEPS.get(algo, 0))
    if settings.demo_ratio is not None:
        if algo not in R2D3_ALGOS:
            raise RedbuttonError(f"--demo-ratio is for r2d3 and dqfd, not {algo}")
        suited = {"demo_ratio": settings.demo_ratio}
    return algo, steps, suited | settings.hyperparameters
