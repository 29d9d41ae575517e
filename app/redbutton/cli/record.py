"""`redbutton record`."""

import secrets
from dataclasses import dataclass
from typing import Annotated, Any

import gymnasium as gym
import typer
from typer import Argument

from redbutton.cli.shared import options as shared
from redbutton.cli.shared.flags import given_options, with_options
from redbutton.interrupts import INTERRUPTED
from redbutton.output import show
from redbutton_data.errors import RedbuttonError
from redbutton_data.files import DEFAULT_LOG
from redbutton_supervisor.options import FASTEST, SLOWEST, Options, option
from redbutton_trainer.tasks.catalogue import profile_for
from redbutton_trainer.tasks.demonstrations import DemonstrationLog
from redbutton_trainer.tasks.experts import expert_plays
from redbutton_trainer.tasks.recipe import make_env

_EXPERT_EPISODES = 100


@dataclass(frozen=True)
class Recording(Options):
    expert: bool = option(False, "Let the built-in planner play.")
    episodes: int | None = option(
        None, "Finish after keeping this many. For --expert: 100.", least=1, most=10**6
    )
    sloppiness: float = option(0.0, "The share of the planner's moves that are random.")
    speed: float | None = option(None, "The pace; 1 is real time.", least=SLOWEST, most=FASTEST)
    repeat: int = option(1, "Hold each action for this many steps.", least=1, most=100)
    seed: int | None = option(None, "Default: a new one.", least=0, most=2**31 - 1)
    env_args: dict[str, Any] = option({}, "An environment argument. Repeatable.", flag="--env-arg")


def _by_a_person(env: gym.Env, log: DemonstrationLog, how: Recording, seed: int) -> bool:
    """Returns whether Ctrl-C ended it."""
    from redbutton.record.take import Take
    from redbutton.record.window import record
    from redbutton.ui.window import open_window

    with open_window() as window:
        take = Take(env, log, seed, how.speed or profile_for(env).speed, how.repeat)
        record(window, take, how.episodes)
    return window.interrupted


@with_options(Recording)
def record(
    context: typer.Context,
    env: Annotated[str, Argument(help="A Gymnasium id.")],
    db: shared.Db = DEFAULT_LOG,
    name: shared.Name = None,
    as_json: shared.Json = False,
    **_: object,
) -> int:
    how = Recording(**given_options(context, Recording))
    if how.expert and (how.repeat != 1 or how.speed):
        raise RedbuttonError("--repeat and --speed are for a person, not for --expert")
    if how.sloppiness and not how.expert:
        raise RedbuttonError("--sloppiness is for --expert")
    demonstrator = "built-in planner"
    if not how.expert:
        import redbutton.scenes.opengl  # noqa: F401  Before the task imports MuJoCo.
        from redbutton.console.live import operator_name

        demonstrator = operator_name(name)
    # Another sitting should bring other layouts, not the same ones again.
    seed, interrupted = secrets.randbelow(2**31) if how.seed is None else how.seed, False
    with make_env(env, how.env_args) as task, DemonstrationLog(task, db, demonstrator, seed) as log:
        try:
            if how.expert:
                count = how.episodes or _EXPERT_EPISODES
                for play in expert_plays(task, count, seed, how.sloppiness, log.capture):
                    log.keep(play)
            else:
                interrupted = _by_a_person(task, log, how, seed)
        except KeyboardInterrupt:
            interrupted = True
    kept = len(log.returns)
    result = {
        "session": log.info.uuid if kept else None,
        "env": log.info.env_id,
        "episodes": kept,
        "steps": log.steps,
        "mean_return": log.mean_return,
        "seed": seed,
        "db": str(db.absolute()),
    }
    lines = [f"Demonstrations kept: {kept:,}, with {log.steps:,} steps."]
    lines += [f"Mean return: {log.mean_return:.4g}.", f"Log: {db.absolute()}"] if kept else []
    show(result, lines, as_json)
    return INTERRUPTED if interrupted else 0
