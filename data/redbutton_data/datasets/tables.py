"""A table of states: `episode`, `time` or `step`, the state's values, and perhaps `pressed`."""

import contextlib
import re
from dataclasses import replace
from pathlib import Path
from typing import cast

import numpy as np
import pandas as pd

from redbutton_data.datasets.arrays import Array, Hints, demonstrations, episode_of
from redbutton_data.datasets.cells import decimal_mark, from_text_cell, numbers, read_cells
from redbutton_data.episodes import Dataset, Trajectory, Watch
from redbutton_data.errors import RedbuttonError
from redbutton_data.signals.signal import Signal, Source
from redbutton_data.signals.stored import StoredSignals

_LABELS = ("session", "episode", "watch")
_TEXTS = (*_LABELS, "operator", "env")
_FLAGS = ("pressed", "exact", "terminated", "truncated", "stopped")
_MAY_BE_BLANK = ("time", "until", "reaction_check")
"""In an export, which has the column `until`: there a blank time is a step that nobody saw."""
_NOT_STATE = (*_TEXTS, *_FLAGS, *_MAY_BE_BLANK, "step", "reward")
_OF_AN_EXPORT = ("reason", "step_seconds")
_SIGNAL = re.compile(r"(scene|info|user): (.+?)(?: \[([a-z ]+)\])?", re.IGNORECASE | re.DOTALL)
_ACTION = re.compile(r"action[ _\[]?\d*\]?")
_USUAL_STEP_SECONDS = {False: 0.05, True: 0.125}


def signal_header(signal: Signal) -> str:
    return f"{signal.source}: {signal.name}" + (f" [{signal.unit}]" if signal.unit else "")


def is_state_column(name: str, *, exported: bool = False) -> bool:
    if exported and (name.lower() in _OF_AN_EXPORT or _SIGNAL.fullmatch(name)):
        return False
    return name.lower() not in _NOT_STATE and not _ACTION.fullmatch(name.lower())


def _signal_columns(table: pd.DataFrame, mark: str) -> dict[Signal, Array]:
    """An export's. They are blank where the task did not report one."""
    headers = filter(None, map(_SIGNAL.fullmatch, map(str, table.columns)))
    return {
        Signal(header[2], cast("Source", header[1].lower()), header[3] or ""): numbers(
            table[header[0]], mark, blanks=True
        ).astype("f4")
        for header in headers
    }


def _plain(name: str) -> str:
    return re.sub(r"[\s_-]+", " ", name.lower())


def _state_columns(table: pd.DataFrame, hints: Hints, exported: bool) -> list[str]:
    """In the table's order, unless they carry the environment's own names in another."""
    columns = [str(name) for name in table if is_state_column(str(name), exported=exported)]
    by_name = {_plain(name): name for name in columns}
    wanted = [_plain(name) for name in (hints.space.names if hints.space else ())]
    if not by_name:
        raise RedbuttonError("it has no column of state values")
    if len(columns) == len(wanted) and set(wanted) == set(by_name):
        return [by_name[name] for name in wanted]
    return columns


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


def _watch(operator: str, episode: Trajectory, cells: dict[str, Array]) -> Watch | None:
    """`cells` has the episode's rows of each column."""
    times, pressed = cells["time"], bool(cells["pressed"].any())
    if "until" in cells:
        steps, until = np.flatnonzero(np.isfinite(times)), float(cells["until"][0])
    else:  # The button went down at some moment while its row was on screen.
        steps = np.arange(cells["pressed"].argmax() + 1 if pressed else len(times))
        until = times[steps[-1]] + (np.median(np.diff(times)) / 2 if len(times) > 1 else 0)
    if not len(steps) or not np.isfinite(until):
        return None
    if (np.diff(times[steps]) < 0).any():
        raise RedbuttonError(f"time goes backwards in the episode from row {cells['row'][0]}")
    exact = "exact" in cells and bool(cells["exact"][0])
    return Watch(operator, episode, steps, times[steps], float(until), pressed, exact)


def _is_demonstration(cells: dict[str, Array]) -> bool:
    """Not pressed or stopped; and in an export, whole and ended by itself."""
    if any(cells[name].any() for name in ("pressed", "stopped") if name in cells):
        return False
    ended = any(cells[name][-1] for name in ("terminated", "truncated") if name in cells)
    return "until" not in cells or bool(ended and cells.get("step", [0])[0] == 0)


def _actions(table: pd.DataFrame, last_rows: list[int], mark: str) -> Array | None:
    """A row's action is the one taken in its state, so an episode's last row may have none."""
    needed = np.ones(len(table), bool)
    needed[last_rows] = False
    names = [name for name in map(str, table.columns) if _ACTION.fullmatch(name.lower())]
    actions = np.full((len(table), len(names)), np.nan)
    for index, name in enumerate(names):
        actions[needed, index] = numbers(table[name][needed], mark)
        with contextlib.suppress(RedbuttonError):
            actions[~needed, index] = numbers(table[name][~needed], mark, blanks=True)
    return actions if names else None


def read_table(path: Path, hints: Hints) -> Dataset:
    """With the column `pressed` it gives watched episodes, besides demonstrations."""
    table = read_cells(path)
    named = {str(name).lower(): str(name) for name in table}
    if "episode" not in named or not ("time" in named or "step" in named):
        raise RedbuttonError("it needs the columns `episode`, and `time` or `step`")
    if table.empty:
        raise RedbuttonError("it has no rows")
    exported = "until" in named
    texts = (*_TEXTS, "reason") if exported else _TEXTS
    mark = decimal_mark(table.drop(columns=[named[name] for name in texts if name in named]))
    blank = _MAY_BE_BLANK if exported else ()
    cells = {
        name: numbers(table[named[name]], mark, flag=name in _FLAGS, blanks=name in blank)
        for name in ("step", *_MAY_BE_BLANK, *_FLAGS)
        if name in named
    }
    cells["row"] = table.index.to_numpy()
    labels = [named[name] for name in _LABELS if name in named]
    if "operator" in named and "watch" not in named:
        labels.append(named["operator"])
    episode_rows = _episode_rows(table, labels, cells["step" if "step" in cells else "time"])
    columns = _state_columns(table, hints, exported)
    states = np.column_stack([numbers(table[name], mark) for name in columns])
    actions = _actions(table, [rows[-1] for rows in episode_rows], mark)
    rewards = None
    if actions is not None and "reward" in named:
        with contextlib.suppress(RedbuttonError):
            rewards = numbers(table[named["reward"]], mark, blanks=True)
    per_step = (actions, rewards, cells.get("terminated"))
    episodes = [
        episode_of(states[rows], *(None if values is None else values[rows] for values in per_step))
        for rows in episode_rows
    ]
    signals = _signal_columns(table, mark) if exported else {}
    for at, rows in enumerate(episode_rows if exported else ()):
        own = {signal.name: values[rows] for signal, values in signals.items()}
        first_step = int(cells["step"][rows[0]]) if "step" in cells else 0
        episodes[at] = replace(episodes[at], signals=StoredSignals(own), first_step=first_step)
    if "env" in named and hints.env_id is None:
        env_id, *others = table[named["env"]].dropna().unique().tolist() or [None]
        if others:
            raise RedbuttonError(f"it mixes {env_id} and {others[0]}")
        hints = hints._replace(env_id=env_id and from_text_cell(str(env_id)))
    dataset = demonstrations(episodes, hints, names=tuple(columns))
    dataset.signals = tuple(signals)
    if exported and "step_seconds" in named:
        dataset.step_seconds = (
            max(0.0, float(numbers(table[named["step_seconds"]], mark)[0])) or None
        )
    if "pressed" in cells and "time" not in cells:
        step_seconds = hints.step_seconds or _USUAL_STEP_SECONDS[dataset.space.discrete]
        if hints.step_seconds is None:
            note = f"{path.name} has no times, so a step was taken as {step_seconds} s"
            dataset.notes.append(note)
        cells["time"] = cells["step"] * step_seconds

    words = {name: table[named[name]].fillna("").to_numpy() for name in texts if name in named}
    dataset.demonstrations = []
    for episode, rows in zip(episodes, episode_rows, strict=True):
        own = {name: values[rows] for name, values in cells.items()}
        said = {name: from_text_cell(str(values[rows[0]])) for name, values in words.items()}
        operator = said.get("operator", "operator")
        if _is_demonstration(own):
            dataset.demonstrations.append(episode)
        if "pressed" in own and (watch := _watch(operator, episode, own)):
            dataset.watches.append(
                replace(watch, reason=said.get("reason") or None, session=said.get("session", ""))
            )
        if "reaction_check" in own and own["reaction_check"][0] > 0:
            dataset.reaction_checks[operator] = [float(own["reaction_check"][0])] * 3
    return dataset
