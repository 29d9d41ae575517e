"""Compiled arithmetic for a network with rectified hidden layers.

A network's parameters are one vector: for each layer its weights (outputs, inputs), then its
biases. `widths` lists the inputs and each layer's outputs. `work` holds a batch's values for each
layer, one after the other.
"""

import math

import numpy as np
from numpy.typing import NDArray

from redbutton_trainer.learners.compiling import compiled

Array = NDArray[np.float32]
Indices = NDArray[np.int64]

_ZERO = np.float32(0)
_NEGLIGIBLE = np.float32(1e-30)  # Smaller numbers turn denormal, which many CPUs are slow at.


@compiled
def _matrix(vector: Array, at: int, rows: int, columns: int) -> Array:
    return vector[at : at + rows * columns].reshape((rows, columns))


@compiled
def forward(parameters: Array, widths: Indices, inputs: Array, work: Array) -> None:
    """The outputs are left at the end of `work`."""
    batch, at, work_at, last = len(inputs), 0, 0, len(widths) - 2
    for layer in range(last + 1):
        fan_in, fan_out = widths[layer], widths[layer + 1]
        outputs = _matrix(work, work_at, batch, fan_out)
        np.dot(inputs, _matrix(parameters, at, fan_out, fan_in).T, outputs)
        biases = parameters[at + fan_out * fan_in :]
        floor = np.float32(-np.inf) if layer == last else _ZERO
        for row in range(batch):
            for column in range(fan_out):
                value = outputs[row, column] + biases[column]
                outputs[row, column] = floor if value < floor else value
        inputs, at, work_at = outputs, at + fan_out * (fan_in + 1), work_at + batch * fan_out


@compiled
def backward(
    parameters: Array,
    widths: Indices,
    inputs: Array,
    work: Array,
    slopes: Array,
    gradient: Array,
    input_slopes: Array,
) -> None:
    """Pass the outputs' slopes, at the end of `slopes`, back through the latest `forward`.

    `slopes` is laid out like `work`. Of `gradient` and `input_slopes`, an empty one is skipped.
    """
    batch, at, work_at = len(inputs), len(parameters), len(work)
    for layer in range(len(widths) - 2, -1, -1):
        fan_in, fan_out = widths[layer], widths[layer + 1]
        at, work_at = at - fan_out * (fan_in + 1), work_at - batch * fan_out
        above = _matrix(slopes, work_at, batch, fan_out)
        weights = _matrix(parameters, at, fan_out, fan_in)
        values = _matrix(work, work_at - batch * fan_in, batch, fan_in) if layer else inputs
        if gradient.size:
            np.dot(above.T, values, _matrix(gradient, at, fan_out, fan_in))
            biases = gradient[at + fan_out * fan_in :]
            for column in range(fan_out):
                biases[column] = _ZERO
            for row in range(batch):
                for column in range(fan_out):
                    biases[column] += above[row, column]
        if layer:
            below = _matrix(slopes, work_at - batch * fan_in, batch, fan_in)
            np.dot(above, weights, below)
            for row in range(batch):
                for column in range(fan_in):
                    below[row, column] *= np.float32(values[row, column] > _ZERO)
        elif input_slopes.size:
            np.dot(above, weights, input_slopes)


@compiled
def adam(
    parameters: Array, gradient: Array, means: Array, squares: Array, steps: Array, rate: float
) -> None:
    """One step, with torch's default betas and epsilon. `steps` has a count for each tensor."""
    for tensor in range(len(steps)):
        steps[tensor] += 1
    size = np.float32(rate / (1 - 0.9 ** float(steps[0])))
    correction = np.float32(1 / math.sqrt(1 - 0.999 ** float(steps[0])))
    for at in range(len(parameters)):
        mean = np.float32(0.9) * means[at] + np.float32(0.1) * gradient[at]
        square = np.float32(0.999) * squares[at] + np.float32(0.001) * gradient[at] * gradient[at]
        means[at] = _ZERO if abs(mean) < _NEGLIGIBLE else mean
        squares[at] = _ZERO if square < _NEGLIGIBLE else square
        parameters[at] -= size * mean / (np.sqrt(square) * correction + np.float32(1e-8))


@compiled
def follow(target: Array, source: Array, tau: float) -> None:
    share = np.float32(tau)
    for at in range(len(target)):
        target[at] += share * (source[at] - target[at])
