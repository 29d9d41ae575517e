"""What a user should know of a fitted trigger before relying on it."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from redbutton_data.episodes import Watch
from redbutton_supervisor.triggers.agreement import verdict
from redbutton_supervisor.triggers.trigger import Trigger

_FEWEST_WORTH_A_WORD = 3
_MOST_FALSE_SHARE, _OVERLOOKED_SHARE = 1 / 3, 0.2
_MOST_UNEXPLAINED_SHARE = 0.12


def _unobserved(trigger: Trigger) -> str | None:
    hidden = [repr(s.name) for s in trigger.inputs if s.source not in ("action", "reward")]
    lacks = [", ".join(hidden)] if hidden else []
    lacks += ["the past"] if trigger.window or trigger.reads_start else []
    if not lacks:
        return None
    return (
        f"the rule reads {' and '.join(lacks)}, which the learner does not observe, so it can "
        "obey only as far as its observation foretells a stop"
    )


def review(trigger: Trigger, watches: Sequence[Watch]) -> dict[str, Any]:
    """For its origin. The counts are of the episodes that it was fitted on."""
    matches = [verdict(trigger, watch).match for watch in watches]
    counts, presses = Counter(matches), sum(watch.pressed for watch in watches)
    unexplained, false = presses - counts["caught"], counts["false"]
    let_run, doubt, unmet = false + counts["quiet"], None, None
    # Where nearly every episode is bad, most of those that drew no press were only overlooked.
    if false >= max(_FEWEST_WORTH_A_WORD, _MOST_FALSE_SHARE * let_run, _OVERLOOKED_SHARE * presses):
        doubt = (
            f"the trigger would have stopped {false} of the {let_run} episodes that were let run"
        )
    if (missed := counts["missed"]) >= max(_FEWEST_WORTH_A_WORD, _MOST_UNEXPLAINED_SHARE * presses):
        unmet = (
            f"no rule fires before {missed} of the {presses} presses; if they were for another "
            "objection, press for it some more, best under a name of its own (--reason)"
        )
    reasons: dict[str, dict[str, int]] = {}
    for watch, match in zip(watches, matches, strict=True):
        if watch.reason:
            tally = reasons.setdefault(watch.reason, {"presses": 0, "explained": 0})
            tally["presses"] += 1
            tally["explained"] += match == "caught"
    cautions = list(filter(None, (doubt, unmet, _unobserved(trigger))))
    return {"unexplained": unexplained, "reasons": reasons, "doubt": doubt, "cautions": cautions}
