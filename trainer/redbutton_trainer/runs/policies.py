"""Saved policies, and rolling one out as demonstrations."""

import io
import pickle
import zipfile
from pathlib import Path
from typing import Any

import msgspec

from redbutton_data.episodes import Dataset
from redbutton_data.errors import RedbuttonError
from redbutton_trainer.learners.base import ABOUT
from redbutton_trainer.learners.registry import learner_class, make_learner
from redbutton_trainer.tasks.play import dataset_of, roll_outs
from redbutton_trainer.tasks.recipe import is_registered, make_env


class PolicyInfo(msgspec.Struct, frozen=True):
    """Stored in a policy file, so that it can be rebuilt without unpickling anything."""

    env_id: str
    env_args: dict[str, Any]
    algo: str
    hyperparameters: dict[str, Any]


def policy_info(path: Path) -> PolicyInfo | None:
    """None if the file is not a policy that was trained here."""
    try:
        with zipfile.ZipFile(path) as archive:
            return msgspec.json.decode(archive.read(ABOUT), type=PolicyInfo)
    except OSError, KeyError, zipfile.BadZipFile, msgspec.DecodeError:
        return None


def roll_out_policy(
    path: Path, info: PolicyInfo, env_id: str | None, env_args: dict[str, Any], episodes: int
) -> Dataset:
    if env_id is None and not is_registered(info.env_id):  # Such an id can name a module to import.
        raise RedbuttonError(f"{path} was trained on {info.env_id}; name that with --env to use it")
    with make_env(env_id or info.env_id, info.env_args | env_args) as env:
        trusted = learner_class(info.algo).network_settings
        shape = {name: value for name, value in info.hyperparameters.items() if name in trusted}
        learner = make_learner(info.algo, env, shape, seed=0)
        try:
            learner.load(io.BytesIO(path.read_bytes()))
        except (ValueError, KeyError, RuntimeError, pickle.UnpicklingError) as error:
            raise RedbuttonError(f"cannot load the policy {path}: {error}") from error
        dataset = dataset_of(roll_outs(env, learner, episodes, seed=0), env)
    dataset.sources = [f"{episodes} roll-outs of {path.name}"]
    return dataset
