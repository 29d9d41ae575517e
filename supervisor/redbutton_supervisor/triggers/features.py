"""Standardising states, and shrinking images, for the kinds that measure them."""

import math

import msgspec
import numpy as np

from redbutton_data.episodes import Floats, in_batches
from redbutton_data.spaces import Space
from redbutton_supervisor.triggers import judging
from redbutton_supervisor.triggers.rule import Episodes, Matrix, Natural, Positive, Vector, require

_LARGEST_SIDE = 24
_MOST_FOR_MOMENTS = 4000
_MOST_BYTES, _FEWEST_ROWS = 100 << 20, 50


class Features(msgspec.Struct, frozen=True):
    mean: Vector
    scale: tuple[Positive, ...]
    blocks: tuple[Natural, ...] = ()
    """For an image: along each axis, the number of blocks and then the pixels in one."""

    def check(self, size: int) -> None:
        fits = not self.blocks or (math.prod(self.blocks) == size and len(self.blocks) in (4, 6))
        width = math.prod(self.blocks[::2]) if self.blocks else size
        require(fits and len(self.mean) == len(self.scale) == width, "its features are misshapen")


class Layer(msgspec.Struct, frozen=True):
    weights: Matrix
    """Shape (inputs, outputs)."""
    biases: Vector

    def check(self, inputs: int) -> int:
        widths = {len(row) for row in self.weights}
        require((len(self.weights), widths) == (inputs, {len(self.biases)}), "a layer is misshapen")
        return len(self.biases)


def sample_rows(episodes: Episodes, most: int, seed: int = 0) -> np.ndarray:
    """At most `most` states, drawn evenly from all of them without first joining them."""
    lengths = np.array([len(states) for states in episodes])
    most = min(most, max(_FEWEST_ROWS, _MOST_BYTES // max(1, episodes[0][:1].nbytes)))
    if lengths.sum() <= most:
        return np.concatenate(episodes)
    counts = np.random.default_rng(seed).multivariate_hypergeometric(lengths, most)
    random = np.random.default_rng(seed)
    drawn = ((states, count) for states, count in zip(episodes, counts, strict=True) if count)
    return np.concatenate([s[random.choice(len(s), count, replace=False)] for s, count in drawn])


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


def fit_features(episodes: Episodes, space: Space) -> Features:
    blocks = _blocks(space)
    values = transform(Features((0.0,), (1.0,), blocks), sample_rows(episodes, _MOST_FOR_MOMENTS))
    scale = values.std(axis=0)
    if blocks:  # One scale for all pixels, so that a still background does not count for more.
        scale[:] = np.sqrt(np.square(scale).mean())
    return Features(vector(values.mean(axis=0)), vector(np.where(scale > 1e-9, scale, 1.0)), blocks)


def transform(features: Features, states: np.ndarray) -> Floats:
    standardise = judging.Standardiser(msgspec.to_builtins(features))
    return np.concatenate(list(map(standardise, in_batches(states))))


def vector(values: np.ndarray) -> Vector:
    """Seven digits keep files small. The rounded values are the ones that are judged with."""
    return tuple(float(f"{value:.7g}") for value in values.tolist())


def matrix(values: np.ndarray) -> Matrix:
    return tuple(map(vector, values))


def layer(weights: np.ndarray, biases: np.ndarray) -> Layer:
    return Layer(matrix(weights), vector(biases))
