"""The return curve, in bounded memory."""

from redbutton_supervisor.link.protocol import CurvePoint

_MOST_POINTS = 400


def _merged(first: CurvePoint, second: CurvePoint) -> CurvePoint:
    return CurvePoint(
        second.step,
        first.episodes + second.episodes,
        first.total_return + second.total_return,
        first.presses + second.presses,
        first.automatic_stops + second.automatic_stops,
    )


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
