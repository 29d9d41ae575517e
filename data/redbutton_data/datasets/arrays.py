"""Checking arrays of states, and working out their space where no environment gives it."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from redbutton_data.episodes import Dataset, Trajectory
from redbutton_data.errors import RedbuttonError
from redbutton_data.spaces import MOST_VALUES, Space

Array = np.ndarray
_WIDEST_DISCRETE = 8


class Hints(NamedTuple):
    """What the user has said about the data, which the file itself may not."""

    env_id: str | None = None
    space: Space | None = None
    action_space: Space | None = None
    step_seconds: float | None = None


def as_matrix(values: Array, what: str) -> Array:
    """One row for each step, refused if it holds anything but finite numbers."""
    if values.dtype.kind not in "biuf" or values.ndim == 0:
        raise RedbuttonError(f"{what} is not an array of numbers")
    if (width := int(np.prod(values.shape[1:]))) > MOST_VALUES:
        raise RedbuttonError(f"{what} has {width:,} values a step; the limit is {MOST_VALUES:,}")
    rows = values.reshape(len(values), width)
    if rows.dtype.kind == "f" and not np.isfinite(rows).all():
        row, column = np.argwhere(~np.isfinite(rows))[0]
        raise RedbuttonError(f"{what}, row {row}, column {column} is {rows[row, column]}")
    return rows


def episode_of(
    states: Array, actions: Array | None, rewards: Array | None, terminals: Array | None
) -> Trajectory:
    """The others have a row for each step, and perhaps one for a step out of the last state.

    Only a learner needs rewards, so unusable ones are left out and not refused.
    """
    steps, taken = len(states) - 1, None if actions is None else actions[: len(states)]
    if taken is None or rewards is None or rewards.dtype.kind not in "biuf":
        return Trajectory(states, None if taken is None else taken[:steps])
    paid = rewards.ravel().astype(float)
    flags = np.zeros(0) if terminals is None else terminals.ravel()
    usable = len(paid) in (steps, steps + 1) and np.isfinite(paid[:steps]).all()
    closing = np.append(taken[steps:], paid[steps:])
    closes = len(taken) == len(paid) == len(flags) > steps and flags[-1]
    ends = bool(len(flags) and flags[-1])
    last = closing if closes and np.isfinite(closing).all() else None
    return Trajectory(
        states, taken[:steps], paid[:steps] if usable else None, ends, last, last is not None
    )


def space_of(
    episodes: Sequence[Array], known: Space | None, what: str, shape: Any = (), names: Any = ()
) -> Space:
    """`known` if the values fit it. With none known, a few whole numbers count as discrete."""
    widths = {values.shape[1] for values in episodes}
    if len(widths) != 1:
        problem = f"its {what}s have different widths" if widths else "it has no episodes"
        raise RedbuttonError(problem)
    (width,) = widths
    if known is not None and known.size != width:
        listed = f" ({', '.join(names)})" if 0 < len(names) <= 40 else ""
        raise RedbuttonError(
            f"its {what}s have {width} values{listed}, but the environment's have {known.size}"
        )
    if known is not None and not known.discrete:
        return known
    fractions = ((values % 1).any() for values in episodes if values.dtype.kind == "f")
    whole = (known is not None or width <= _WIDEST_DISCRETE) and not any(fractions)
    if known is None and not whole:
        return Space(width, "<f8", shape, names=names)
    filled = [values for values in episodes if len(values)] or [np.zeros((1, width))]
    low = np.min([values.min(axis=0) for values in filled], axis=0).astype(float)
    high = np.max([values.max(axis=0) for values in filled], axis=0).astype(float)
    if known is None:
        counts = tuple(int(count) for count in high - np.minimum(low, 0) + 1)
        return Space(width, "<i8", shape, counts, names=names)
    if not whole or (known.low and ((low < known.low).any() or (high > known.high).any())):
        raise RedbuttonError(f"its {what}s are not all among the environment's {known}")
    return known


def demonstrations(episodes: list[Trajectory], hints: Hints, **about: Any) -> Dataset:
    """`about` is what `space_of` takes."""
    states = [episode.states for episode in episodes]
    actions = [episode.actions for episode in episodes if episode.actions is not None]
    space = space_of(states, hints.space, "state", **about)
    taken = space_of(actions, hints.action_space, "action") if actions else hints.action_space
    return Dataset(
        space, hints.env_id, taken, demonstrations=episodes, step_seconds=hints.step_seconds
    )
