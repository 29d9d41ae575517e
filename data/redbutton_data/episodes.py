"""Episodes in the form that triggers are fitted from."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]


@dataclass(frozen=True)
class Watch:
    """What one operator saw of one episode, and whether they pressed.

    Only frames that were drawn while they watched are here: a state that nobody saw is no
    evidence either way. Times are seconds by the operator's own clock.
    """

    operator: str
    states: Floats
    """Shape (frames, values)."""
    times: Floats
    """When each frame appeared, rising."""
    until: float
    """The time of the press, or else the last moment at which one could have come."""
    pressed: bool
