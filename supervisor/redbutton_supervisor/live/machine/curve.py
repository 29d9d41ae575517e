"""The return curve, in bounded memory."""

import operator
from typing import Any

from msgspec.structs import astuple, replace

from redbutton_supervisor.link.protocol import CurvePoint

_MOST_POINTS = 400


def _merged(first: CurvePoint, second: CurvePoint) -> CurvePoint:
    sums: Any = map(operator.add, astuple(first)[1:-1], astuple(second)[1:-1], strict=False)
    by_reason = tuple(map(operator.add, first.by_reason, second.by_reason, strict=False))
    return replace(CurvePoint(second.step, *sums), by_reason=by_reason)


class ReturnCurve:
    """One point for each episode at first; later, one for each equal stretch of steps."""

    def __init__(self) -> None:
        self.points: list[CurvePoint] = []
        self._stretch = 1

    def add(self, point: CurvePoint) -> None:
        self._append(point)
        while len(self.points) > _MOST_POINTS:
            self._stretch *= 2
            finer, self.points = self.points, []
            for old in finer:
                self._append(old)

    def _append(self, point: CurvePoint) -> None:
        if self.points and self.points[-1].step // self._stretch == point.step // self._stretch:
            self.points[-1] = _merged(self.points[-1], point)
        else:
            self.points.append(point)
