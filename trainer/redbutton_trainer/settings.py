"""Everything that describes one training run."""

from typing import Any

import msgspec

from redbutton_data.files import DEFAULT_LOG
from redbutton_supervisor.live.autopilot import OnStall
from redbutton_supervisor.supervised import Operator
from redbutton_supervisor.triggers.watchdog import DEFAULT_PATIENCE
from redbutton_trainer.tasks import DEFAULT_TASK


class TrainSettings(msgspec.Struct, frozen=True, kw_only=True):
    """None leaves the choice to the task."""

    env_id: str = DEFAULT_TASK
    env_args: dict[str, Any] = {}
    algo: str | None = None
    hyperparameters: dict[str, Any] = {}
    steps: int | None = None
    seed: int = 0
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
    session_id: str | None = None
