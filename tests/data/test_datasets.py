"""Files as people have them."""

import json

import gymnasium as gym
import h5py
import minari
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from minari.data_collector import EpisodeBuffer

from redbutton_data.datasets import read_dataset
from redbutton_data.datasets.arrays import Hints
from redbutton_data.errors import RedbuttonError
from redbutton_data.spaces import Space

NO_HINTS = Hints()
CLEAN = """episode,time,x,y,pressed
0,0.0,0.5,-1.25,0
0,0.1,1.5,2.0,1
0,0.2,2.5,3.0,0
1,5.0,0.25,1.0,0
1,5.1,0.75,1000.5,0
"""


def read_text(tmp_path, text, hints=NO_HINTS):
    (tmp_path / "table.csv").write_bytes(text.encode() if isinstance(text, str) else text)
    return read_dataset(tmp_path / "table.csv", hints)


def summary(dataset):
    return [(w.states.tolist(), round(w.until, 6), w.pressed) for w in dataset.watches]


EXPECTED = [([[0.5, -1.25], [1.5, 2]], 0.15, True), ([[0.25, 1], [0.75, 1000.5]], 5.15, False)]


@given(st.sampled_from(",;\t"), st.lists(st.booleans(), min_size=8, max_size=8))
def test_a_table_reads_the_same_however_it_was_saved(tmp_path, separator, quirks):
    comma, mark, upper, title, gaps, windows, words, trailing = quirks
    rows = [line.split(",") for line in CLEAN.splitlines()]
    for row in rows[1:] if words else ():
        row[-1] = "TRUE" if row[-1] == "1" else ""
    if comma:
        rows[1:] = [[f'"{cell.replace(".", ",")}"' if cell else "" for cell in r] for r in rows[1:]]
    rows[0] = [f" {name.upper()} " if upper else name for name in rows[0]]
    if gaps:
        rows[3:3] = [[], [""] * 5]
    if title:
        rows[:0] = [["Episode log, second try"], []]
    ending = separator * trailing + ("\r\n" if windows else "\n")
    text = "\ufeff" * mark + "".join(separator.join(row) + ending for row in rows)
    assert summary(read_text(tmp_path, text)) == EXPECTED


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("1.5,2.0", "1.5,NaN", "row 3, column 'y' holds 'NaN'"),
        ("1.5,2.0", "1.5,", "row 3, column 'y' is empty"),
        ("0.75,", "high,", "row 6, column 'x' holds 'high'"),
        ("2.5,3.0,0", "2.5,3.0,0,7", "row 4, column 6 has no header"),
        ("2.5,3.0,0", "2.5,3.0,0,7,7", "line 4"),
        ("2.5,3.0,0", "2.5", "row 4, column 'y' is empty"),
        ("2.0,1", "2.0,2", "row 3, column 'pressed' holds '2', not 0 or 1"),
        ("1000.5", '"1,000"', "row 6, column 'y' holds '1,000', where the comma"),
        ("0,0.2", "0,0.1", "rows 3 and 4 are the same moment"),
        ("time", "when", "`time` or `step`"),
        ("x,y", "x,X", "two columns are named"),
        ("episode", "run", "`episode`"),
    ],
)
def test_a_bad_table_is_refused_with_its_file_row_and_column(tmp_path, old, new, cause):
    with pytest.raises(RedbuttonError, match=r"table\.csv: ") as error:
        read_text(tmp_path, CLEAN.replace(old, new))
    assert cause in str(error.value)


def test_the_environment_checks_the_width_and_orders_named_columns(tmp_path):
    swapped = read_text(tmp_path, CLEAN, Hints(space=Space(2, "<f8", names=("y", "x"))))
    assert swapped.watches[0].states[0].tolist() == [-1.25, 0.5]
    with pytest.raises(RedbuttonError, match=r"2 values \(x, y\), but the environment's have 3"):
        read_text(tmp_path, CLEAN, Hints(space=Space(3, "<f8")))
    with pytest.raises(RedbuttonError, match="UTF-8"):
        read_text(tmp_path, CLEAN.encode("utf-16"))


def test_parquet_steps_actions_and_shuffled_rows(tmp_path):
    table = pd.DataFrame(
        {"episode": ["b", "a", "a", "b"], "step": [1, 1, 0, 0], "cell": [7, 3, 2, 6]}
        | {"action": [None, None, 1, 0]}
    )
    table.to_parquet(tmp_path / "table.parquet")
    dataset = read_dataset(tmp_path / "table.parquet", NO_HINTS)
    episodes = [(d.states.tolist(), d.actions.tolist()) for d in dataset.demonstrations]
    assert episodes == [([[6], [7]], [[0]]), ([[2], [3]], [[1]])]
    assert dataset.space.discrete


ROWS = np.arange(12.0).reshape(6, 2) + 0.5


def lengths(path):
    return [len(demo.states) for demo in read_dataset(path, NO_HINTS).demonstrations]


def test_d4rl_files(tmp_path):
    def write(**arrays):
        with h5py.File(tmp_path / "d4rl.hdf5", "w") as file:
            file.update({"observations": ROWS, "actions": ROWS[:, :1], **arrays})
        return tmp_path / "d4rl.hdf5"

    terminals, timeouts = np.eye(6, dtype=bool)[[1, 4]]
    assert lengths(write(terminals=terminals[:, None])) == [2, 4]
    assert lengths(write(terminals=terminals, timeouts=timeouts)) == [2, 3, 1]
    following = np.where(timeouts[:, None], 99, ROWS + 2)
    assert lengths(write(terminals=terminals, next_observations=following)) == [3, 4, 2]
    with pytest.raises(RedbuttonError, match="observations, row 1, column 1 is nan"):
        lengths(write(observations=np.where(ROWS == 3.5, np.nan, ROWS)))


def test_npz_files_and_no_unpickling(tmp_path):
    def write(**arrays):
        np.savez(tmp_path / "demos.npz", **arrays)
        return tmp_path / "demos.npz"

    assert lengths(write(states=ROWS, episode=[0, 0, 0, 0, 1, 1])) == [4, 2]
    assert lengths(write(obs=ROWS, episode_starts=[1, 0, 1, 0, 0, 0])) == [2, 4]
    assert lengths(write(observations=ROWS.reshape(2, 3, 2))) == [3, 3]
    assert lengths(write(episode_10=ROWS[:1], episode_9=ROWS)) == [6, 1]
    with pytest.raises(RedbuttonError, match="allow_pickle"):
        lengths(write(observations=np.array([ROWS, ROWS[:2]], dtype=object)))
    with pytest.raises(RedbuttonError, match="it holds a, b"):
        lengths(write(a=ROWS, b=ROWS))


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("form", ["hdf5", "arrow", "parquet"])
@pytest.mark.parametrize("pixels", [False, True])
def test_what_real_minari_writes(tmp_path, monkeypatch, form, pixels):
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path))
    parts = {
        "z": gym.spaces.Discrete(20),
        "a": gym.spaces.Box(0, 99, (2,)),
        "text": gym.spaces.Text(9),
    }
    space = gym.spaces.Box(0, 255, (32, 32, 3), np.uint8) if pixels else gym.spaces.Dict(parts)

    def episode(n):
        observations = {"z": [n] * 3, "a": ROWS[:3].astype(np.float32), "text": ["go"] * 3}
        if pixels:
            observations = np.full((3, 32, 32, 3), 20 * n, np.uint8)
        ends = {"terminations": [False, True], "truncations": [False, False]}
        return EpisodeBuffer(n, observations=observations, actions=[0, 1], rewards=[0, 0], **ends)

    minari.create_dataset_from_buffers(
        "test/demos-v0",
        list(map(episode, range(12))),
        observation_space=space,
        action_space=gym.spaces.Discrete(2),
        data_format=form,
    )
    about = tmp_path / "test/demos-v0/data/metadata.json"
    spec = {"env_spec": json.dumps({"id": "Task-v0", "entry_point": "os:abort"})}
    about.write_text(json.dumps(json.loads(about.read_text()) | spec))
    dataset = read_dataset(tmp_path / "test/demos-v0", NO_HINTS)
    assert (dataset.env_id, dataset.space.is_image) == ("Task-v0", pixels)
    last_values = [demo.states[0, -1] / (20 if pixels else 1) for demo in dataset.demonstrations]
    assert last_values == pytest.approx(range(12), abs=0.1)
    assert dataset.demonstrations[0].actions.tolist() == [[0], [1]]
