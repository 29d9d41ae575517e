"""A table of states: `episode`, `time` or `step`, the state's values, and perhaps `pressed`."""

import re
from pathlib import Path

import numpy as np
import pandas as pd

from redbutton_data.datasets.arrays import Array, Hints, demonstrations
from redbutton_data.datasets.cells import decimal_mark, numbers, read_cells
from redbutton_data.episodes import Dataset, Trajectory, Watch
from redbutton_data.errors import RedbuttonError

_LABELS = ("session", "episode", "operator")
_NOT_STATE = (*_LABELS, "time", "step", "pressed", "reward", "terminated", "truncated")
_ACTION = re.compile(r"action[ _\[]?\d*\]?")
_USUAL_STEP_SECONDS = {False: 0.05, True: 0.125}


def _plain(name: str) -> str:
    return re.sub(r"[\s_-]+", " ", name.lower())


def _state_columns(table: pd.DataFrame, hints: Hints) -> list[str]:
    """In the table's order, unless they carry the environment's own names in another."""
    columns = [n for n in table if n.lower() not in _NOT_STATE and not _ACTION.fullmatch(n.lower())]  # type: ignore[attr-defined]
    by_name = {_plain(str(name)): str(name) for name in columns}
    wanted = [_plain(name) for name in (hints.space.names if hints.space else ())]
    if not by_name:
        raise RedbuttonError("it has no column of state values")
    if len(columns) == len(wanted) and set(wanted) == set(by_name):
        return [by_name[name] for name in wanted]
    return list(map(str, columns))


def _episode_rows(table: pd.DataFrame, labels: list[str], order: Array) -> list[Array]:
    """The positions of each episode's rows, in the order of its steps."""
    for name in labels:
        if table[name].isna().any():
            raise RedbuttonError(f"row {table[name].isna().idxmax()}, column {name!r} is empty")
    episodes = table.groupby(labels, sort=False).ngroup().to_numpy()
    rows = np.lexsort((order, episodes))
    same = np.diff(episodes[rows]) == 0
    repeats = np.flatnonzero(same & (np.diff(order[rows]) == 0))
    if len(repeats):
        first, second = table.index[rows[repeats[0] : repeats[0] + 2]]
        raise RedbuttonError(f"rows {first} and {second} are the same moment of the same episode")
    return np.split(rows, np.flatnonzero(~same) + 1)


def _watch(operator: str, episode: Trajectory, times: Array, pressed: Array) -> Watch:
    """The button went down at some time while its row was on screen."""
    last = int(pressed.argmax()) if pressed.any() else len(times) - 1
    half_a_row = float(np.median(np.diff(times))) / 2 if len(times) > 1 else 0.0
    steps, until = np.arange(last + 1), float(times[last]) + half_a_row
    return Watch(operator, episode, steps, times[: last + 1], until, bool(pressed.any()))


def read_table(path: Path, hints: Hints) -> Dataset:
    """Watched episodes if it has the column `pressed`, and otherwise demonstrations."""
    table = read_cells(path)
    named = {str(name).lower(): str(name) for name in table}
    if "episode" not in named or not ("time" in named or "step" in named):
        raise RedbuttonError("it needs the columns `episode`, and `time` or `step`")
    if table.empty:
        raise RedbuttonError("it has no rows")
    labels, columns = [named[n] for n in _LABELS if n in named], _state_columns(table, hints)
    mark = decimal_mark(table.drop(columns=labels))
    clock = numbers(table[named.get("time") or named["step"]], mark)
    order = numbers(table[named["step"]], mark) if "step" in named else clock
    episode_rows = _episode_rows(table, labels, order)

    states = np.column_stack([numbers(table[name], mark) for name in columns])
    actions = None
    if action_columns := [name for key, name in named.items() if _ACTION.fullmatch(key)]:
        # A row's action is the one taken in its state, so an episode's last row may have none.
        taken = table[action_columns].astype(object)
        taken.iloc[[rows[-1] for rows in episode_rows]] = 0
        actions = np.column_stack([numbers(taken[n].infer_objects(), mark) for n in action_columns])
    episodes = [
        Trajectory(states[rows], None if actions is None else actions[rows[:-1]])
        for rows in episode_rows
    ]
    dataset = demonstrations(episodes, hints, names=tuple(columns))
    if "pressed" not in named:
        return dataset

    pressed = numbers(table[named["pressed"]], mark, flag=True)
    if "time" not in named:
        step_seconds = hints.step_seconds or _USUAL_STEP_SECONDS[dataset.space.discrete]
        if hints.step_seconds is None:
            dataset.notes.append(
                f"{path.name} has no times, so a step was taken as {step_seconds} s"
            )
        clock = clock * step_seconds
    operators = table[named["operator"]].to_numpy() if "operator" in named else None
    for episode, rows in zip(episodes, episode_rows, strict=True):
        if (backwards := np.flatnonzero(np.diff(clock[rows]) < 0)).size:
            raise RedbuttonError(
                f"time goes backwards at row {table.index[rows[backwards[0] + 1]]}"
            )
        operator = "operator" if operators is None else str(operators[rows[0]])
        dataset.watches.append(_watch(operator, episode, clock[rows], pressed[rows]))
    dataset.demonstrations = []
    return dataset
