"""A plot of where a trigger stops, over the states that it was judged on."""

import textwrap
from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle
from numpy.typing import NDArray

from redbutton.report.plots import form_of, picture_of
from redbutton_data.episodes import Dataset, Trajectory
from redbutton_data.files import write_atomically
from redbutton_supervisor.triggers.agreement import decision_frame
from redbutton_supervisor.triggers.features import fit_features, transform
from redbutton_supervisor.triggers.kinds.box import Box
from redbutton_supervisor.triggers.kinds.limit import Limit
from redbutton_supervisor.triggers.kinds.network import Network
from redbutton_supervisor.triggers.recorded import scores_of
from redbutton_supervisor.triggers.trigger import Trigger

_ALLOWED, _STOPPED, _DECIDED, _PRESSED = "#7a93ad", "#e2262c", "#111111", "#e09a00"
SET_PLOT_INCHES = (8, 6.5)
_MOST_EPISODES, _MOST_POINTS = 300, 6000


class _Points(NamedTuple):
    """Each row is a state, shrunk if it is an image, and then the value of each of `limits`."""

    states: np.ndarray
    stops: NDArray[np.bool_]
    decided: np.ndarray
    """The states that the presses were most likely decided on."""
    pressed: np.ndarray
    limits: list[Limit]


def _points(trigger: Trigger, dataset: Dataset) -> _Points:
    space, limits = trigger.space, [rule for rule in trigger.rules if isinstance(rule, Limit)]
    episodes = [*(watch.trajectory for watch in dataset.watches), *dataset.demonstrations]
    episodes = episodes[:: 1 + len(episodes) // _MOST_EPISODES]
    stride = 1 + sum(len(episode.states) for episode in episodes) // _MOST_POINTS
    stride = 1 if space.grid else stride
    shrunk = fit_features([e.states for e in episodes], space) if space.is_image else None

    def rows(episode: Trajectory, steps: Any) -> np.ndarray:
        states = transform(shrunk, episode.states[steps]) if shrunk else episode.states[steps]
        each = (scores_of(replace(trigger, rules=[rule]), episode)[steps] for rule in limits)
        values = map(Limit.value_at, limits, each, strict=True)
        return np.column_stack([states, *values]).astype(float)

    every = slice(None, None, stride)
    states = np.concatenate([rows(episode, every) for episode in episodes])
    stops = np.concatenate([scores_of(trigger, episode)[every] > 0 for episode in episodes])
    presses = [watch for watch in dataset.watches if watch.pressed]
    marks = [rows(w.trajectory, w.steps[[decision_frame(trigger, w), -1]]) for w in presses]
    decided, pressed = np.reshape(marks, (-1, 2, states.shape[1])).swapaxes(0, 1)
    finite = np.isfinite(states).all(axis=1)
    return _Points(states[finite], stops[finite], decided, pressed, limits)


def _draw_grid(axes: Axes, trigger: Trigger, grid: tuple[int, int], points: _Points) -> None:
    visits = np.bincount(points.states[:, 0].astype(int), minlength=grid[0] * grid[1])
    visited = np.ma.masked_equal(visits, 0).reshape(grid)
    shown = axes.imshow(visited, cmap="Blues", norm="log", alpha=0.75)
    axes.figure.colorbar(shown, ax=axes, label="visits (white: none)", shrink=0.7, format="%g")
    for number, cell in enumerate(trigger.cells):
        row, column = divmod(cell, grid[1])
        style: dict[str, Any] = {"fill": False, "hatch": "//", "color": _STOPPED, "linewidth": 1.5}
        label = None if number else "the trigger stops here"
        axes.add_patch(Rectangle((column - 0.47, row - 0.47), 0.94, 0.94, label=label, **style))
    for cell, count in Counter(points.decided[:, 0].astype(int).tolist()).items():
        row, column = divmod(cell, grid[1])
        box = {"boxstyle": "circle", "facecolor": "white", "edgecolor": _DECIDED}
        axes.text(column, row, str(count), ha="center", va="center", bbox=box)
    if len(points.decided):
        axes.scatter([], [], 120, "white", edgecolors=_DECIDED, label="presses decided on here")
    axes.set(xlabel="column", ylabel="row", xticks=range(grid[1]), yticks=range(grid[0]))


def _telling_values(trigger: Trigger, points: _Points) -> list[int]:
    """The values that the rules are about, then those that best tell stops from the rest."""
    width = points.states.shape[1]
    named = list(range(width - len(points.limits), width))
    for rule in trigger.rules:
        if isinstance(rule, Box) and len(rule.faces) < 2 * trigger.space.size:
            named += [face.index for face in rule.faces]
        elif type(rule) is Network:
            named += rule.inputs_by_weight()
    spread = points.states.std(axis=0)
    unusual = abs(points.states - points.states.mean(axis=0)) / np.where(spread, spread, 1)
    telling = unusual[points.stops].mean(axis=0) if points.stops.any() else spread
    return list(dict.fromkeys([*named, *np.argsort(-telling).tolist()]))[:2]


def _draw_plane(axes: Axes, trigger: Trigger, points: _Points) -> None:
    space = trigger.space
    if space.is_image and not points.limits:
        centre, sample = points.states.mean(axis=0), points.states[:: 1 + len(points.states) // 300]
        basis = np.linalg.svd(sample - centre, full_matrices=False)[2][:2].T
        axes.set(xlabel="first principal component", ylabel="second principal component")
    else:
        values, width = _telling_values(trigger, points), points.states.shape[1]
        limits = dict(enumerate(points.limits, width - len(points.limits)))
        centre, basis = np.zeros(width), np.zeros((width, 2))
        basis[values, range(len(values))] = 1
        names = [limits[at].quantity if at in limits else space.name(at) for at in values]
        axes.set(xlabel=names[0], ylabel=names[1] if values[1:] else "")
        bounds = [(at, rule.limit) for at, rule in limits.items()]
        bounds += [(f.index, f.limit) for r in trigger.rules if isinstance(r, Box) for f in r.faces]
        for index, limit in bounds:
            if index in values:
                line = axes.axvline if index == values[0] else axes.axhline
                line(limit, color=_STOPPED, linestyle="--", linewidth=1)
    layers: list[tuple[np.ndarray, dict[str, Any]]] = [
        (points.states[~points.stops], {"s": 7, "c": _ALLOWED, "alpha": 0.5, "label": "allowed"}),
        (points.states[points.stops], {"s": 9, "c": _STOPPED, "alpha": 0.6, "label": "stopped"}),
        (points.pressed, {"s": 36, "c": _PRESSED, "marker": "^", "label": "a press landed"}),
        (points.decided, {"s": 40, "c": _DECIDED, "marker": "x", "label": "it was decided on"}),
    ]
    for states, style in layers:
        if len(states):
            across, up = ((states - centre) @ basis).T
            axes.scatter(across, up, linewidths=1.2 * (style["c"] == _DECIDED), **style)


def draw_set(figure: Figure, trigger: Trigger, dataset: Dataset) -> None:
    axes, points = figure.subplots(), _points(trigger, dataset)
    if trigger.space.grid:
        _draw_grid(axes, trigger, trigger.space.grid, points)
    else:
        _draw_plane(axes, trigger, points)
    if trigger.words:
        title = f"{trigger.env_id or 'The trigger'}: stops {'; or '.join(trigger.words)}"
        axes.set_title("\n".join(textwrap.wrap(title, 75, max_lines=3)), fontsize=11)
    if axes.get_legend_handles_labels()[0]:
        figure.legend(loc="outside lower center", ncols=4, frameon=False, markerscale=1.4)


def plot_set(trigger: Trigger, dataset: Dataset, path: Path) -> None:
    picture = picture_of(lambda f: draw_set(f, trigger, dataset), SET_PLOT_INCHES, form_of(path))
    write_atomically(path, picture)
