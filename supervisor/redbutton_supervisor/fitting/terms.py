"""The terms that a limit may be put on, and how likely a person is to mean each."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from redbutton_data.signals.scene import PLACE, TILT
from redbutton_data.signals.signal import Signal
from redbutton_supervisor.fitting.signal_table import SignalTable
from redbutton_supervisor.triggers.kinds.box import Side
from redbutton_supervisor.triggers.phrases import is_gap, is_touch

Form = tuple[str, Side]

# The prior share of each form, among those of one signal or of one thing's place.
NOW: dict[Form, float] = {
    ("value", "above"): 0.26,
    ("value", "below"): 0.26,
    ("size", "above"): 0.16,
    ("from start", "above"): 0.01,
}
SPEED: dict[Form, float] = {
    ("change", "above"): 0.01,
    ("change", "below"): 0.01,
    ("distance", "above"): 0.01,
}
OVER_TIME: dict[Form, float] = {
    ("least", "above"): 0.04,
    ("most", "below"): 0.04,
    ("least size", "above"): 0.03,
    ("range", "below"): 0.04,
    ("rise", "above"): 0.02,
    ("fall", "above"): 0.02,
    ("change", "above"): 0.01,
    ("change", "below"): 0.02,
    ("distance", "below"): 0.01,
}
PLACE_NOW: dict[Form, float] = {("from start", "above"): 0.05}
PLACE_SPEED: dict[Form, float] = {("distance", "above"): 0.05}
PLACE_OVER_TIME: dict[Form, float] = {
    ("distance", "below"): 0.15,
    ("distance", "above"): 0.05,
    ("range", "below"): 0.15,
}

WINDOW_SECONDS = (0.25, 0.5, 1.0, 1.5, 2.2, 3.3, 5.0)
"""Those that are screened. The search goes on from the best to the windows between."""
_SOURCE_WEIGHTS = {
    "observation": 24,
    "user": 12,
    "scene": 1,
    "info": 2,
    "reward": 0.5,
    "action": 0.2,
}
_MOST_FAVOURED = 24
"""More observed values than this share the favour, or one of hundreds would fit by luck."""
_ALIKE = 0.99999


class Term(NamedTuple):
    rows: tuple[int, ...]
    """Of the table: one signal, or the parts of a place."""
    measure: str
    stop: Side
    steps: int = 0

    @property
    def family(self) -> Term:
        """The same for all its windows."""
        return self._replace(steps=min(self.steps, 2))


def _copies(table: SignalTable, varies: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """Which signals only repeat an earlier one, as a body's height may an observed value."""
    values = table.values[varies, :: 1 + table.values.shape[1] // 4000].astype(float)
    values -= values.mean(axis=1, keepdims=True)
    values /= np.linalg.norm(values, axis=1, keepdims=True) + 1e-300
    repeats = np.zeros(len(varies), bool)
    repeats[varies] = np.tril(abs(values @ values.T) > _ALIKE, -1).any(axis=1)
    return repeats & [signal.source != "observation" for signal in table.signals]


def _places(table: SignalTable) -> Iterator[tuple[int, ...]]:
    rows = {s.name: row for row, s in enumerate(table.signals) if s.source == "scene"}
    for thing in (name.removesuffix(" x") for name in rows if name.endswith(" x")):
        yield tuple(rows[name] for axis in PLACE if (name := f"{thing} {axis}") in rows)


def _sideways_weight(signal: Signal) -> float:
    """People mind more how a thing stands than where along the floor it is."""
    quantity = signal.name.rpartition(" ")[2] if signal.source == "scene" else ""
    return {"x": 0.5, "y": 0.5, TILT: 2.0}.get(quantity, 1.0)


def subjects(table: SignalTable) -> dict[tuple[int, ...], float]:
    """The log-prior of each signal and place that varies, the likeliest first.

    A person cannot judge a value that jitters, so of two that fit alike the smooth one wins. So
    does one that the learner observes.
    """
    smoothness = table.smoothness()
    varies = smoothness > 0
    if not varies.any():
        return {}
    observed = np.array([signal.source == "observation" for signal in table.signals])
    typical = np.quantile(smoothness[varies], 0.75)
    # A touch or a flag in `info` is sudden, and no harder to see for that.
    sudden = [is_touch(s) or is_gap(s) or s.source in ("info", "user") for s in table.signals]
    weights = np.where(sudden, np.maximum(smoothness / typical, 0.5), smoothness / typical)
    weights = np.minimum(weights, np.where(observed, 4, 2))
    weights *= [_SOURCE_WEIGHTS[signal.source] for signal in table.signals]
    weights *= [_sideways_weight(signal) for signal in table.signals]
    weights[observed] *= min(1, _MOST_FAVOURED / max(1, (observed & varies).sum()))
    kept = np.flatnonzero(varies & ~_copies(table, varies)).tolist()
    found: dict[tuple[int, ...], float] = {(row,): float(weights[row]) for row in kept}
    found |= {
        rows: float(weights[[*rows]].max())
        for rows in _places(table)
        if rows[1:] and varies[[*rows]].any()
    }
    total = sum(found.values())
    return {
        rows: math.log(found[rows] / total) for rows in sorted(found, key=found.__getitem__)[::-1]
    }


def forms_of(term_rows: int, steps: int) -> dict[Form, float]:
    """For one signal or a place, with no window, that of a speed, or a longer one."""
    choices = (
        (NOW, SPEED, OVER_TIME) if term_rows == 1 else (PLACE_NOW, PLACE_SPEED, PLACE_OVER_TIME)
    )
    return choices[min(steps, 2)]
