"""The options of a training run, and the settings that they stand for."""

import inspect
import json
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import typer

from redbutton import cli_options as shared
from redbutton_data.errors import RedbuttonError
from redbutton_data.files import DEFAULT_LOG

if TYPE_CHECKING:
    from redbutton_trainer.settings import TrainSettings

_RENAMED = {"env": "env_id", "env_arg": "env_args", "hyper": "hyperparameters"}


def _options(
    *,
    algo: shared.Algo = None,
    steps: shared.Steps = None,
    seed: shared.Seed = 0,
    db: shared.Db = None,
    out: shared.Out = None,
    env_arg: shared.EnvArg = None,
    hyper: shared.Hyper = None,
    demos: shared.LearnFrom = None,
    demo_ratio: shared.DemoRatio = None,
    trigger: shared.TriggerFile = None,
    stop_reward: shared.StopReward = None,
    presses: shared.Presses = None,
    minutes: shared.Minutes = None,
    grow_over: shared.GrowOver = None,
    lift_at: shared.LiftAt = None,
    on_stall: shared.OnStall = "stop",
    patience: shared.Patience = None,
    speed: shared.Speed = None,
    hold: shared.Hold = 1.0,
    keep_all: shared.KeepAll = False,
    eval_episodes: shared.EvalEpisodes = None,
    tensorboard: shared.TensorBoard = None,
    ray: shared.Ray = None,
    listen: shared.Listen = None,
    resume: shared.Resume = False,
    session: shared.SessionToResume = None,
) -> None:
    """Only its signature is used."""


def with_training_options(command: Callable[..., int]) -> Callable[..., int]:
    """Show typer those options in place of the command's `**` parameter."""
    signature = inspect.signature(command)
    *own, _ = signature.parameters.values()
    parameters = [*own, *inspect.signature(_options).parameters.values()]
    vars(command)["__signature__"] = signature.replace(parameters=parameters)
    return command


def parse_pairs(texts: list[str] | None) -> dict[str, Any]:
    """NAME=VALUE options. A value is JSON, True, False or None if it can be, and else text."""
    pairs = {}
    for text in texts or ():
        name, equals, value = text.partition("=")
        if not (name and equals):
            raise RedbuttonError(f"expected NAME=VALUE, not {text!r}")
        spelled = {"True": "true", "False": "false", "None": "null"}.get(value, value)
        try:
            pairs[name] = json.loads(spelled)
        except ValueError:
            pairs[name] = value
    return pairs


def settings_from(context: typer.Context) -> "TrainSettings":
    from redbutton_trainer.settings import TrainSettings

    given: dict[str, Any] = {}
    for option, value in context.params.items():
        name, source = _RENAMED.get(option, option), context.get_parameter_source(option)
        if name in ("env_args", "hyperparameters"):
            value = parse_pairs(value)
        elif name == "demos":
            value = tuple(map(str, value or ()))
        if name in TrainSettings.__struct_fields__ and source and source.name != "DEFAULT":
            given[name] = str(value) if isinstance(value, Path) else value
    if "listen" in given:
        given.setdefault("operator", "console")
    session = context.params.get("session")
    if given.pop("resume", False):
        from redbutton_trainer.resuming import settings_to_resume

        return settings_to_resume(Path(given.get("db", DEFAULT_LOG)), session, given)
    if session:
        raise RedbuttonError("--session picks the session for --resume")
    return TrainSettings(**given)
