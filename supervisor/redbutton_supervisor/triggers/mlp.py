"""Small rectifier networks in numpy. Importing torch would take longer than the whole fit."""

import itertools
from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

Singles = NDArray[np.float32]
_BATCH = 512


class Mlp:
    """Several networks of one shape, trained side by side. Arrays are (networks, rows, values)."""

    def __init__(self, networks: int, widths: Sequence[int], random: np.random.Generator) -> None:
        self.weights = [
            random.normal(0, inputs**-0.5, (networks, inputs, outputs)).astype(np.float32)
            for inputs, outputs in itertools.pairwise(widths)
        ]
        self.biases = [np.zeros((networks, 1, width), np.float32) for width in widths[1:]]
        self._moments = [np.zeros((2, *array.shape), np.float32) for array in self._parameters]
        self._steps = 0

    @property
    def _parameters(self) -> list[Singles]:
        return [*self.weights, *self.biases]

    def _activations(self, inputs: Singles) -> list[Singles]:
        activations = [inputs]
        for weights, biases in zip(self.weights, self.biases, strict=True):
            values = activations[-1] @ weights
            values += biases
            hidden = len(activations) < len(self.weights)
            activations.append(np.maximum(values, 0, out=values) if hidden else values)
        return activations

    def __call__(self, inputs: Singles) -> Singles:
        """Every network's outputs for the same rows, in batches that stay in the cache."""
        batches = (inputs[start : start + _BATCH] for start in range(0, len(inputs), _BATCH))
        return np.concatenate([self._activations(batch)[-1] for batch in batches], axis=1)

    def step(
        self,
        inputs: Singles,
        gradient_of: Callable[[Singles], Singles],
        rate: float,
        penalty_gradients: Sequence[Singles] = (),
    ) -> None:
        """One step of Adam. `gradient_of` maps the outputs to the loss's gradient at them."""
        *activations, outputs = self._activations(inputs)
        upstream = gradient_of(outputs)
        of_weights: list[Singles] = []
        of_biases: list[Singles] = []
        for depth in reversed(range(len(self.weights))):
            of_weights.insert(0, activations[depth].swapaxes(-1, -2) @ upstream)
            of_biases.insert(0, np.ones((1, upstream.shape[1]), np.float32) @ upstream)
            if depth:
                weights = self.weights[depth].swapaxes(1, 2)
                upstream = upstream * weights if weights.shape[1] == 1 else upstream @ weights
                upstream *= activations[depth] > 0
        for gradient, penalty in zip(of_weights, penalty_gradients, strict=False):
            gradient += penalty

        self._steps += 1
        rate *= (1 - 0.99**self._steps) ** 0.5 / (1 - 0.9**self._steps)
        gradients = [*of_weights, *of_biases]
        for array, gradient, (mean, square) in zip(
            self._parameters, gradients, self._moments, strict=True
        ):
            mean += 0.1 * (gradient - mean)
            square += 0.01 * (gradient * gradient - square)
            array -= rate * mean / (np.sqrt(square) + 1e-6)
