"""A trigger from the presses in watched episodes."""

from collections.abc import Sequence

from redbutton_data.episodes import Watch
from redbutton_data.errors import RedbuttonError
from redbutton_data.spaces import Space
from redbutton_supervisor.fitting.likelihood import Evidence
from redbutton_supervisor.fitting.readable import fit_box, fit_table
from redbutton_supervisor.triggers.trigger import Trigger

FEWEST_PRESSES = 3


def fit_presses(
    watches: Sequence[Watch], env_id: str, space: Space, sessions: list[str]
) -> Trigger:
    presses = sum(watch.pressed for watch in watches)
    if presses < FEWEST_PRESSES:
        raise RedbuttonError(f"a trigger needs at least {FEWEST_PRESSES} presses, not {presses}")
    evidence = Evidence(watches)
    rule, delays = fit_table(evidence) if space.discrete else fit_box(evidence)
    if not rule.words(space):
        raise RedbuttonError(f"the {presses} presses so far share no pattern")
    origin = {
        "sessions": sessions,
        "presses": presses,
        "delays": {
            operator: {"median": round(delay.median, 3), "spread": delay.spread}
            for operator, delay in zip(evidence.operators, delays, strict=True)
        },
    }
    return Trigger(env_id, space, [rule], origin)
