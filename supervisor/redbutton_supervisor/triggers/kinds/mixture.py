"""Measures minus the log-density of a Gaussian mixture."""

import warnings
from typing import Annotated, Any, Self

import msgspec
import numpy as np

from redbutton_data.errors import RedbuttonError
from redbutton_data.spaces import Space
from redbutton_supervisor.triggers.features import (
    Layer,
    fit_features,
    layer,
    sample_rows,
    transform,
    vector,
)
from redbutton_supervisor.triggers.judging import Floats, MeasuredJudge, Plain, minus_log_sum_exp
from redbutton_supervisor.triggers.kinds.neighbours import MOST_STORED_VALUES
from redbutton_supervisor.triggers.measured import Measured
from redbutton_supervisor.triggers.rule import Episodes, Vector, require

_WIDEST_MIXTURE = 128


class MixtureJudge(MeasuredJudge):
    def __init__(self, rule: Plain) -> None:
        super().__init__(rule)
        self._log_weights = np.array(rule["log_weights"])
        self._whiten, self._shift = (np.array(rule["whiten"][n]) for n in ("weights", "biases"))

    def measure(self, features: Floats) -> Any:
        whitened = features @ self._whiten + self._shift
        squares = np.square(whitened).reshape(len(features), len(self._log_weights), -1).sum(axis=2)
        return minus_log_sum_exp(self._log_weights - squares / 2)


class Mixture(Measured, frozen=True):
    log_weights: Annotated[Vector, msgspec.Meta(min_length=1)]
    """Of each component, with its normalising constant."""
    whiten: Layer
    """Maps a state to every component's standard normal at once."""

    def check_model(self, width: int) -> None:
        require(self.whiten.check(width) == width * len(self.log_weights), "it is misshapen")

    @classmethod
    def fit(cls, episodes: Episodes, space: Space) -> Self:
        from sklearn.mixture import GaussianMixture

        features = fit_features(episodes, space)
        width = len(features.mean)
        if width > _WIDEST_MIXTURE:
            raise RedbuttonError(
                f"a mixture takes at most {_WIDEST_MIXTURE} values, not {width}; use an autoencoder"
            )
        rows = transform(features, sample_rows(episodes, 10_000))
        components = max(1, min(12, len(rows) // (20 * width), 4 * MOST_STORED_VALUES // width**2))
        with warnings.catch_warnings(
            action="ignore"
        ):  # A rough fit serves as well as a converged one.
            model = GaussianMixture(components, reg_covar=0.01, max_iter=30, random_state=0).fit(
                rows
            )
        factors = model.precisions_cholesky_
        log_weights = np.log(model.weights_) + np.log(np.diagonal(factors, 0, 1, 2)).sum(axis=1)
        shifts = -np.einsum("kd,kde->ke", model.means_, factors)
        return cls(
            features, 0.0, 1.0, vector(log_weights), layer(np.hstack(factors), shifts.ravel())
        )
