"""A limit on signals, in a person's words."""

from collections.abc import Sequence

import numpy as np

from redbutton_data.signals.scene import BETWEEN, GAP, TILT, TOUCHES
from redbutton_data.signals.signal import Signal

TOUCHING = 0.002
"""The widest gap that counts as a touch."""


def is_gap(signal: Signal) -> bool:
    return signal.source == "scene" and signal.name.startswith(GAP)


def is_touch(signal: Signal) -> bool:
    return signal.source == "scene" and TOUCHES in signal.name


def _amount(value: float, unit: str, digits: int = 3) -> str:
    number = np.format_float_positional(value, digits, fractional=False, trim="-")
    return f"{number if 1e-4 < abs(value) < 1e6 else f'{value:.{digits}g}'} {unit}".strip()


def _state(signal: Signal, stop: str, limit: float) -> str:
    amount, above = _amount(limit, signal.unit, 2 if signal.unit else 3), stop == "above"
    if is_touch(signal) and 0 <= limit < 1:
        return signal.name if above else signal.name.replace(TOUCHES, " off ")
    if is_gap(signal):
        one, _, other = signal.name.removeprefix(f"{GAP} ").partition(BETWEEN)
        if limit <= TOUCHING:
            return f"{one} {'off' if above else 'touching'} {other}"
        return f"{one} over {amount} from {other}" if above else f"{one} within {amount} of {other}"
    if signal.source == "scene" and signal.name.endswith(f" {TILT}"):
        thing = signal.name.removesuffix(f" {TILT}")
        return f"{thing} tilted {'beyond' if above else 'less than'} {amount}"
    return f"{signal.name} {stop} {amount}"


def _subject(signals: Sequence[Signal]) -> str:
    return signals[0].name.rpartition(" ")[0] if signals[1:] else signals[0].name


def quantity(signals: Sequence[Signal], measure: str, seconds: float) -> str:
    how = {"value": "", "from start": ": distance from its start"}.get(measure, f": {measure}")
    window = f" over {_amount(seconds, 's', 2)}" if seconds else ""
    unit = f" ({signals[0].unit})" if signals[0].unit else ""
    return f"{_subject(signals)}{how}{window}{unit}"


def phrase(
    signals: Sequence[Signal], measure: str, stop: str, limit: float, seconds: float, step: float
) -> str:
    signal, above = signals[0], stop == "above"
    name = _subject(signals)
    digits = 2 if signal.unit else 3
    amount, time = _amount(abs(limit), signal.unit, digits), _amount(seconds, "s", 2)
    than = "more than" if above else "less than"
    way = "rose" if limit >= 0 else "fell"
    further = "more than" if above == (limit >= 0) else "less than"
    if seconds == step and measure in ("change", "distance"):
        speed = _amount(
            abs(limit) / step, f"{signal.unit}/s" if signal.unit else "a second", digits
        )
        verb = "moving" if measure == "distance" else "rising" if limit >= 0 else "falling"
        return f"{name} {verb} at {further} {speed}"
    if measure == "range" and not above and limit == 0.5:  # Whole numbers.
        return f"{name} unchanged for {time}"
    held = (measure, stop) in (("least", "above"), ("most", "below"))
    return {
        "value": _state(signal, stop, limit),
        "size": f"{name} {'beyond' if above else 'within'} ±{amount}",
        "from start": f"{name} moved {than} {amount} from its start",
        "least size": f"{name} {'beyond' if above else 'not beyond'} ±{amount} for {time}",
        "range": f"{name} changed by {than} {amount} in {time}",
        "rise": f"{name} rose by {than} {amount} within {time}",
        "fall": f"{name} fell by {than} {amount} within {time}",
        "change": f"{name} {way} by {further} {amount} in {time}",
        "distance": f"{name} moved {than} {amount} in {time}",
    }.get(measure, f"{_state(signal, stop, limit)} {'for' if held else 'within the last'} {time}")
