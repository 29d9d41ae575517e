"""Saved policies, and rolling one out as demonstrations."""

import pickle
import zipfile
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import gymnasium as gym
import msgspec

from redbutton_data.episodes import Dataset
from redbutton_data.errors import RedbuttonError
from redbutton_supervisor.spaces import describe_space
from redbutton_supervisor.stop_wrapper import env_id_of, state_space_of
from redbutton_trainer.evaluation import roll_outs
from redbutton_trainer.learners import ABOUT, make_learner
from redbutton_trainer.making import is_registered, make_env
from redbutton_trainer.playing import Play
from redbutton_trainer.tasks import profile_for

_NETWORK_SETTINGS = (
    *("policy", "policy_kwargs", "net_arch", "use_sde", "ent_coef"),
    *("recurrent", "width", "core", "action_repeat"),
)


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
    except (OSError, KeyError, zipfile.BadZipFile, msgspec.DecodeError):
        return None


def roll_out_policy(
    path: Path, info: PolicyInfo, env_id: str | None, env_args: dict[str, Any], episodes: int
) -> Dataset:
    if env_id is None and not is_registered(info.env_id):  # Such an id can name a module to import.
        raise RedbuttonError(f"{path} was trained on {info.env_id}; name that with --env to use it")
    if episodes < 1:
        raise RedbuttonError(f"cannot roll out {episodes} episodes")
    with make_env(env_id or info.env_id, info.env_args | env_args) as env:
        shape = {n: info.hyperparameters[n] for n in _NETWORK_SETTINGS if n in info.hyperparameters}
        learner = make_learner(info.algo, env, shape, seed=0)
        try:
            learner.load(path)
        except (ValueError, KeyError, RuntimeError, pickle.UnpicklingError) as error:
            raise RedbuttonError(f"cannot load the policy {path}: {error}") from error
        dataset = dataset_of(roll_outs(env, learner, episodes, seed=0), env)
    dataset.sources = [f"{episodes} roll-outs of {path.name}"]
    return dataset


def dataset_of(plays: Iterable[Play], env: gym.Env[Any, Any]) -> Dataset:
    demonstrations = [play.trajectory() for play in plays]
    spaces = state_space_of(env, profile_for(env)), env_id_of(env), describe_space(env.action_space)
    return Dataset(*spaces, demonstrations=demonstrations)
