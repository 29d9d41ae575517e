"""What the kinds share that stop when some measure of the state passes a threshold."""

from collections.abc import Callable
from typing import Self

import numpy as np
from msgspec.structs import replace

from redbutton_data.spaces import Space
from redbutton_supervisor.triggers.features import Features
from redbutton_supervisor.triggers.rule import Arrival, Positive, Rule


class Measured(Rule, frozen=True):
    features: Features
    threshold: float
    spread: Positive
    """How much the measure usually varies: the unit of its score, and of loosening."""

    def check(self, size: int) -> None:
        self.features.check(size)
        self.check_model(len(self.features.mean))

    def check_model(self, width: int) -> None:
        raise NotImplementedError

    def widened(self, level: float) -> Self:
        return replace(self, threshold=self.threshold + self.spread * level)

    def rescaled(self, size_of: Callable[[Rule], float]) -> Self:
        return replace(self, spread=self.spread * size_of(self))

    def words(self, space: Space) -> list[str]:
        return [f"in states unlike the demonstrations (by {self.kind})"]

    def explain(self, values: list[float], arrival: Arrival) -> str | None:
        """Names the two values that would lower the score most if they were as usual."""
        why = super().explain(values, arrival)
        if why is None or self.features.blocks or len(values) > 256:
            return why
        usual = np.where(np.eye(len(values), dtype=bool), self.features.mean, values)
        culprits = np.argsort(arrival.judge.scores(usual, arrival.past))[:2]
        return " with ".join(f"{arrival.space.name(i)} at {values[i]:.3g}" for i in culprits)
