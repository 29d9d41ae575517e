"""Keeping a stop's reward when hindsight replay works rewards out again for other goals."""

import warnings
from typing import Any

import gymnasium as gym
import numpy as np

from redbutton_supervisor.stops.reward import StopReward
from redbutton_supervisor.stops.shaping import stop_pays


def hindsight_rewards(
    env: gym.Env, stop_reward: StopReward, achieved: Any, desired: Any, info: Any
) -> Any:
    """The task's `compute_reward`, for one step or a batch, with each stop as it was shaped."""
    rewards = np.array(env.get_wrapper_attr("compute_reward")(achieved, desired, info))
    infos = np.ravel(info)
    if rewards.size > 1 and not any(infos):
        warnings.warn(
            "compute_reward() was given no infos, so hindsight replay pays a stop as any other "
            "step; with stable-baselines3, pass replay_buffer_kwargs={'copy_info_dict': True}",
            stacklevel=2,
        )
    for place, told in enumerate(infos if len(infos) == rewards.size else ()):
        if told and "stopped_by" in told:
            rewards = rewards.astype(np.result_type(rewards, np.float32), copy=False)
            own, ended = float(rewards.flat[place]), "task_terminated" in told
            rewards.flat[place] = stop_pays(stop_reward.after(own, told["stopped_by"]), own, ended)
    return rewards[()]
