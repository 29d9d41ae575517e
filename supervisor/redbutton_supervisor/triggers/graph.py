"""Writing an ONNX graph."""

from typing import Any

import numpy as np


class Graph:
    """Builds an ONNX graph a node at a time. Arrays given as inputs become constants."""

    def __init__(self, onnx: Any) -> None:
        self._onnx = onnx
        self.nodes: list[Any] = []
        self.constants: list[Any] = []

    def __call__(self, operation: str, *inputs: Any, name: str = "", **attributes: Any) -> str:
        names = []
        for value in inputs:
            if not isinstance(value, str):
                constant = f"constant{len(self.constants)}"
                tensor = self._onnx.numpy_helper.from_array(np.asarray(value), constant)
                self.constants.append(tensor)
            names.append(value if isinstance(value, str) else constant)
        name = name or f"value{len(self.nodes)}"
        self.nodes.append(self._onnx.helper.make_node(operation, names, [name], **attributes))
        return name

    def reduce(self, operation: str, flags: str, axis: int) -> str:
        """ReduceMax is "any" and ReduceMin is "all"."""
        numbers = self("Cast", flags, to=self._onnx.TensorProto.INT32)
        reduced = self(operation, numbers, np.array([axis]), keepdims=0)
        return self("Greater", reduced, np.int32(0))
