"""Describing a session, and starting it in a log."""

import contextlib
import datetime
import importlib.metadata
import platform
import uuid
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import gymnasium as gym

from redbutton_data.errors import RedbuttonError
from redbutton_data.log import Log
from redbutton_data.log.ownership import holding
from redbutton_data.log.rows import SessionInfo
from redbutton_data.log.sessions import choose, writing
from redbutton_supervisor.link import spool
from redbutton_supervisor.link.protocol import MOST_SCENE_BYTES
from redbutton_supervisor.live.recorder import Recorder
from redbutton_supervisor.options import SessionOptions
from redbutton_supervisor.profile import TaskProfile
from redbutton_supervisor.signals.capture import Capture, state_space_of
from redbutton_supervisor.signals.spaces import describe_space, env_id_of

_LIBRARIES = ("redbutton", "gymnasium", "mujoco", "numpy", "stable-baselines3", "torch")


def versions() -> dict[str, str]:
    libraries = {name: importlib.metadata.version(name) for name in _LIBRARIES}
    return {"python": platform.python_version(), **libraries}


def describe_session(
    env: gym.Env, profile: TaskProfile, capture: Capture, options: SessionOptions, **settings: Any
) -> SessionInfo:
    return SessionInfo(
        uuid=options.session_id or str(uuid.uuid4()),
        started_at=datetime.datetime.now(datetime.UTC).isoformat(timespec="microseconds"),
        env_id=env_id_of(env),
        seed=options.seed,
        step_seconds=float(capture.step_seconds),
        hold_seconds=options.hold,
        observation_space=state_space_of(env, profile),
        action_space=describe_space(env.action_space),
        settings={"env_args": env.unwrapped.spec.kwargs if env.unwrapped.spec else {}, **settings},
        versions=versions(),
    )


def earlier_sessions(db: str, wanted: Sequence[str], env_id: str) -> list[str]:
    """The ids of those that `build_on` names. With "all", there may be none yet."""
    everything = "all" in wanted
    if not wanted or (everything and not Path(db).exists()):
        return []
    with Log(db) as log:
        found = log.sessions() if everything else choose(log, wanted, env_id)
    return [info.uuid for info in found if info.env_id == env_id and not info.demonstrated]


def open_session(
    db: str | Path, info: SessionInfo, scene: bytes, *, resuming: bool = False
) -> Recorder:
    """Add the session to the log, and hold it. Whoever resumes one holds it already."""
    if len(scene) > MOST_SCENE_BYTES:
        raise RedbuttonError(f"the task's model is {len(scene) >> 20} MB; the limit is 250 MB")
    with contextlib.ExitStack() as stack:
        log = stack.enter_context(Log(db, create=True))
        if resuming:
            key = log.key(info.uuid)
        else:
            stack.enter_context(holding(log.path, info))
            with writing(log):
                spool.recover(log)
                key = log.add_session(info, scene)
        return Recorder(log, key, stack.pop_all().close)
