"""Measures by a network with rectified hidden layers and one output."""

from typing import Annotated, Any

import msgspec
import numpy as np

from redbutton_data.spaces import Space
from redbutton_supervisor.triggers.features import Layer
from redbutton_supervisor.triggers.graph import Graph
from redbutton_supervisor.triggers.judging import Floats, MeasuredJudge, Plain
from redbutton_supervisor.triggers.measured import Measured
from redbutton_supervisor.triggers.rule import require


class NetworkJudge(MeasuredJudge):
    def __init__(self, rule: Plain) -> None:
        super().__init__(rule)
        layers = rule["layers"]
        self.layers = [(np.array(each["weights"]), np.array(each["biases"])) for each in layers]

    def _outputs(self, values: Floats) -> Any:
        for weights, biases in self.layers[:-1]:
            values = np.maximum(values @ weights + biases, 0)
        return values @ self.layers[-1][0] + self.layers[-1][1]

    def measure(self, features: Floats) -> Any:
        return self._outputs(features)[:, 0]


class Network(Measured, frozen=True):
    layers: Annotated[tuple[Layer, ...], msgspec.Meta(min_length=1)]

    def output_width(self, width: int) -> int:
        return 1

    def check_model(self, width: int) -> None:
        wanted = self.output_width(width)
        for layer in self.layers:
            width = layer.check(width)
        require(width == wanted, "its network has the wrong number of outputs")

    def inputs_by_weight(self) -> list[int]:
        """The inputs that it uses, the weightiest first."""
        weights = np.linalg.norm(self.layers[0].weights, axis=1)
        return [int(index) for index in np.argsort(-weights) if weights[index] > 0]

    def words(self, space: Space) -> list[str]:
        names = [space.name(index) for index in self.inputs_by_weight()]
        listed = ", ".join(names[:4]) + (f" and {len(names) - 4} more" if names[4:] else "")
        return [f"past a learned boundary in {'the image' if self.features.blocks else listed}"]

    def to_onnx(self, graph: Graph, states: str) -> str:
        features = self.features
        if features.blocks:
            blocks = graph("Reshape", states, np.array([0, *features.blocks]))
            within_blocks = np.arange(2, len(features.blocks) + 1, 2)
            states = graph("Flatten", graph("ReduceMean", blocks, within_blocks, keepdims=0))
        values = inputs = graph("Div", graph("Sub", states, features.mean), features.scale)
        for depth, (weights, biases) in enumerate(self.compile().layers):
            values = graph("Max", values, 0.0) if depth else values
            values = graph("Add", graph("MatMul", values, weights), biases)
        measure = self.onnx_measure(graph, inputs, values)
        beyond = graph("Sub", graph("Squeeze", measure, np.array([1])), self.threshold)
        return graph("Div", beyond, self.spread)

    def onnx_measure(self, graph: Graph, inputs: str, outputs: str) -> str:
        return outputs
