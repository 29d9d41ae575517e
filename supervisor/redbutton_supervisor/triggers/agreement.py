"""Whether a trigger and a person agreed about one episode."""

import math
from typing import Literal, NamedTuple

import numpy as np

from redbutton_data.episodes import EXACT_DELAY, Trajectory, Watch
from redbutton_supervisor.triggers.recorded import scores_of
from redbutton_supervisor.triggers.trigger import Delay, Trigger

LONGEST_REACTION = 2.5
Match = Literal["caught", "early", "missed", "false", "quiet", "unknown"]


def longest_reaction(trigger: Trigger, operator: str | None = None) -> float:
    """A press later than this after a state was not a reaction to it.

    For an operator whose delay the trigger has not measured, it allows for a slow one.
    """
    delays = [delay for name, delay in trigger.delays.items() if operator in (None, name)]
    slowest = (delay.median * math.exp(3 * delay.spread) for delay in delays)
    return min(max(slowest, default=1.5), LONGEST_REACTION)


def first_stop(trigger: Trigger, trajectory: Trajectory) -> int | None:
    stops = np.flatnonzero(scores_of(trigger, trajectory) > 0)
    return int(stops[0]) if len(stops) else None


class Verdict(NamedTuple):
    match: Match
    frame: int | None
    """The first frame at which the trigger had fired."""
    lead: float | None


def verdict(trigger: Trigger, watch: Watch) -> Verdict:
    step, longest = first_stop(trigger, watch.trajectory), longest_reaction(trigger, watch.operator)
    if step is None or step > watch.steps[-1]:
        return Verdict(match_of(watch.pressed, None, longest), None, None)
    frame = int(watch.steps.searchsorted(step))
    lead = watch.until - float(watch.times[frame])
    return Verdict(match_of(watch.pressed, lead, longest), frame, lead)


def decision_frame(trigger: Trigger | None, watch: Watch) -> int:
    """The likeliest frame at which a press was decided on.

    That is where the trigger fired if it explains the press, and else one reaction time earlier.
    """
    if trigger is not None and (judged := verdict(trigger, watch)).match == "caught":
        return judged.frame or 0
    if watch.exact:
        return int(abs(watch.lags - EXACT_DELAY).argmin())
    delay = trigger.delays.get(watch.operator, Delay()) if trigger else Delay()
    return int(abs(watch.lags - delay.median).argmin())


def match_of(pressed: bool, lead: float | None, longest: float) -> Match:
    """`lead` is how long before the press, or before the watch ended, the trigger fired."""
    if lead is None:
        return "missed" if pressed else "quiet"
    if pressed:
        return "caught" if lead <= longest else "early"
    # With less than a usual reaction time left, the person may have been about to press.
    return "false" if lead > longest / 2 else "unknown"
