"""Measures how badly a network rebuilds the state."""

import itertools
from typing import Any, Self

import numpy as np

from redbutton_data.spaces import Space
from redbutton_supervisor.triggers.features import fit_features, layer, sample_rows, transform
from redbutton_supervisor.triggers.graph import Graph
from redbutton_supervisor.triggers.judging import Floats
from redbutton_supervisor.triggers.kinds.network import Network, NetworkJudge
from redbutton_supervisor.triggers.measured import Measured
from redbutton_supervisor.triggers.mlp import Mlp
from redbutton_supervisor.triggers.rule import Episodes


class AutoencoderJudge(NetworkJudge):
    def measure(self, features: Floats) -> Any:
        return np.sqrt(np.square(self._outputs(features) - features).mean(axis=1))


class Autoencoder(Network, frozen=True):
    def output_width(self, width: int) -> int:
        return width

    def words(self, space: Space) -> list[str]:
        return Measured.words(self, space)

    @classmethod
    def fit(cls, episodes: Episodes, space: Space) -> Self:
        features = fit_features(episodes, space)
        width, random = len(features.mean), np.random.default_rng(0)
        most = 3000 if features.blocks else 50_000
        rows = transform(features, sample_rows(episodes, most)).astype(np.float32)
        hidden = 32 if features.blocks else 64
        mlp = Mlp(1, (width, hidden, min(16, max(1, width // 2)), hidden, width), random)
        mlp.biases[1] += 1  # Keeps the narrow layer's few units from dying.
        steps, top_rate = (800, 0.003) if features.blocks else (2000, 0.01)
        for step in range(steps):
            batch = rows[None, random.integers(len(rows), size=64 if features.blocks else 128)]
            mlp.step(batch, batch.__rsub__, top_rate * min(1, 2 * (1 - step / steps)))
        layers = itertools.starmap(
            layer, ((w[0], b[0, 0]) for w, b in zip(mlp.weights, mlp.biases, strict=True))
        )
        return cls(features, 0.0, 1.0, tuple(layers))

    def onnx_measure(self, graph: Graph, inputs: str, outputs: str) -> str:
        errors = graph("Sub", outputs, inputs)
        return graph("Sqrt", graph("ReduceMean", graph("Mul", errors, errors), np.array([1])))
