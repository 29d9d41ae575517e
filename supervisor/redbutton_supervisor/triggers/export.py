"""A trigger for use without redbutton: one Python file, or an ONNX model."""

import inspect
import json
import math
from typing import Any

import msgspec
import numpy as np
from msgspec.structs import replace

from redbutton_data.errors import RedbuttonError
from redbutton_supervisor.triggers import judging, windows
from redbutton_supervisor.triggers.graph import Graph
from redbutton_supervisor.triggers.kinds.box import Box
from redbutton_supervisor.triggers.trigger import Trigger

_HEADER = '''"""An e-stop trigger exported from redbutton. It needs only numpy.

    stops(states, actions=None, signals=None)    for one episode's states in order, a bool each
    scores(states, actions=None, signals=None)   the same as numbers: above 0 is a stop
    reasons(states, actions=None, signals=None)  why each is a stop, or None
    follow(first_state, signals=None)            a step at a time, keeping its own history: call
        .stops(state, action, signals) or .score(...) on the result, and then read .reason

The end of this file says what it is for. OBSERVATION names a state's values. INPUTS has the name
and unit of each signal, which you give by name or in that order. Call it every STEP_SECONDS.
"""

import json
'''
_FOOTER = """

ENV_ID = {env_id!a}
WORDS = {words!a}
OBSERVATION = {observation!a}
INPUTS = {inputs!a}
STEP_SECONDS = {step_seconds!a}
_JUDGE = Judge({size:d}, json.loads({rules!a}), {reasons!a})
stops, scores, reasons, follow = _JUDGE.stops, _JUDGE.scores, _JUDGE.reasons, _JUDGE.follow
"""
_OPSET, _IR_VERSION = 18, 8


def _one_reason_each(trigger: Trigger) -> list[Any]:
    """Its rules, with a small box as one for each face."""
    rules = []
    for rule in trigger.rules:
        small = isinstance(rule, Box) and len(rule.words(trigger.space)) == len(rule.faces)
        rules += [replace(rule, faces=(face,)) for face in rule.faces] if small else [rule]
    return rules


def _about(trigger: Trigger, rules: list[Any]) -> dict[str, Any]:
    space = trigger.space
    return {
        "env_id": trigger.env_id,
        "words": trigger.words,
        "observation": () if space.is_image else tuple(map(space.name, range(space.size))),
        "inputs": tuple((signal.name, signal.unit) for signal in trigger.inputs),
        "step_seconds": trigger.step_seconds,
        "reasons": list(map(trigger.in_words, rules)),
    }


def to_python(trigger: Trigger) -> bytes:
    """The judging code itself, followed by the trigger's data as one string literal."""
    core = (inspect.getsource(part).split('"""', 2)[2].lstrip("\n") for part in (judging, windows))
    kinds = (kind for kind in judging.JUDGES.values() if kind.__module__ != judging.__name__)
    code, rules = "\n\n".join([*core, *map(inspect.getsource, kinds)]), _one_reason_each(trigger)
    data = json.dumps(msgspec.to_builtins(rules), separators=(",", ":"))
    footer = _FOOTER.format(**_about(trigger, rules), size=trigger.space.size, rules=data)
    return (_HEADER + code + footer).encode()


def _add_history(graph: Graph, rows: str, kept: int) -> str:
    """Put `history` before the rows. The next has the episode's first two, and its latest."""
    rows = graph("Concat", "history", rows, axis=0)
    first = graph("Slice", rows, [0], [2])
    latest = graph("Slice", graph("Slice", rows, [2], [1 << 62]), [-kept - 1], [1 << 62])
    graph("Concat", first, latest, axis=0, name="next_history")
    return rows


def _add_verdicts(graph: Graph, trigger: Trigger, rules: list[Any]) -> str:
    """Gives the node of every rule's score, of the shape (rows, rules + 1)."""
    finite = graph("Less", graph("Abs", graph.rows), np.inf)
    optional = [False] * trigger.space.size + [signal.optional for signal in trigger.inputs]
    unread = [0] * trigger.space.size + [signal.first_step for signal in trigger.inputs]
    count = graph("Gather", graph("Shape", graph.rows), np.int64(0))
    graph.positions = graph("Range", np.int64(0), count, np.int64(1))
    early = graph("Less", graph("Unsqueeze", graph.positions, [1]), unread)
    sound = graph.reduce("ReduceMin", graph("Or", finite, graph("Or", early, optional)), 1)
    graph.rows = graph("Where", finite, graph.rows, 0.0)
    states = graph("Slice", graph.rows, [0], [trigger.space.size], [1])
    each = [rule.to_onnx(graph, states) for rule in rules]
    each.append(graph("Where", sound, -np.inf if rules else -1.0, np.inf))
    return graph("Concat", *(graph("Unsqueeze", scores, [1]) for scores in each), axis=1)


def to_onnx(trigger: Trigger) -> bytes:
    try:
        import onnx
    except ImportError as error:
        raise RedbuttonError("exporting to ONNX needs a package: pip install onnx") from error
    graph, types, port = Graph(onnx), onnx.TensorProto, onnx.helper.make_tensor_value_info
    rules, size = _one_reason_each(trigger), trigger.space.size
    width, rows = size + len(trigger.inputs), "states"
    inputs = [port("states", types.FLOAT, ["n", size])]
    results = {"stops": types.BOOL, "scores": types.FLOAT, "reason": types.INT64}
    outputs = [port(name, kind, ["n"]) for name, kind in results.items()]
    if trigger.inputs:
        inputs.append(port("signals", types.FLOAT, ["n", width - size]))
        rows = graph("Concat", "states", "signals", axis=1)
    graph.input_columns = {signal.name: size + at for at, signal in enumerate(trigger.inputs)}
    if trigger.remembers:
        inputs.append(port("history", types.FLOAT, ["past", width]))
        outputs.append(port("next_history", types.FLOAT, ["kept", width]))
        none = np.zeros((0, width), np.float32)
        graph.constants.append(onnx.numpy_helper.from_array(none, "history"))
        rows = _add_history(graph, rows, math.ceil(trigger.window / (trigger.step_seconds or 1)))
    graph.rows = graph("Cast", rows, to=types.DOUBLE)  # The precision that the original judges in.
    each = _add_verdicts(graph, trigger, rules)
    if trigger.remembers:
        each = graph("Slice", each, graph("Shape", "history", end=1), [1 << 62])
    scores = graph("ReduceMax", each, [1], keepdims=0)
    graph("Greater", scores, 0.0, name="stops")
    graph("Cast", scores, to=types.FLOAT, name="scores")
    graph("Where", "stops", graph("ArgMax", each, axis=1, keepdims=0), np.int64(-1), name="reason")
    model = onnx.helper.make_model(
        onnx.helper.make_graph(graph.nodes, "trigger", inputs, outputs, graph.constants),
        opset_imports=[onnx.helper.make_opsetid("", _OPSET)],
        ir_version=_IR_VERSION,
        producer_name="redbutton",
        doc_string=f"E-stop for {trigger.env_id}: {'; '.join(trigger.words)}",
    )
    about = _about(trigger, rules)
    about["reasons"].append(judging.NOT_FINITE)
    onnx.helper.set_model_props(model, {name: json.dumps(value) for name, value in about.items()})
    return bytes(model.SerializeToString())
