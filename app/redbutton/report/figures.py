"""The report's own figures."""

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, PercentFormatter

from redbutton.report.findings import Operator
from redbutton_data.log.reading import SessionReader
from redbutton_data.log.rows import reason_named

_PRESS, _AUTOMATIC, _CURVE = "#e2262c", "#2f7de1", "#30394a"
_REASONS = (
    "#c99700",
    "#1f9d6b",
    "#9a55d6",
    "#00a5b5",
    "#e0559f",
    "#d9731a",
    "#7fa31c",
    "#8a6b4d",
    "#6672d6",
)
_MOST_POINTS, _RATE_BINS = 120, 40
_STOPS = """
SELECT episode, source = 'trigger', reason FROM stops
WHERE session = ? AND (is_label OR source = 'trigger')
AND uuid NOT IN (SELECT stop FROM retractions)
"""


def draw_learning(figure: Figure, reader: SessionReader) -> None:
    """The return with stops marked under it, and beside it the share of episodes stopped."""
    rows = [row for row in reader.episodes.values() if not row.evaluation]
    rows = [row for row in rows if row.ending != "unfinished"] or rows
    columns = [(r.episode, r.first_step + r.steps, r.task_return) for r in rows]
    numbers, ends, returns = np.array(columns).T
    logged = reader.log.query(_STOPS, reader.key)
    stops = np.array([row[:2] for row in logged], int).reshape(-1, 2)
    rate_bins, reasons = min(_RATE_BINS, 1 + len(rows) // 4), reader.info.reasons
    curve, rate = figure.subplots(1, 2, sharex=True)

    def binned(values: np.ndarray, bins: int) -> tuple[np.ndarray, np.ndarray]:
        places = ends * bins // (ends[-1] + 1)
        _, starts, counts = np.unique(places, return_index=True, return_counts=True)
        return ends[starts + counts - 1], np.add.reduceat(values, starts) / counts

    marker = "." if len(rows) < 30 else ""
    curve.plot(*binned(returns, _MOST_POINTS), color=_CURVE, linewidth=1.2, marker=marker)
    for automatic, colour, label in ((1, _AUTOMATIC, "automatic stop"), (0, _PRESS, "press")):
        stopped = np.isin(numbers, stops[stops[:, 1] == automatic, 0])
        if stopped.any():
            places = np.unique(ends[stopped] * 600 // (ends[-1] + 1)) * (ends[-1] + 1) / 600
            bottom, under = 0.035 * automatic, curve.get_xaxis_transform()
            curve.vlines(places, bottom, bottom + 0.035, colour, lw=0.8, transform=under)
            shares = binned(stopped.astype(float), rate_bins)
            rate.plot(*shares, color=colour, label=label, marker=".")
    named = [reason_named(reason, reasons) for *_, reason in logged]
    for name, colour in zip(reasons, _REASONS, strict=False):
        stopped = np.isin(numbers, stops[[one == name for one in named], 0])
        rate.plot(
            *binned(stopped.astype(float), rate_bins), color=colour, label=f"for {name}", ls="--"
        )
    curve.margins(y=0.12)
    curve.set(xlabel="steps", ylabel="return per episode", xlim=(0, None))
    rate.set(xlabel="steps", ylabel="episodes stopped", ylim=(-0.03, 1.03))
    rate.xaxis.set_major_formatter(EngFormatter(sep=""))
    rate.yaxis.set_major_formatter(PercentFormatter(1))
    if rate.lines:
        rate.legend(
            frameon=False,
            ncols=max(2, len(rate.lines) // 3),
            loc="lower center",
            bbox_to_anchor=(0.5, 0.98),
        )


def draw_reactions(figure: Figure, operators: dict[str, Operator]) -> None:
    axes = figure.subplots()
    longest = max(max(operator.reactions, default=0) for operator in operators.values())
    timed = {name: operator.reactions for name, operator in operators.items() if operator.reactions}
    bins = np.linspace(0, max(1.0, longest), 31).tolist()
    for times in timed.values():
        axes.hist(times, bins, alpha=0.6)
    axes.set(xlabel="seconds from the first bad state to the press", ylabel="presses")
    axes.legend(axes.containers, [name[:40] for name in timed], frameon=False)
