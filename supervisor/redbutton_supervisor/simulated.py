"""A simulated operator, for tests, benchmarks and machines with no display."""

import math
import random

import numpy as np

from redbutton_data.errors import RedbuttonError
from redbutton_supervisor.profile import OperatorRule

_OVERLOOK_SECONDS = 3.0


class SimulatedOperator:
    """Presses a log-normal delay after first seeing a state that its rule objects to.

    Args:
        rule: Whether it objects to a flattened observation.
        delay: The median reaction time, in seconds.
        spread: The standard deviation of the delay's logarithm.
        miss_rate: The share of bad stretches that it overlooks, for up to three seconds.
        slip_rate: Presses for no reason, per second watched.
    """

    def __init__(
        self,
        rule: OperatorRule,
        *,
        seed: int | None = None,
        delay: float = 0.4,
        spread: float = 0.25,
        miss_rate: float = 0.05,
        slip_rate: float = 1 / 300,
    ) -> None:
        if not (delay >= 0 and spread >= 0 and 0 <= miss_rate <= 1 and slip_rate >= 0):
            raise RedbuttonError(
                "a simulated operator needs a delay, spread and slip rate of 0 or more and a miss "
                f"rate from 0 to 1, not {delay}, {spread}, {slip_rate} and {miss_rate}"
            )
        self.rule = rule
        rates = {"miss_rate": miss_rate, "slip_rate": slip_rate}
        self.settings = {"delay": delay, "spread": spread, **rates}
        self._random = random.Random(None if seed is None else f"operator {seed}")
        self._press_at = math.inf
        self._decided = False
        self._overlooking_until = -math.inf

    def start_episode(self, now: float) -> None:
        rate = self.settings["slip_rate"]
        self._press_at = now + self._random.expovariate(rate) if rate else math.inf
        self._decided = False
        self._overlooking_until = -math.inf

    def see(self, state: np.ndarray, now: float, until: float) -> float | None:
        """Look at a frame that is up from `now` to `until`; return the time of a press in it."""
        if not self._decided:
            self._consider(state, now)
        return self._press_at if self._press_at < until else None

    def _consider(self, state: np.ndarray, now: float) -> None:
        if not self.rule(state):
            self._overlooking_until = -math.inf
        elif now < self._overlooking_until:
            return
        elif self._random.random() < self.settings["miss_rate"]:
            self._overlooking_until = now + _OVERLOOK_SECONDS
        else:
            delay = self.settings["delay"] * self._random.lognormvariate(0, self.settings["spread"])
            self._press_at = min(self._press_at, now + delay)
            self._decided = True
