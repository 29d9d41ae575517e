"""What a learner is told of a transition."""

import warnings
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np

from redbutton_supervisor.stops.reward import StopReward
from redbutton_supervisor.stops.transition import Transition


class Shaped(NamedTuple):
    reward: float
    carry: float
    """The share of the next state's value that counts."""
    cost: float
    """1 for a stop, and otherwise 0."""


def stop_pays(stop_reward: float, task_reward: float, terminated: bool) -> float:
    """The task's own ending stands: a stop on that step never makes it better."""
    return min(stop_reward, task_reward) if terminated else stop_reward


def shape(transition: Transition, keeps: float = 0.0) -> Shaped:
    """`keeps` is the share of the value of going on that a trigger's stop leaves.

    Once a critic's values are in the hundreds, a stop that keeps nothing is a cliff in them, and
    fitting that cliff spoils the critic everywhere else. A person's press always counts in full.
    """
    reward, stop, carry = transition.reward, transition.stop, float(not transition.terminated)
    if stop is None:
        return Shaped(reward, carry, 0.0)
    paid = stop_pays(stop.reward, reward, transition.terminated)
    if stop.by != "trigger" or not keeps:
        return Shaped(paid, 0.0, 1.0)
    return Shaped(keeps * reward + (1 - keeps) * paid, keeps * carry, 1.0)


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
