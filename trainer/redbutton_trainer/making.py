"""Making an environment from what a user typed."""

import logging
from typing import Any

import gymnasium as gym

from redbutton_data.errors import RedbuttonError


def _log_mujoco_warning(text: str) -> None:
    """Replaces MuJoCo's handler, which drops MUJOCO_LOG.TXT into the working folder."""
    if "is deprecated" not in text:  # Said of Gymnasium's own models, which users cannot mend.
        logging.getLogger("mujoco").warning(text)


def is_registered(env_id: str) -> bool:
    """Whether making it imports nothing that the id itself names."""
    if env_id.startswith(("MiniGrid-", "BabyAI-")):
        import minigrid  # noqa: F401
    return env_id in gym.registry


def make_env(env_id: str, env_args: dict[str, Any]) -> gym.Env[Any, Any]:
    """`gym.make`, with MiniGrid's tasks registered and failures put in one line."""
    if is_registered(env_id) and "mujoco" in str(gym.registry[env_id].entry_point):
        import mujoco

        mujoco.set_mju_user_warning(_log_mujoco_warning)
    try:
        return gym.make(env_id, **env_args)
    except (gym.error.Error, ImportError, TypeError, ValueError, KeyError, OSError) as error:
        cause = str(error).partition(" was raised from the environment creator")[0]
        raise RedbuttonError(f"cannot make {env_id}: {' '.join(cause.split())}") from error
