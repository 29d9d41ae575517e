"""Measures the distance to the nearest stored point."""

from typing import Any, Self

import numpy as np

from redbutton_data.spaces import Space
from redbutton_supervisor.triggers.features import fit_features, matrix, sample_rows, transform
from redbutton_supervisor.triggers.judging import Floats, MeasuredJudge, Plain
from redbutton_supervisor.triggers.measured import Measured
from redbutton_supervisor.triggers.rule import Episodes, Matrix, require

MOST_STORED_VALUES = 20_000
"""Points times their width, which bounds the time to judge a state."""


def most_points(width: int) -> int:
    return min(1000, max(50, MOST_STORED_VALUES // width))


class NeighboursJudge(MeasuredJudge):
    def __init__(self, rule: Plain) -> None:
        super().__init__(rule)
        points = np.array(rule["points"])
        self._minus_twice, self._squares = -2 * points.T.copy(), np.square(points).sum(axis=1)

    def _squared_distances(self, features: Floats) -> Any:
        own = np.square(features).sum(axis=1, keepdims=True)
        return features @ self._minus_twice + self._squares + own

    def measure(self, features: Floats) -> Any:
        return np.sqrt(np.maximum(self._squared_distances(features).min(axis=1), 0))


class Neighbours(Measured, frozen=True):
    points: Matrix

    def check_model(self, width: int) -> None:
        require({len(point) for point in self.points} == {width}, "its points are misshapen")

    @classmethod
    def fit(cls, episodes: Episodes, space: Space, most: int | None = None) -> Self:
        """Keeps states that are far apart, each the farthest from those kept before it."""
        features = fit_features(episodes, space)
        width = len(features.mean)
        pool = transform(features, sample_rows(episodes, min(8000, 2_000_000 // width)))
        squares, gaps, kept = np.square(pool).sum(axis=1), np.full(len(pool), np.inf), [0]
        while True:
            gaps = np.minimum(gaps, squares - 2 * (pool @ pool[kept[-1]]) + squares[kept[-1]])
            if len(kept) == min(most or 1000, most_points(width)) or gaps.max() < 1e-9:
                return cls(features, 0.0, 1.0, matrix(pool[kept]))
            kept.append(int(gaps.argmax()))
