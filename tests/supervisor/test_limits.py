"""Limits on signals and their past: one answer, however and wherever they are judged."""

import json
import runpy
from dataclasses import replace

import numpy as np
import onnx
import onnxruntime
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from redbutton import RedbuttonError, Trigger
from redbutton_data.signals.signal import REWARD, Signal, action_signal, numbers_in
from redbutton_data.spaces import Space
from redbutton_supervisor.triggers.export import to_onnx, to_python
from redbutton_supervisor.triggers.kinds.box import Box, Face
from redbutton_supervisor.triggers.kinds.limit import Limit
from redbutton_supervisor.triggers.trigger import parse_trigger
from redbutton_supervisor.triggers.windows import MEASURES

TIMELESS = ("value", "size", "from start")
SPACE = Space(2, "<f8", names=("position", "speed"))
POSITION = Signal("position", "observation")
TILT, HEAT = Signal("vase tilt", "scene", "degrees"), Signal("info.heat", "info")
PLACE = tuple(Signal(f"torso {axis}", "scene", "m") for axis in ("x", "y", "height"))
GAP, TOUCH = Signal("gap from head to floor", "scene", "m"), Signal("head touching floor", "scene")


def trigger_of(*rules):
    return Trigger("Task-v0", SPACE, rules, {"step_seconds": 0.1})


@pytest.mark.parametrize(
    ("measure", "expected"),
    [
        ("value", [1, 4, 2, -3, -1]),
        ("size", [1, 4, 2, 3, 1]),
        ("from start", [0, 3, 1, 4, 2]),
        ("least", [1, -3, -3]),
        ("most", [4, 4, 2]),
        ("least size", [1, -3, -2]),
        ("range", [0, 3, 3, 7, 5]),
        ("rise", [0, 3, 1, 0, 2]),
        ("fall", [0, 0, 2, 7, 3]),
        ("change", [1, -7, -3]),
        ("distance", [1, 7, 3]),
    ],
)
def test_each_measure_by_hand(measure, expected):
    seconds = 0 if measure in TIMELESS else 0.2
    trigger = trigger_of(Limit((POSITION,), "above", 0.0, measure, seconds, 0.1))
    scores = trigger.scores([[value, 0] for value in (1, 4, 2, -3, -1)])
    assert scores.tolist() == [-1] * (5 - len(expected)) + expected


@st.composite
def limits(draw):
    signals = draw(st.sampled_from([(POSITION,), (TILT,), (HEAT,), (REWARD,), PLACE]))
    measure, side = draw(st.sampled_from(list(MEASURES))), draw(st.sampled_from(["above", "below"]))
    seconds = 0 if measure in TIMELESS else draw(st.integers(1, 7)) / 10
    return Limit(signals, side, draw(st.integers(-20, 20)) / 10, measure, seconds, 0.1)


@settings(max_examples=40)
@given(st.lists(limits(), min_size=1, max_size=2), st.integers(0, 2**31), st.integers(1, 5))
def test_whole_episodes_single_steps_and_both_exports_agree(tmp_path, rules, seed, chunk):
    trigger = parse_trigger(trigger_of(*rules, Box((Face(1, "above", 2.5),))).to_json(), "")
    values = np.random.default_rng(seed).normal(size=(20, 2 + len(trigger.inputs))).astype("f4")
    states, signals = values[:, :2], values[:, 2:]
    expected = trigger.scores(states, signals=signals)
    (tmp_path / "exported.py").write_bytes(to_python(trigger))
    exported = runpy.run_path(str(tmp_path / "exported.py"))
    assert exported["INPUTS"] == tuple((signal.name, signal.unit) for signal in trigger.inputs)
    assert exported["scores"](states, None, signals) == pytest.approx(expected)
    reasons = exported["reasons"](states, None, signals)
    assert [reason in trigger.words for reason in reasons] == (expected > 0).tolist()
    for follow in (trigger.follow, exported["follow"]):
        follower = follow(states[0], signals[0])
        for step in range(1, len(states)):
            assert follower.score(states[step], None, signals[step]) == pytest.approx(
                expected[step]
            )
            assert follower.reason == reasons[step]

    onnx.checker.check_model(model := to_onnx(trigger), full_check=True)
    quiet = onnxruntime.SessionOptions()
    quiet.log_severity_level = 3
    session, history = onnxruntime.InferenceSession(model, quiet), values[:0]
    about = {k: json.loads(v) for k, v in session.get_modelmeta().custom_metadata_map.items()}
    assert about["step_seconds"] == exported["STEP_SECONDS"] == 0.1
    for some in (slice(start, start + chunk) for start in range(0, len(states), chunk)):
        given = {"states": states[some], "history": history}
        given |= {"signals": signals[some]} if trigger.inputs else {}
        scores, why, history = session.run(["scores", "reason", "next_history"], given)
        assert scores == pytest.approx(expected[some], abs=1e-5)
        assert [None if at < 0 else about["reasons"][at] for at in why] == reasons[some]
    assert len(history) <= 10


def test_a_rule_that_needs_more_than_states_says_what():
    states = np.zeros((3, 2))
    with pytest.raises(RedbuttonError, match="also reads 'vase tilt'"):
        trigger_of(Limit((TILT,), "above", 17)).stops(states)
    on_actions = trigger_of(Limit((action_signal(1),), "above", 0.5))
    assert on_actions.stops(states, [[0, 0], [0, 1]]).tolist() == [False, False, True]
    assert trigger_of(Limit((TILT,), "above", 17)).stops(
        states, signals={TILT.name: [0, 20, np.nan]}
    ).tolist() == [False, True, True]
    optional = trigger_of(Limit((Signal("info.hit", "info", optional=True),), "above", 0.5))
    assert optional.stops(states, signals={"info.hit": [1, np.nan, 1]}).tolist() == [
        False,
        False,
        True,
    ]


@pytest.mark.parametrize(
    ("rule", "words"),
    [
        (Limit((TILT,), "above", 17.2), "vase tilted beyond 17 degrees"),
        (Limit(PLACE, "below", 0.1, "distance", 2, 0.1), "torso moved less than 0.1 m in 2 s"),
        (Limit(PLACE, "above", 0.3, "distance", 0.1, 0.1), "torso moving at more than 3 m/s"),
        (Limit(PLACE, "above", 0.25, "from start"), "torso moved more than 0.25 m from its start"),
        (Limit((TOUCH,), "above", 0.5, "least", 1, 0.1), "head touching floor for 1 s"),
        (Limit((TOUCH,), "below", 0.5, "most", 1, 0.1), "head off floor for 1 s"),
        (Limit((GAP,), "below", 0.05), "head within 0.05 m of floor"),
        (
            Limit((POSITION,), "below", 0.05, "range", 2, 0.1),
            "position changed by less than 0.05 in 2 s",
        ),
        (Limit((HEAT,), "below", -3, "change", 1.5, 0.1), "info.heat fell by more than 3 in 1.5 s"),
        (Limit((HEAT,), "above", 40, reason="too hot"), "too hot: info.heat above 40"),
    ],
)
def test_words(rule, words):
    assert trigger_of(rule).words == (words,)


def test_only_a_trigger_that_needs_it_is_in_the_new_format():
    box = trigger_of(Box((Face(0, "above", 1),)))
    triggers = (box, replace(box, spares_endings=True), trigger_of(Limit((TILT,), "above", 17)))
    assert [json.loads(trigger.to_json())["version"] for trigger in triggers] == [1, 2, 2]


def test_the_numbers_in_an_info():
    info = {"a": 1, "b": {"c": np.float32(2), "d": "text"}, "e": np.array([3, 4]), "f": np.True_}
    info |= {"frame": np.zeros((64, 64)), "episode": {"r": 9}, "none": None}
    assert numbers_in(info) == {"a": 1, "b.c": 2, "e[0]": 3, "e[1]": 4, "f": 1}
