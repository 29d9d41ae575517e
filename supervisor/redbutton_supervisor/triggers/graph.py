"""Writing an ONNX graph."""

import functools
from typing import Any

import numpy as np

from redbutton_data.signals.signal import Signal
from redbutton_supervisor.triggers.windows import Windows


class Graph:
    """Builds an ONNX graph a node at a time. Arrays given as inputs become constants."""

    def __init__(self, onnx: Any) -> None:
        self._onnx = onnx
        self.nodes: list[Any] = []
        self.constants: list[Any] = []
        self.rows = self.positions = ""
        """The nodes of the observation followed by the inputs, and of each row's number."""
        self.input_columns: dict[str, int] = {}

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

    def column(self, signal: Signal) -> str:
        observed = signal.source == "observation"
        index = signal.index if observed else self.input_columns[signal.name]
        return self("Gather", self.rows, np.int64(index), axis=1)

    def reduce(self, operation: str, flags: str, axis: int) -> str:
        """ReduceMax is "any" and ReduceMin is "all"."""
        numbers = self("Cast", flags, to=self._onnx.TensorProto.INT32)
        reduced = self(operation, numbers, np.array([axis]), keepdims=0)
        return self("Greater", reduced, np.int32(0))


class Node:
    """A node that takes the arithmetic of the measures."""

    def __init__(self, graph: Graph, name: str) -> None:
        self._graph, self.name = graph, name

    def _apply(self, operation: str, *others: Node | float) -> Node:
        inputs = (other.name if isinstance(other, Node) else float(other) for other in others)
        return Node(self._graph, self._graph(operation, self.name, *inputs))

    __add__ = functools.partialmethod(_apply, "Add")
    __sub__ = functools.partialmethod(_apply, "Sub")
    __mul__ = functools.partialmethod(_apply, "Mul")
    __pow__ = functools.partialmethod(_apply, "Pow")
    __abs__ = functools.partialmethod(_apply, "Abs")


class NodeWindows(Windows):
    """A signal's windows, as nodes."""

    def __init__(self, graph: Graph, signal: Signal, steps: int, first_step: int) -> None:
        self._graph, self._steps = graph, steps
        self.now = Node(graph, graph.column(signal))
        self._first = graph("Min", graph.positions, np.int64(first_step))

    def _earlier(self, values: Any, steps: int) -> Node:
        graph = self._graph
        rows = graph("Max", graph("Sub", graph.positions, np.int64(steps)), self._first)
        return Node(graph, graph("Gather", values.name, rows))

    @functools.cached_property
    def start(self) -> Node:
        return Node(self._graph, self._graph("Gather", self.now.name, self._first))

    def _sliding(self, reduce: Any, values: Any, covered: int = 0) -> Any:
        operation = "Min" if reduce is np.minimum else "Max"
        return super()._sliding(lambda one, other: one._apply(operation, other), values)
