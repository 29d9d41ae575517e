"""What a user can ask of a fit."""

from dataclasses import dataclass

from redbutton_data.errors import RedbuttonError
from redbutton_supervisor.options import Options, option
from redbutton_supervisor.triggers.kinds import SELF_FITTING

PRESS_KINDS = ("table", "box", "readable", "network")
_DEMONSTRATION_KINDS = ("table", "box", "time", "visits", "state-action", *SELF_FITTING)
KINDS = tuple(dict.fromkeys(("auto", *PRESS_KINDS, *_DEMONSTRATION_KINDS)))


@dataclass(frozen=True)
class FitOptions(Options):
    """All but `kind` concern demonstrations."""

    kind: str = option(
        "auto",
        f"From presses: {', '.join(PRESS_KINDS)}. "
        f"From demonstrations: {', '.join(_DEMONSTRATION_KINDS)}.",
    )
    allowance: float = option(
        0.05, "The share of expert episodes to stop; for discrete states, the paper's xi.", least=0
    )
    quantile: float = option(
        0.0, "For a box: the share left outside each face.", least=0, below=0.5
    )
    margin: float | None = option(None, "For a box: widen by this many standard deviations.")
    window: int | None = option(None, "For time: the steps that share a set.", least=1)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.kind not in KINDS:
            raise RedbuttonError(f"unknown kind {self.kind!r}; choose from {', '.join(KINDS)}")
