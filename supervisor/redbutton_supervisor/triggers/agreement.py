"""Whether a trigger and a person agreed about one episode."""

import math
from typing import Literal

from redbutton_supervisor.triggers.trigger import Trigger

Outcome = Literal["caught", "early", "missed", "false", "quiet", "unknown"]


def longest_reaction(trigger: Trigger, operator: str | None = None) -> float:
    """A press later than this after a state was not a reaction to it.

    For an operator whose delay the trigger has not measured, it allows for a slow one.
    """
    delays = [delay for name, delay in trigger.delays.items() if operator in (None, name)]
    return max((delay.median * math.exp(3 * delay.spread) for delay in delays), default=1.5)


def outcome(pressed: bool, lead: float | None, longest: float) -> Outcome:
    """`lead` is how long before the press, or before the watch ended, the trigger fired."""
    if lead is None:
        return "missed" if pressed else "quiet"
    if pressed:
        return "caught" if lead <= longest else "early"
    # With less than a usual reaction time left, the person may have been about to press.
    return "false" if lead > longest / 2 else "unknown"
