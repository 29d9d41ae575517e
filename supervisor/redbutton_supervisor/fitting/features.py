"""Standardising states, and shrinking images, for the kinds that measure them."""

from collections.abc import Sequence
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from redbutton_data.episodes import Floats
from redbutton_data.spaces import Space
from redbutton_supervisor.triggers import judging
from redbutton_supervisor.triggers.rules import Features, Layer, Matrix, Vector

_LARGEST_SIDE = 24
_MOST_FOR_MOMENTS = 4000


def sample_rows(episodes: Sequence[NDArray[Any]], most: int, seed: int = 0) -> NDArray[Any]:
    """At most `most` states, drawn evenly from all of them without first joining them."""
    lengths = np.array([len(states) for states in episodes])
    if lengths.sum() <= most:
        return np.concatenate(episodes)
    counts = np.random.default_rng(seed).multivariate_hypergeometric(lengths, most)
    random = np.random.default_rng(seed)
    return np.concatenate(
        [
            states[random.choice(len(states), count, replace=False)]
            for states, count in zip(episodes, counts, strict=True)
            if count
        ]
    )


def _blocks(space: Space) -> tuple[int, ...]:
    if not space.is_image:
        return ()
    blocks: list[int] = []
    for side in space.shape:
        divisors = [count for count in range(1, side + 1) if side % count == 0]
        count = max(count for count in divisors if count <= _LARGEST_SIDE)
        if count < min(side, _LARGEST_SIDE // 3):
            count = min(count for count in divisors if count > _LARGEST_SIDE)
        blocks += [count, side // count]
    return tuple(blocks)


def fit_features(episodes: Sequence[NDArray[Any]], space: Space) -> Features:
    blocks = _blocks(space)
    values = transform(Features((0.0,), (1.0,), blocks), sample_rows(episodes, _MOST_FOR_MOMENTS))
    scale = values.std(axis=0)
    if blocks:  # One scale for all pixels, so that a still background does not count for more.
        scale[:] = np.sqrt(np.square(scale).mean())
    return Features(vector(values.mean(axis=0)), vector(np.where(scale > 1e-9, scale, 1.0)), blocks)


def transform(features: Features, states: NDArray[Any]) -> Floats:
    transformed: Floats = judging.Features(msgspec.to_builtins(features))(states)
    return transformed


def vector(values: NDArray[Any]) -> Vector:
    """Seven digits keep files small. The rounded values are the ones that are judged with."""
    return tuple(float(f"{value:.7g}") for value in values.tolist())


def matrix(values: NDArray[Any]) -> Matrix:
    return tuple(map(vector, values))


def layer(weights: NDArray[Any], biases: NDArray[Any]) -> Layer:
    return Layer(matrix(weights), vector(biases))
