"""Describing a session, and starting it in a log."""

import datetime
import importlib.metadata
import platform
import uuid
from pathlib import Path
from typing import Any

import gymnasium as gym

from redbutton_data import scenes
from redbutton_data.errors import RedbuttonError
from redbutton_data.log import Log
from redbutton_data.log.rows import SessionInfo
from redbutton_data.log.sessions import writing
from redbutton_data.spaces import Space
from redbutton_supervisor.capture import Capture
from redbutton_supervisor.link import spool
from redbutton_supervisor.live.recorder import Recorder
from redbutton_supervisor.spaces import describe_space
from redbutton_supervisor.stop_wrapper import env_id_of

_MOST_SCENE_BYTES = 250 << 20
_LIBRARIES = ("redbutton", "gymnasium", "mujoco", "numpy", "stable-baselines3", "torch")


def versions() -> dict[str, str]:
    libraries = {name: importlib.metadata.version(name) for name in _LIBRARIES}
    return {"python": platform.python_version(), **libraries}


def describe_session(
    env: gym.Env[Any, Any],
    space: Space,
    capture: Capture,
    settings: dict[str, Any],
    *,
    seed: int | None,
    hold: float = 0.0,
    session_id: str | None = None,
) -> SessionInfo:
    return SessionInfo(
        uuid=session_id or str(uuid.uuid4()),
        started_at=datetime.datetime.now(datetime.UTC).isoformat(timespec="seconds"),
        env_id=env_id_of(env),
        seed=seed,
        step_seconds=float(capture.step_seconds),
        hold_seconds=hold,
        observation_space=space,
        action_space=describe_space(env.action_space),
        settings={"env_args": env.unwrapped.spec.kwargs if env.unwrapped.spec else {}, **settings},
        versions=versions(),
    )


def open_session(db: str | Path, info: SessionInfo, capture: Capture) -> Recorder:
    """Add the session to the log, unless it is there already."""
    if (size := len(scenes.encode(capture.scene))) > _MOST_SCENE_BYTES:
        raise RedbuttonError(f"the task's model of {size >> 20} MB is over the limit of 250 MB")
    log = Log(db, create=True)
    try:
        with writing(log):
            spool.recover(log)
            known = log.query("SELECT id FROM sessions WHERE uuid = ?", info.uuid)
            return Recorder(log, known[0][0] if known else log.add_session(info, capture.scene))
    except RedbuttonError:
        log.close()
        raise
