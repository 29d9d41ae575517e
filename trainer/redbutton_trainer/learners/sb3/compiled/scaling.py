"""Standardising the observations, in a way that can be folded into a network's first layer."""

from collections.abc import Callable

import numpy as np

from redbutton_trainer.learners.sb3.compiled.kernels import Array

_RENEWED_EVERY, _RENEWED_UNTIL = 500, 10_000
_FURTHEST = 20.0
"""In standard deviations. A first layer cannot clip, so a value beyond this widens its scale."""
_FINEST = 1e-4
"""As a share of a value's mean. A finer scale would be lost to rounding when it is folded in."""


class Scaling:
    """Unless it `adapts`, it changes nothing."""

    def __init__(self, size: int, *, adapts: bool) -> None:
        self.adapts = adapts
        self.means, self.weights = np.zeros(size, np.float32), np.ones(size, np.float32)

    def __call__(self, states: Array) -> Array:
        return (states - self.means) * self.weights

    def follow(
        self, stored: Callable[[], Array], newest: Array, done: int, learning_starts: int
    ) -> None:
        """`stored` gives all the states so far, after `done` steps."""
        if not self.adapts or done < learning_starts:
            return
        if done == learning_starts or (done <= _RENEWED_UNTIL and done % _RENEWED_EVERY == 0):
            states = stored()
            means, spreads = states.mean(axis=0, dtype=float), states.std(axis=0, dtype=float)
            spreads = np.maximum(spreads, abs(states - means).max(axis=0) / _FURTHEST)
            self.means[:] = means
            self.weights[:] = 1 / np.where(spreads > 1e-12 + _FINEST * abs(means), spreads, 1.0)
        elif (sizes := abs(self(newest)[0])).max() > _FURTHEST:
            far = sizes > _FURTHEST
            self.weights[far] *= _FURTHEST / 2 / sizes[far]
