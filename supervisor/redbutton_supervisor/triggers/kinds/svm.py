"""Measures minus the logarithm of a one-class SVM's sum of Gaussian kernels."""

from typing import Any, Self

import numpy as np

from redbutton_data.spaces import Space
from redbutton_supervisor.triggers.features import (
    fit_features,
    matrix,
    sample_rows,
    transform,
    vector,
)
from redbutton_supervisor.triggers.judging import Floats, Plain, minus_log_sum_exp
from redbutton_supervisor.triggers.kinds.neighbours import Neighbours, NeighboursJudge, most_points
from redbutton_supervisor.triggers.rule import Episodes, Positive, Vector, require


class SvmJudge(NeighboursJudge):
    def __init__(self, rule: Plain) -> None:
        super().__init__(rule)
        self._log_weights, self._gamma = np.array(rule["log_weights"]), rule["gamma"]

    def measure(self, features: Floats) -> Any:
        exponents = self._log_weights - self._gamma * self._squared_distances(features)
        return minus_log_sum_exp(exponents)


class Svm(Neighbours, frozen=True):
    log_weights: Vector
    gamma: Positive

    def check_model(self, width: int) -> None:
        super().check_model(width)
        require(len(self.log_weights) == len(self.points), "it needs one weight for each point")

    @classmethod
    def fit(cls, episodes: Episodes, space: Space, most: int | None = None) -> Self:
        from sklearn.svm import OneClassSVM

        features = fit_features(episodes, space)
        width = len(features.mean)
        rows = transform(features, sample_rows(episodes, 5 * most_points(width)))
        gamma = 1 / width
        svm = OneClassSVM(gamma=gamma, nu=0.05).fit(rows)
        heaviest = np.argsort(-svm.dual_coef_[0])[: most or most_points(width)]
        weights = svm.dual_coef_[0, heaviest]
        points = matrix(svm.support_vectors_[heaviest])
        return cls(features, 0.0, 1.0, points, vector(np.log(weights / weights.sum())), gamma)
