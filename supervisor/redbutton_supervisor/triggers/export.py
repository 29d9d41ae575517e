"""A trigger for use without redbutton: one Python file, or an ONNX model."""

import inspect
import json

import msgspec
import numpy as np

from redbutton_data.errors import RedbuttonError
from redbutton_supervisor.triggers import judging
from redbutton_supervisor.triggers.graph import Graph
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
    core = inspect.getsource(judging).split('"""', 2)[2].lstrip("\n")
    kinds = (kind for kind in judging.JUDGES.values() if kind.__module__ != judging.__name__)
    code = "\n\n".join([core, *map(inspect.getsource, kinds)])
    data = json.dumps(msgspec.to_builtins(trigger.rules), separators=(",", ":"))
    values = {"env_id": trigger.env_id, "words": trigger.words, "size": trigger.space.size}
    return (_HEADER + code + _FOOTER.format(**values, rules=data)).encode()


def to_onnx(trigger: Trigger) -> bytes:
    """Takes `states`, float32 of shape (n, values), and gives `stops`, bool of shape (n,)."""
    try:
        import onnx
    except ImportError as error:
        raise RedbuttonError("exporting to ONNX needs a package: pip install onnx") from error
    graph, types = Graph(onnx), onnx.TensorProto
    states = graph("Cast", "states", to=types.DOUBLE)  # The precision that the original judges in.
    finite = graph("Less", graph("Abs", states), np.inf)
    stops = graph("Not", graph.reduce("ReduceMin", finite, 1))
    for rule in trigger.rules:
        stops = graph("Or", stops, rule.to_onnx(graph, states))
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
