"""Whatever bytes arrive, a decoder gives a usable value or a plain error."""

import contextlib
import copy
import functools
import json

import msgspec
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from redbutton_data import scenes
from redbutton_data.episodes import Dataset, Trajectory
from redbutton_data.errors import RedbuttonError
from redbutton_data.spaces import Space
from redbutton_supervisor.fitting.fit import fit_trigger
from redbutton_supervisor.fitting.options import FitOptions
from redbutton_supervisor.link import invitations, protocol
from redbutton_supervisor.triggers.recorded import explain_at
from redbutton_supervisor.triggers.trigger import parse_trigger

MESSAGES = [
    protocol.Heartbeat("Ada", 1.0, True, None, (protocol.Shown(1, 2, 3, 4.0, True),)),
    protocol.WantFrame(3, 2),
    protocol.Press("id", "session", "console", "Ada", "keyboard", 1, 2, 3.0, True, 0.1),
    protocol.Undo("id", "session", "press", "Ada"),
    protocol.SetSpeed(2.0),
    protocol.ReactionCheck("Ada", (0.3, 0.4)),
    protocol.Welcome("session", "env", "sac", "advice", "log"),
    protocol.ScenePart(b"digest", 99, 0, scenes.encode(scenes.PictureScene(("x",)))),
    protocol.Status(1.0, 2.0, "watching", trigger=protocol.TriggerSummary(("x above 1",))),
    protocol.Frame(1, 2, 3, 4.0, True, scenes.Cells(1, 2)),
]
KINDS = [("table", True), ("visits", True), ("time", True), ("state-action", False)]
KINDS += [(kind, False) for kind in ("box", "time", "neighbours", "mixture", "svm", "autoencoder")]
EDGES = [0, -1, 1, 2, 2**31, 2**63 - 1, -(2**63), 0.0, 1e308, -1e308, 1e-320, "", [], [[]], {}]
VALUES = st.sampled_from(EDGES) | st.recursive(
    st.none() | st.booleans() | st.integers(-9, 9) | st.floats() | st.text(max_size=4),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=4), inner),
    max_leaves=5,
)


def mutated(data, document):
    """The document, with one part at any depth replaced or removed."""
    holder, key = [copy.deepcopy(document)], 0
    root = holder
    while isinstance(part := holder[key], dict | list) and part:
        if holder is not root and not data.draw(st.integers(0, 7)):
            break
        keys = list(part) if isinstance(part, dict) else range(len(part))
        holder, key = part, data.draw(st.sampled_from(keys))
    if data.draw(st.integers(0, 4)):
        holder[key] = data.draw(VALUES)
    else:
        del holder[key]
    return root[0]


def decode_either_way(wire):
    for decoder in (protocol.TO_TRAINER, protocol.TO_CONSOLE):
        with contextlib.suppress(protocol.ProtocolError):
            message = protocol.decode(wire, decoder)
            again = protocol.encode(protocol.decode(protocol.encode(message), decoder))
            assert again == protocol.encode(message)


@settings(max_examples=300)
@given(st.sampled_from(MESSAGES), st.data())
def test_the_wire(message, data):
    wire = protocol.encode(message)
    document = mutated(data, msgspec.msgpack.decode(wire[1:]))
    decode_either_way(wire[:1] + msgspec.msgpack.encode(document))
    start, length = data.draw(st.integers(0, len(wire))), data.draw(st.integers(0, len(wire)))
    decode_either_way(wire[:start] + data.draw(st.binary(max_size=8)) + wire[start + length :])


@given(st.text(max_size=12), st.integers(0, 140), st.integers(0, 5))
def test_invitations(junk, start, length):
    whole = invitations.Invitation("0" * 32, "", "host", 1, "0" * 40, "0" * 40).text
    with contextlib.suppress(RedbuttonError):
        found = invitations.parse(whole[:start] + junk + whole[start + length :])
        assert invitations.parse(found.text) == found


@functools.cache
def document_of(kind, discrete):
    random = np.random.default_rng(0)
    space = Space(1, "<i8", counts=(4,), grid=(2, 2)) if discrete else Space(2, "<f8")
    draw = functools.partial(random.integers, 4) if discrete else random.normal
    shown = [Trajectory(draw(size=(6, space.size)), draw(size=(5, 1))) for _ in range(8)]
    dataset = Dataset(space, "Task-v0", Space(1, space.dtype), demonstrations=shown)
    return json.loads(fit_trigger(dataset, FitOptions(kind)).to_json())


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize(("kind", "discrete"), KINDS)
@given(data=st.data())
def test_a_trigger_that_loads_can_judge_and_explain(kind, discrete, data):
    document = document_of(kind, discrete)
    part = data.draw(st.sampled_from(["rules", "rules", "rules", "observation_space", None]))
    if part:
        document = document | {part: mutated(data, document[part])}
    try:
        trigger = parse_trigger(
            json.dumps(document if part else mutated(data, document)).encode(), ""
        )
        spaces = document_of(kind, discrete)
        trigger.check_fits(None, Space(spaces["observation_space"]["size"], "<f8"), Space(1, "<f8"))
    except RedbuttonError:
        return
    states, actions = np.arange(8.0).repeat(trigger.space.size).reshape(8, -1), np.zeros((7, 1))
    for step in np.flatnonzero(trigger.stops(states, actions)[1:]):
        assert explain_at(trigger, Trajectory(states, actions), step + 1)
    with contextlib.suppress(RedbuttonError):
        assert trigger.loosened(0.5).scores(states, actions).shape == (8,)
