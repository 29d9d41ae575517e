"""Making an environment from what a user typed."""

import logging
import os
import sys
from pathlib import Path
from typing import Any, NamedTuple

import gymnasium as gym
from gymnasium.envs.registration import EnvSpec

from redbutton_data.errors import RedbuttonError, whereabouts
from redbutton_data.files import protect_too
from redbutton_trainer.tasks.checked import Checked


def _log_mujoco_warning(text: str) -> None:
    """Replaces MuJoCo's handler, which drops MUJOCO_LOG.TXT into the working folder."""
    if "is deprecated" not in text:  # Said of Gymnasium's own models, which users cannot mend.
        logging.getLogger("mujoco").warning(text)


def is_registered(env_id: str) -> bool:
    """Whether making it imports nothing that the id itself names."""
    if env_id.startswith(("MiniGrid-", "BabyAI-")):
        import minigrid  # noqa: F401
    return env_id in gym.registry


def make_env(env_id: str, env_args: dict[str, Any]) -> gym.Env:
    """`gym.make`, with MiniGrid's tasks registered and its faults put in one line."""
    if ":" in env_id and (here := str(Path.cwd())) not in sys.path:
        sys.path.append(here)  # Last, so that a file there cannot stand in for a library.
    try:
        if is_registered(env_id) and "mujoco" in str(gym.registry[env_id].entry_point):
            import mujoco

            mujoco.set_mju_user_warning(_log_mujoco_warning)
        env = Checked(gym.make(env_id, **env_args))
    except (gym.error.Error, ImportError, TypeError, ValueError, KeyError, OSError) as error:
        cause = str(error).partition(" was raised from the environment creator")[0]
        unknown = isinstance(error, gym.error.UnregisteredEnv) and ":" not in env_id
        hint = " For one that mytask.py registers, say mytask:NAME." if unknown else ""
        raise RedbuttonError(f"cannot make {env_id}: {' '.join(cause.split())}{hint}") from error
    except Exception as error:
        graphics = "MUJOCO_GL" in os.environ
        hint = "; if it concerns OpenGL, see `redbutton doctor`" if graphics else ""
        raise RedbuttonError(f"cannot make {env_id}: {whereabouts(error)}{hint}") from error
    protect_too(files_of(env_id, env))
    return env


def files_of(env_id: str, env: gym.Env) -> list[Path]:
    """Those that it is made from: its code, its wrappers', and any that its arguments name."""
    layers: list[Any] = [env]
    while isinstance(layers[-1], gym.Wrapper):
        layers.append(layers[-1].env)
    modules = [kind.__module__ for layer in layers for kind in type(layer).__mro__]
    modules.append(env_id.rpartition(":")[0])
    named = [getattr(env.unwrapped, "fullpath", None)]  # A MuJoCo model.
    if spec := env.unwrapped.spec:
        maker = spec.entry_point
        modules.append(maker.partition(":")[0] if isinstance(maker, str) else maker.__module__)
        named += spec.kwargs.values()
    named += [getattr(sys.modules.get(module), "__file__", None) for module in modules]
    paths = {Path(name) for name in named if isinstance(name, str | Path)}
    return sorted(filter(os.path.isfile, paths))


class EnvRecipe(NamedTuple):
    """How to make more of an environment, in any process."""

    env_id: str
    env_args: dict[str, Any]
    spec: EnvSpec | None
    """The calling program may have registered it in its own process only."""

    @staticmethod
    def of(env_id: str, env_args: dict[str, Any]) -> EnvRecipe:
        return EnvRecipe(env_id, env_args, gym.registry.get(env_id))

    def register(self) -> None:
        """A worker that is used again may hold an earlier registration."""
        if self.spec is not None:
            is_registered(self.env_id)  # A library's own registration must not come second.
            gym.registry[self.spec.id] = self.spec

    def make(self) -> gym.Env:
        self.register()
        return make_env(self.env_id, self.env_args)
