"""A trigger for use without redbutton: one Python file, or an ONNX model."""

import inspect
import json
from typing import Any

import msgspec
import numpy as np

from redbutton_data.errors import RedbuttonError
from redbutton_supervisor.triggers import judging, rules
from redbutton_supervisor.triggers.trigger import Trigger

_HEADER = '''"""An e-stop trigger exported from redbutton. It needs only numpy.

    stops(states, actions=None)   for one episode's states in order, whether each is a stop
    scores(states, actions=None)  the same as numbers: above 0 is a stop
    follow(first_state)           a step at a time: call .stops(state, action) on the result

ENV_ID and WORDS, at the end, say what it is for.
"""

import json
'''
_FOOTER = """

ENV_ID = {env_id!a}
WORDS = {words!a}
_JUDGE = Judge({size:d}, json.loads({rules!a}))
stops, scores, follow = _JUDGE.stops, _JUDGE.scores, _JUDGE.follow
"""
_OPSET, _IR_VERSION = 18, 8


def to_python(trigger: Trigger) -> bytes:
    """The judging code itself, followed by the trigger's data as one string literal."""
    code = inspect.getsource(judging).split('"""', 2)[2].lstrip("\n")
    data = json.dumps(msgspec.to_builtins(trigger.rules), separators=(",", ":"))
    values = {"env_id": trigger.env_id, "words": trigger.words, "size": trigger.space.size}
    return (_HEADER + code + _FOOTER.format(**values, rules=data)).encode()


class _Graph:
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
                self.constants.append(
                    self._onnx.numpy_helper.from_array(np.asarray(value), constant)
                )
            names.append(value if isinstance(value, str) else constant)
        name = name or f"value{len(self.nodes)}"
        self.nodes.append(self._onnx.helper.make_node(operation, names, [name], **attributes))
        return name

    def reduce(self, operation: str, flags: str, axis: int) -> str:
        """ReduceMax is "any" and ReduceMin is "all"."""
        numbers = self("Cast", flags, to=self._onnx.TensorProto.INT32)
        reduced = self(operation, numbers, np.array([axis]), keepdims=0)
        return self("Greater", reduced, np.int32(0))


def _stops(graph: _Graph, rule: rules.Rule, states: str) -> str:
    judge = rule.compile()
    if isinstance(rule, rules.Table):
        listed = np.array(rule.states or [[np.nan]], float)
        equal = graph("Equal", graph("Unsqueeze", states, np.array([1])), listed)
        found = graph.reduce("ReduceMax", graph.reduce("ReduceMin", equal, 2), 1)
        return found if rule.listed == "stop" else graph("Not", found)
    if isinstance(rule, rules.Box):
        past = graph(
            "Sub", graph("Gather", states, judge.indices.astype(np.int64), axis=1), judge.limits
        )
        return graph.reduce(
            "ReduceMax", graph("Greater", graph("Mul", past, judge.weights), 0.0), 1
        )
    if not isinstance(rule, rules.Network):
        raise RedbuttonError(
            f"ONNX takes tables, boxes and networks, not the kind {rule.kind}; export it to Python"
        )
    features = rule.features
    if features.blocks:
        blocks = graph("Reshape", states, np.array([0, *features.blocks]))
        means = graph("ReduceMean", blocks, np.arange(2, len(features.blocks) + 1, 2), keepdims=0)
        states = graph("Flatten", means)
    values = inputs = graph("Div", graph("Sub", states, features.mean), features.scale)
    for depth, (weights, biases) in enumerate(judge.layers):
        values = graph("Max", values, 0.0) if depth else values
        values = graph("Add", graph("MatMul", values, weights), biases)
    if isinstance(rule, rules.Autoencoder):
        errors = graph("Sub", values, inputs)
        values = graph("Sqrt", graph("ReduceMean", graph("Mul", errors, errors), np.array([1])))
    return graph("Greater", graph("Squeeze", values, np.array([1])), rule.threshold)


def to_onnx(trigger: Trigger) -> bytes:
    """Takes `states`, float32 of shape (n, values), and gives `stops`, bool of shape (n,)."""
    try:
        import onnx
    except ImportError as error:
        raise RedbuttonError(
            "exporting to ONNX needs the onnx package: pip install onnx"
        ) from error
    graph, types = _Graph(onnx), onnx.TensorProto
    states = graph("Cast", "states", to=types.DOUBLE)  # The precision that the original judges in.
    finite = graph("Less", graph("Abs", states), np.inf)
    stops = graph("Not", graph.reduce("ReduceMin", finite, 1))
    for rule in trigger.rules:
        stops = graph("Or", stops, _stops(graph, rule, states))
    graph("Identity", stops, name="stops")
    inputs = [onnx.helper.make_tensor_value_info("states", types.FLOAT, ["n", trigger.space.size])]
    outputs = [onnx.helper.make_tensor_value_info("stops", types.BOOL, ["n"])]
    model = onnx.helper.make_model(
        onnx.helper.make_graph(graph.nodes, "trigger", inputs, outputs, graph.constants),
        opset_imports=[onnx.helper.make_opsetid("", _OPSET)],
        ir_version=_IR_VERSION,
        producer_name="redbutton",
        doc_string=f"E-stop for {trigger.env_id}: {'; '.join(trigger.words)}",
    )
    return bytes(model.SerializeToString())
