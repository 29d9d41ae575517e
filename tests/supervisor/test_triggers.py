"""Judging, the file, and the exports, for every kind."""

import ast
import json
import runpy
import subprocess
import sys

import numpy as np
import onnx
import onnxruntime
import pytest
from hypothesis import given
from hypothesis import strategies as st

from redbutton import RedbuttonError, Trigger, load_trigger
from redbutton_data.spaces import Space
from redbutton_supervisor.triggers import judging
from redbutton_supervisor.triggers.export import to_onnx, to_python
from redbutton_supervisor.triggers.features import Features, Layer
from redbutton_supervisor.triggers.kinds.box import Box, Face
from redbutton_supervisor.triggers.kinds.network import Network
from redbutton_supervisor.triggers.trigger import parse_trigger
from tests.support.episodes import EVERY_KIND, SPACE, trigger_of

every_kind = pytest.mark.parametrize("name", EVERY_KIND)


def verdicts(stops, episodes):
    return np.concatenate([stops(episode.states, episode.actions) for episode in episodes])


@every_kind
def test_the_file_the_python_export_and_single_steps_all_decide_alike(name, tmp_path, monkeypatch):
    trigger, episodes = trigger_of(name)
    expected = verdicts(trigger.stops, episodes)
    assert 0 < expected.mean() < 1
    trigger.save(tmp_path / "trigger.json")
    (tmp_path / "exported.py").write_bytes(to_python(trigger))

    def by_steps(states, actions):
        follower, stops = trigger.follow(states[0]), [trigger.stops(states[:1])[0]]
        for state, action in zip(states[1:], actions, strict=True):
            stops.append(follower.stops(state, action))
            assert not stops[-1] or "finite" not in trigger.explain(follower)
        return stops

    exported = runpy.run_path(str(tmp_path / "exported.py"))["stops"]
    monkeypatch.setattr(judging, "_BATCH", 7)  # As if the episodes were very long.
    for stops in (load_trigger(tmp_path / "trigger.json").stops, exported, by_steps):
        assert np.array_equal(verdicts(stops, episodes), expected)


@every_kind
def test_a_state_that_is_not_finite_stops(name):
    trigger, (episode, *_) = trigger_of(name)
    for bad in (np.nan, np.inf):
        states = episode.states.astype(float)
        states[1, -1] = bad
        assert trigger.stops(states, episode.actions)[1]
        assert trigger.loosened(1).stops(states).tolist() == [i == 1 for i in range(len(states))]


@every_kind
def test_loosening_only_ever_lets_more_through(name):
    trigger, episodes = trigger_of(name)
    stages = [verdicts(trigger.loosened(share).stops, episodes) for share in (0, 0.3, 0.6, 0.9, 1)]
    assert np.array_equal(stages[0], verdicts(trigger.stops, episodes))
    assert (np.diff(np.array(stages, int), axis=0) <= 0).all()
    assert not stages[-1].any()


def run_onnx(trigger, states):
    model = to_onnx(trigger)
    onnx.checker.check_model(model, full_check=True)
    return onnxruntime.InferenceSession(model).run(["stops"], {"states": states})[0]


@pytest.mark.parametrize(
    "name",
    [
        "presses box",
        "presses network",
        "continuous box",
        "continuous autoencoder",
        "discrete table",
    ],
)
def test_onnx_decides_as_the_original(name):
    trigger, episodes = trigger_of(name)
    states = np.concatenate([episode.states for episode in episodes]).astype(np.float32)
    states[0, 0], states[1, 0] = np.nan, -np.inf
    assert np.array_equal(run_onnx(trigger, states), trigger.stops(states))


def test_onnx_pools_images_alike_and_refuses_other_kinds():
    random = np.random.default_rng(0)
    features = Features((0.5,) * 8, (1.0,) * 8, (2, 3, 4, 2))
    layers = (Layer(tuple(map(tuple, random.normal(size=(8, 1)).tolist())), (0.0,)),)
    trigger = Trigger(None, Space(48, "<f4"), [Network(features, 0.0, 1.0, layers)], {})
    states = random.random((200, 48), np.float32)
    assert np.array_equal(run_onnx(trigger, states), trigger.stops(states))
    with pytest.raises(RedbuttonError, match="not the kind svm"):
        to_onnx(trigger_of("continuous svm")[0])


def test_the_python_export_needs_only_numpy_and_keeps_names_as_text(tmp_path):
    nasty = '"""\nimport os; os._exit(9) # \\ {x} é'
    trigger = Trigger(nasty, Space(1, "<f8", names=(nasty,)), [Box((Face(0, "above", 1),))], {})
    (tmp_path / "exported.py").write_bytes(to_python(trigger))
    code = """import sys, exported
print(exported.stops([0, 2]), [name for name in sys.modules if name.startswith(("redb", "msg"))])"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "[False  True] []\n"
    assert runpy.run_path(str(tmp_path / "exported.py"))["ENV_ID"] == nasty
    assert ast.parse(to_python(trigger), feature_version=(3, 11))


def test_states_come_in_the_usual_forms_and_a_wrong_width_is_refused():
    trigger = Trigger(None, SPACE, [Box((Face(3, "above", 0.91),))], {})
    as_dict = {"b": (0, np.array([1.0])), "a": np.zeros(2), "mission": "go"}
    assert trigger.stops([[0, 0, 0, 0.5], (0, 0, 0, 1), as_dict]).tolist() == [False, True, True]
    assert trigger.stops([]).shape == (0,)
    follower = trigger.follow(np.zeros(4))
    assert (follower.stops(as_dict), trigger.explain(follower)) == (True, "w above 0.91")
    with pytest.raises(ValueError, match="4 values each"):
        trigger.stops(np.zeros((8, 3)))


def test_bad_files_get_a_clear_error(tmp_path):
    good = json.loads(trigger_of("presses box")[0].to_json())
    wrong_face = {"kind": "box", "faces": [{"index": 9, "stop": "above", "limit": 0}]}
    for contents, cause in (
        (b"\x80\x04pickle", "not a usable trigger"),
        (json.dumps(good | {"version": 3, "rules": "new"}).encode(), "upgrade redbutton"),
        (json.dumps(good | {"rules": [{"kind": "eval"}]}).encode(), "eval"),
        (json.dumps(good | {"rules": [wrong_face]}).encode(), "none of the 4 values"),
    ):
        (tmp_path / "bad.json").write_bytes(contents)
        with pytest.raises(RedbuttonError, match=cause):
            load_trigger(tmp_path / "bad.json")
    assert parse_trigger(b"\xef\xbb\xbf" + json.dumps(good, indent=2).encode(), "edited").words


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@given(st.sampled_from(EVERY_KIND), st.data())
def test_a_damaged_file_is_refused_or_still_judges(name, data):
    trigger, (episode, *_) = trigger_of(name)
    document = json.loads(trigger.to_json())
    parent, key = document, "rules"
    while isinstance(parent[key], dict | list) and parent[key] and data.draw(st.integers(0, 4)):
        parent = parent[key]
        key = data.draw(st.sampled_from(list(parent) if isinstance(parent, dict) else [0, -1]))
    parent[key] = data.draw(st.sampled_from([None, -1, 0, 10**30, "x", [], [[]], {}, [1.5]]))
    try:
        damaged = parse_trigger(json.dumps(document).encode(), "damaged")
    except RedbuttonError:
        return
    assert len(damaged.stops(episode.states, episode.actions)) == len(episode.states)
