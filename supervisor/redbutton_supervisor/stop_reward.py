"""What a stop pays the learner."""

import math

import numpy as np

from redbutton_data.errors import RedbuttonError

MEASURED_STEPS = 1000


class StopReward:
    """The value of typically bad steps for ever: min(0, bad reward) / (1 - gamma).

    Paying more would make the learner seek the button where rewards are negative. Paying the
    worst step's reward would punish the innocent moves that late presses land on. With no
    stated bad reward, the lower quartile of the first 1,000 steps stands in.
    """

    def __init__(
        self,
        gamma: float,
        *,
        time_limit: int | None = None,
        bad_reward: float | None = None,
        fixed: float | None = None,
    ) -> None:
        if not 0 <= gamma <= 1:
            raise RedbuttonError(f"gamma must be between 0 and 1, not {gamma}")
        if fixed is not None and not math.isfinite(fixed):
            raise RedbuttonError(f"the stop reward must be a finite number, not {fixed}")
        if fixed is None and bad_reward is not None and bad_reward >= 0:
            fixed = 0.0
        if gamma == 1 and time_limit is None and fixed is None:
            raise RedbuttonError("with gamma 1 and no time limit, the stop reward must be given")
        self._horizon = 1 / (1 - gamma) if gamma < 1 else float(time_limit or 0)
        self._rewards: list[float] = []
        self._fixed = fixed
        if fixed is None and bad_reward is not None:
            self._fixed = bad_reward * self._horizon

    @property
    def settled(self) -> bool:
        return self._fixed is not None

    @property
    def value(self) -> float:
        if self._fixed is not None:
            return self._fixed
        if not self._rewards:
            return 0.0
        return min(0.0, float(np.quantile(self._rewards, 0.25))) * self._horizon

    def observe(self, reward: float) -> None:
        if self._fixed is None and math.isfinite(reward):
            self._rewards.append(reward)
            if len(self._rewards) == MEASURED_STEPS:
                self._fixed = self.value
