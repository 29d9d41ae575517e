"""Observations in a form that stable-baselines3's networks take."""

from collections.abc import Callable
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np
from gymnasium import spaces

from redbutton_supervisor.signals.spaces import describe_space, is_minigrid
from redbutton_supervisor.triggers.judging import flatten

MINIGRID_CODES = (11, 6, 3)
"""How many objects, colours and states a cell of MiniGrid's view can hold."""


class Inputs(NamedTuple):
    space: spaces.Space[Any]
    convert: Callable[[Any], Any] | None


def inputs_for(env: gym.Env) -> Inputs:
    space = env.observation_space
    if not isinstance(space, spaces.Dict | spaces.Tuple):
        return Inputs(space, None)
    if isinstance(space, spaces.Dict) and is_minigrid(space):
        return _one_hot_view(space["image"].shape or ())
    if space.is_np_flattenable:
        flat = spaces.flatten_space(space)
        return Inputs(flat, lambda observation: spaces.flatten(space, observation))
    numbers = spaces.Box(-np.inf, np.inf, (describe_space(space).size,), np.float32)
    return Inputs(numbers, lambda observation: flatten(observation).astype(np.float32))


def _one_hot_view(shape: tuple[int, ...]) -> Inputs:
    """MiniGrid's view holds codes, not amounts: a key is not more than a door."""
    cells, width = shape[0] * shape[1], sum(MINIGRID_CODES)
    offsets = np.arange(cells)[:, None] * width + np.cumsum((0, *MINIGRID_CODES[:-1]))

    def convert(observation: Any) -> Any:
        encoded = np.zeros(cells * width, np.float32)
        encoded[offsets + observation["image"].reshape(cells, 3)] = 1
        return encoded

    return Inputs(spaces.Box(0, 1, (cells * width,), np.float32), convert)
