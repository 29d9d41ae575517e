"""Torch's linear layers and their Adam state, moved into vectors that the kernels work on."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import nn

from redbutton_trainer.learners.sb3.compiled import kernels
from redbutton_trainer.learners.sb3.compiled.kernels import Array

_NO_VECTOR, _NO_MATRIX = np.empty(0, np.float32), np.empty((0, 0), np.float32)


def _gathered(tensors: Sequence[torch.Tensor]) -> Array:
    """One vector of these tensors' values, which they share from now on."""
    vector = np.concatenate([tensor.detach().numpy().ravel() for tensor in tensors])
    at = 0
    for tensor in tensors:
        tensor.data = torch.from_numpy(vector[at : at + tensor.numel()].reshape(tensor.shape))
        at += tensor.numel()
    return vector


class Parameters:
    """Tensors as one vector. With an optimiser, `descend` is a step of that optimiser."""

    def __init__(
        self, tensors: Sequence[torch.Tensor], optimiser: torch.optim.Optimizer | None
    ) -> None:
        self.values = _gathered(tensors)
        self.gradient = np.zeros_like(self.values)
        if optimiser is not None:
            self._rate = float(optimiser.param_groups[0]["lr"])
            states = [optimiser.state[tensor] for tensor in tensors]
            for tensor, state in zip(tensors, states, strict=True):
                state.setdefault("step", torch.zeros(()))
                for name in ("exp_avg", "exp_avg_sq"):
                    state.setdefault(name, torch.zeros_like(tensor))
            self._means, self._squares, self._steps = (
                _gathered([state[name] for state in states])
                for name in ("exp_avg", "exp_avg_sq", "step")
            )

    def descend(self) -> None:
        kernels.adam(
            self.values, self.gradient, self._means, self._squares, self._steps, self._rate
        )


class Network(Parameters):
    """The linear layers of `body`, then `heads` side by side as one more.

    What a call returns is overwritten by the next.
    """

    def __init__(
        self,
        body: nn.Module,
        batch: int,
        optimiser: torch.optim.Optimizer | None = None,
        heads: Sequence[nn.Linear] = (),
    ) -> None:
        layers = [[part] for part in body.modules() if isinstance(part, nn.Linear)]
        layers += [list(heads)] if heads else []
        names = ("weight", "bias")
        tensors = [getattr(part, name) for layer in layers for name in names for part in layer]
        super().__init__(tensors, optimiser)
        outputs = [sum(part.out_features for part in layer) for layer in layers]
        self._widths = np.array([layers[0][0].in_features, *outputs], np.int64)
        self._work, self._slopes = np.zeros((2, batch * sum(outputs)), np.float32)
        self._outputs, self._output_slopes = (
            values[-batch * outputs[-1] :].reshape(batch, -1)
            for values in (self._work, self._slopes)
        )
        self._inputs: Array = np.zeros((batch, self._widths[0]), np.float32)
        self._input_slopes = np.zeros_like(self._inputs)
        self._lone_work = np.zeros(sum(outputs), np.float32)
        self._lone_outputs = self._lone_work[-outputs[-1] :]

    def __call__(self, inputs: Array) -> Array:
        self._inputs = inputs
        kernels.forward(self.values, self._widths, inputs, self._work)
        return self._outputs

    def lone(self, inputs: Array, values: Array | None = None) -> Array:
        """The outputs for one row of inputs, of shape (1, inputs), by other `values` if given."""
        values = self.values if values is None else values
        kernels.forward(values, self._widths, inputs, self._lone_work)
        return self._lone_outputs

    def _backward(self, slopes: Array | float, gradient: Array, input_slopes: Array) -> None:
        self._output_slopes[:] = slopes
        layout = self.values, self._widths, self._inputs
        kernels.backward(*layout, self._work, self._slopes, gradient, input_slopes)

    def learn(self, slopes: Array) -> None:
        """Descend a loss, given its slopes by the outputs of the latest call."""
        self._backward(slopes, self.gradient, _NO_MATRIX)
        self.descend()

    def input_slopes(self, slopes: Array | float) -> Array:
        """A loss's slopes by the inputs of the latest call, given those by its outputs."""
        self._backward(slopes, _NO_VECTOR, self._input_slopes)
        return self._input_slopes

    def follow(self, source: Network, tau: float) -> None:
        kernels.follow(self.values, source.values, tau)

    def folded(self, means: Array, weights: Array) -> Array:
        """Values that take the first inputs raw, where its own take (raw - means) * weights."""
        values, (fan_in, fan_out) = self.values.copy(), self._widths[:2]
        first = values[: fan_out * fan_in].reshape(fan_out, fan_in)[:, : len(means)]
        first *= weights
        values[fan_out * fan_in :][:fan_out] -= first.astype(float) @ means
        return values

    def warm_up(self) -> None:
        """Have every kernel compiled now, and not while somebody is watching. Changes nothing."""
        self(self._inputs)
        self.input_slopes(0.0)
        self.follow(self, 0.0)
        one = np.zeros(1, np.float32)
        kernels.adam(one, one, one, one, one, 0.0)
