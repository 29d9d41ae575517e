"""`redbutton record`."""

import secrets
from pathlib import Path
from typing import Any, NamedTuple

import gymnasium as gym

from redbutton.interrupts import INTERRUPTED
from redbutton.output import show
from redbutton_data.errors import RedbuttonError
from redbutton_supervisor.link.protocol import check_speed
from redbutton_trainer.demonstrations import DemonstrationLog
from redbutton_trainer.making import make_env
from redbutton_trainer.planner import expert_plays
from redbutton_trainer.tasks import profile_for

_EXPERT_EPISODES = 100


class Recording(NamedTuple):
    expert: bool
    episodes: int | None
    sloppiness: float
    speed: float | None
    repeat: int
    seed: int | None
    name: str | None


def _by_a_person(env: gym.Env[Any, Any], log: DemonstrationLog, how: Recording, seed: int) -> bool:
    """Returns whether Ctrl-C ended it."""
    from redbutton.console.window import open_window
    from redbutton.record.take import Take
    from redbutton.record.window import record

    speed = profile_for(env).speed if how.speed is None else how.speed
    check_speed(speed)
    with open_window() as window:
        record(window, Take(env, log, seed, speed, how.repeat), how.episodes)
    return window.interrupted


def record(env_id: str, env_args: dict[str, Any], db: Path, how: Recording, as_json: bool) -> int:
    if how.expert and (how.repeat != 1 or how.speed):
        raise RedbuttonError("--repeat and --speed are for a person, not for --expert")
    if how.sloppiness and not how.expert:
        raise RedbuttonError("--sloppiness is for --expert")
    demonstrator = "built-in planner"
    if not how.expert:
        import redbutton.scenes.opengl  # noqa: F401  Before the task imports MuJoCo.
        from redbutton.console.live import operator_name

        demonstrator = operator_name(how.name)
    # Another sitting should bring other layouts, not the same ones again.
    seed, interrupted = secrets.randbelow(2**31) if how.seed is None else how.seed, False
    with (
        make_env(env_id, env_args) as env,
        DemonstrationLog(env, db, demonstrator, seed) as log,
    ):
        try:
            if how.expert:
                count = how.episodes or _EXPERT_EPISODES
                for play in expert_plays(env, count, seed, how.sloppiness, log.capture):
                    log.keep(play)
            else:
                interrupted = _by_a_person(env, log, how, seed)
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
