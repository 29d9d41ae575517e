"""What a task tells the wrapper about itself."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

OperatorRule = Callable[[np.ndarray], Any]
"""Whether an operator objects to a flattened observation."""
EnvRule = Callable[[Any], Any]
"""Whether they object to an environment as it is now."""


@dataclass(frozen=True)
class TaskProfile:
    advice: str = "Stop it when it does something useless or dangerous."
    """One line that tells an operator what to stop."""
    state_names: tuple[str, ...] = ()
    rule: OperatorRule | None = None
    """What the simulated operator objects to."""
    env_rule: EnvRule | None = None
    """The like, where that is not in the observation."""
    bad_reward: float | None = None
    """The reward of a typically bad step. None has it measured."""
    speed: float = 1.0
    """The pace to start watching at, as a multiple of real time."""
