"""The key under which a trial's result is kept: everything that the result depends on."""

import functools
import hashlib
import inspect
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import gymnasium as gym
import msgspec
import numpy as np

import redbutton_supervisor
import redbutton_trainer
from redbutton_supervisor.live.opening import versions
from redbutton_trainer.compare.trial import Trial
from redbutton_trainer.learners.registry import make_learner
from redbutton_trainer.tasks.recipe import files_of


def _plain(value: Any) -> Any:
    """Anything that a task can be registered with, in a form that is alike in every process."""
    if isinstance(value, np.ndarray | np.generic):
        described = [value.dtype.str, value.shape]
        return value.tolist() if value.dtype.hasobject else [*described, value.tobytes()]
    if isinstance(value, functools.partial):
        return [value.func, value.args, value.keywords]
    if inspect.isfunction(value):
        cells = [cell.cell_contents for cell in value.__closure__ or ()]
        return [value.__code__, value.__defaults__, cells]
    if inspect.iscode(value):
        return [value.co_code, value.co_consts, value.co_names]
    if inspect.isclass(value) or inspect.ismodule(value) or not getattr(value, "__dict__", None):
        return repr(value)
    return [type(value).__qualname__, vars(value)]


def _encoded(value: Any) -> bytes:
    try:
        return msgspec.msgpack.encode(value, enc_hook=_plain, order="sorted")
    except TypeError, ValueError, OverflowError, RecursionError:
        return repr(value).encode()  # If this holds an address, the run is only done again.


@functools.cache
def _own_code() -> bytes:
    folders = [Path(p.__path__[0]) for p in (redbutton_supervisor, redbutton_trainer)]
    files = [file for folder in folders for file in sorted(folder.rglob("*.py"))]
    return hashlib.blake2b(b"".join(map(Path.read_bytes, files))).digest()


def keys_of(trials: Sequence[Trial], env: gym.Env) -> list[str]:
    """`env` is the task of all the trials, as it is registered now."""
    shared = hashlib.blake2b(_own_code() + _encoded([versions(), env.spec]))
    for file in files_of(trials[0].env_id, env):
        with file.open("rb") as contents:
            shared.update(hashlib.file_digest(contents, "blake2b").digest())
    defaults: dict[bytes, bytes] = {}
    keys = []
    for trial in trials:
        asked = _encoded([trial.algo, trial.hyperparameters])
        if asked not in defaults:
            learner = make_learner(trial.algo, env, trial.hyperparameters, 0)
            defaults[asked] = _encoded(learner.hyperparameters)
        digest = shared.copy()
        digest.update(defaults[asked] + _encoded(trial))
        keys.append(digest.hexdigest()[:32])
    return keys
