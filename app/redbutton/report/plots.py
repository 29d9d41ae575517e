"""Drawing the panels of a comparison or an experiment."""

import io
import math
import textwrap
import warnings
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter

from redbutton_data.errors import RedbuttonError
from redbutton_data.files import write_atomically

if TYPE_CHECKING:
    from redbutton_trainer.compare.figure import Panel

_RIVALS = ("#4a5468", "#e2262c", "#2f7de1", "#e69500", "#1f9d6b", "#9a55d6", "#00a5b5", "#a0622d")
_MOST_COLUMNS = 4


def picture_of(draw: Callable[[Figure], None], inches: tuple[float, float], form: str) -> bytes:
    picture = io.BytesIO()
    # Users' names stay text, even with dollar signs or letters that the font lacks.
    with matplotlib.rc_context({"text.parse_math": False}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")
        figure = Figure(inches, dpi=110, layout="constrained")
        draw(figure)
        figure.savefig(picture, format=form)
    return picture.getvalue()


def form_of(path: Path) -> str:
    form = path.suffix.lower().lstrip(".")
    if form not in ("png", "svg", "pdf"):
        raise RedbuttonError(f"the plot's name must end in .png, .svg or .pdf, not {path.name!r}")
    return form


def _draw_panel(axes: Axes, panel: Panel) -> None:
    axes.set_title(panel.title, fontsize=11)
    if panel.heat is not None:
        axes.imshow(panel.heat, cmap="magma", norm="log")
        axes.set(xticks=[], yticks=[], xlabel=panel.x_label, facecolor="#c9ced8")
        return
    for index, (name, curve) in enumerate(panel.curves.items()):
        shade = matplotlib.colormaps["viridis"](0.9 * (1 - index / len(panel.curves)))
        colour = shade if panel.ordered else _RIVALS[index % len(_RIVALS)]
        first = panel.log_x and curve.x[0] == 0
        x, mean, low, high = (part[first:] for part in (curve.x, curve.mean, curve.low, curve.high))
        if panel.scattered:
            axes.scatter(x, mean, 9, colour, alpha=0.5, label=name, linewidths=0)
        else:
            axes.plot(x, mean, color=colour, label=name, lw=1.5, marker="." if len(x) < 12 else "")
            axes.fill_between(x, low, high, color=colour, alpha=0.15, linewidth=0)
    for (name, level), dashes in zip(panel.levels.items(), ("--", ":", "-."), strict=False):
        axes.axhline(level, color="#8891a3", linewidth=1, linestyle=dashes, label=name)
    axes.set(xlabel=panel.x_label, ylabel=panel.y_label)
    if panel.log_x:
        axes.set_xscale("log")
    if axes.get_xlim()[1] > 2000:
        axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(fontsize=8, frameon=False, loc="upper center", bbox_to_anchor=(0.5, -0.17), ncols=2)


def save_panels(path: Path, title: str, panels: Sequence[Panel]) -> None:
    columns = min(len(panels), _MOST_COLUMNS)
    rows, width = math.ceil(len(panels) / columns), max(7, 4.6 * columns)

    def draw(figure: Figure) -> None:
        figure.suptitle(textwrap.fill(title, round(9 * width)))
        for index, panel in enumerate(panels, 1):
            _draw_panel(figure.add_subplot(rows, columns, index), panel)

    write_atomically(path, picture_of(draw, (width, 4.3 * rows + 0.3), form_of(path)))
