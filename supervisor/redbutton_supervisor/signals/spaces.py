"""Describing Gymnasium spaces as plain data."""

import math
from collections.abc import Iterator
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium import spaces

from redbutton_data.errors import RedbuttonError
from redbutton_data.spaces import MOST_VALUES, Space

_MOST_BOUNDS = 1024


def leaves(space: spaces.Space[Any]) -> Iterator[spaces.Space[Any]]:
    """The numeric parts of a space, in the order that `flatten` joins their values."""
    if isinstance(space, spaces.Dict):
        for key in sorted(space.spaces):
            yield from leaves(space[key])
    elif isinstance(space, spaces.Tuple):
        for part in space.spaces:
            yield from leaves(part)
    elif space.dtype is not None and space.dtype.kind in "US":
        return
    elif space.shape is None or space.dtype is None:
        raise RedbuttonError(f"{space} has no fixed size; wrap the environment to give it one")
    else:
        yield space


def value_names(space: spaces.Space[Any], name: str = "") -> list[str]:
    """Each value of a dictionary, by its key. None for other spaces."""
    if isinstance(space, spaces.Dict):
        prefix, keys = f"{name}." if name else "", sorted(space.spaces)
        return [each for key in keys for each in value_names(space[key], f"{prefix}{key}")]
    size = sum(math.prod(part.shape or ()) for part in leaves(space)) if name else 0
    return [name] if size == 1 else [f"{name}[{index}]" for index in range(size)]


def _bounds(space: spaces.Space[Any]) -> tuple[Any, Any]:
    if isinstance(space, spaces.Box):
        return space.low, space.high
    if isinstance(space, spaces.Discrete):
        return space.start, space.start + space.n - 1
    if isinstance(space, spaces.MultiDiscrete):
        return space.start, space.start + space.nvec - 1
    if isinstance(space, spaces.MultiBinary):
        return np.zeros(space.shape), np.ones(space.shape)
    return np.full(space.shape or (), -np.inf), np.full(space.shape or (), np.inf)


def describe_space(space: spaces.Space[Any]) -> Space:
    parts = list(leaves(space))
    if not parts:
        raise RedbuttonError(f"{space} holds no numbers")
    if (size := sum(math.prod(part.shape or ()) for part in parts)) > MOST_VALUES:
        raise RedbuttonError(f"a space of {size:,} values is over the limit of {MOST_VALUES:,}")
    low, high = (
        np.concatenate([np.ravel(bound) for bound in side]).astype(float)
        for side in zip(*map(_bounds, parts), strict=True)
    )
    countable = (spaces.Discrete, spaces.MultiDiscrete, spaces.MultiBinary)
    discrete = all(isinstance(leaf, countable) for leaf in parts)

    def listed(bound: Any) -> tuple[float | None, ...]:
        if bound.size > _MOST_BOUNDS:
            return ()
        return tuple(value if math.isfinite(value) else None for value in bound.tolist())

    return Space(
        size=low.size,
        dtype=np.result_type(*(leaf.dtype for leaf in parts)).newbyteorder("<").str,
        shape=tuple(map(int, space.shape or ())),
        counts=tuple(int(count) for count in high - low + 1) if discrete else None,
        low=listed(low),
        high=listed(high),
    )


def env_id_of(env: gym.Env) -> str:
    spec = env.unwrapped.spec
    return spec.id if spec else type(env.unwrapped).__name__


def is_minigrid(space: spaces.Space[Any]) -> bool:
    return isinstance(space, spaces.Dict) and {"image", "direction", "mission"} <= set(space.spaces)
