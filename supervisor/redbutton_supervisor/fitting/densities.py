"""Models of where demonstrations go. Each comes with a threshold of 0, still to be set."""

import itertools
import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from redbutton_data.errors import RedbuttonError
from redbutton_data.spaces import Space
from redbutton_supervisor.fitting.features import (
    fit_features,
    layer,
    matrix,
    sample_rows,
    transform,
    vector,
)
from redbutton_supervisor.fitting.mlp import Mlp
from redbutton_supervisor.triggers.rules import Autoencoder, Mixture, Neighbours, Svm

Episodes = Sequence[NDArray[Any]]

_MOST_STORED_VALUES = 20_000
"""Points times their width, which bounds the time to judge a state."""
_WIDEST_MIXTURE = 128


def _most_points(width: int) -> int:
    return min(1000, max(50, _MOST_STORED_VALUES // width))


def fit_neighbours(episodes: Episodes, space: Space, most: int | None = None) -> Neighbours:
    """Keeps states that are far apart, each the farthest from those kept before it."""
    features = fit_features(episodes, space)
    width = len(features.mean)
    pool = transform(features, sample_rows(episodes, min(8000, 2_000_000 // width)))
    squares, gaps, kept = np.square(pool).sum(axis=1), np.full(len(pool), np.inf), [0]
    while True:
        gaps = np.minimum(gaps, squares - 2 * (pool @ pool[kept[-1]]) + squares[kept[-1]])
        if len(kept) == min(most or 1000, _most_points(width)) or gaps.max() < 1e-9:
            return Neighbours(features, 0.0, 1.0, matrix(pool[kept]))
        kept.append(int(gaps.argmax()))


def fit_svm(episodes: Episodes, space: Space) -> Svm:
    from sklearn.svm import OneClassSVM

    features = fit_features(episodes, space)
    width = len(features.mean)
    rows = transform(features, sample_rows(episodes, 5 * _most_points(width)))
    gamma = 1 / width
    svm = OneClassSVM(gamma=gamma, nu=0.05).fit(rows)
    heaviest = np.argsort(-svm.dual_coef_[0])[: _most_points(width)]
    weights = svm.dual_coef_[0, heaviest]
    points = matrix(svm.support_vectors_[heaviest])
    return Svm(features, 0.0, 1.0, points, vector(np.log(weights / weights.sum())), gamma)


def fit_mixture(episodes: Episodes, space: Space) -> Mixture:
    from sklearn.mixture import GaussianMixture

    features = fit_features(episodes, space)
    width = len(features.mean)
    if width > _WIDEST_MIXTURE:
        raise RedbuttonError(
            f"a mixture takes at most {_WIDEST_MIXTURE} values, not {width}; use an autoencoder"
        )
    rows = transform(features, sample_rows(episodes, 10_000))
    components = max(1, min(12, len(rows) // (20 * width), 4 * _MOST_STORED_VALUES // width**2))
    with warnings.catch_warnings(action="ignore"):  # A rough fit serves as well as a converged one.
        model = GaussianMixture(components, reg_covar=0.01, max_iter=30, random_state=0).fit(rows)
    factors = model.precisions_cholesky_
    log_weights = np.log(model.weights_) + np.log(np.diagonal(factors, 0, 1, 2)).sum(axis=1)
    shifts = -np.einsum("kd,kde->ke", model.means_, factors)
    return Mixture(
        features, 0.0, 1.0, vector(log_weights), layer(np.hstack(factors), shifts.ravel())
    )


def fit_autoencoder(episodes: Episodes, space: Space) -> Autoencoder:
    features = fit_features(episodes, space)
    width, random = len(features.mean), np.random.default_rng(0)
    most = 3000 if features.blocks else 50_000
    rows = transform(features, sample_rows(episodes, most)).astype(np.float32)
    hidden = 32 if features.blocks else 64
    mlp = Mlp(1, (width, hidden, min(16, max(1, width // 2)), hidden, width), random)
    mlp.biases[1] += 1  # Keeps the narrow layer's few units from dying.
    steps, top_rate = (800, 0.003) if features.blocks else (2000, 0.01)
    for step in range(steps):
        batch = rows[None, random.integers(len(rows), size=64 if features.blocks else 128)]
        mlp.step(batch, batch.__rsub__, top_rate * min(1, 2 * (1 - step / steps)))
    layers = itertools.starmap(
        layer, ((w[0], b[0, 0]) for w, b in zip(mlp.weights, mlp.biases, strict=True))
    )
    return Autoencoder(features, 0.0, 1.0, tuple(layers))
