"""What a user can ask of a fit."""

import math

import msgspec

from redbutton_data.errors import RedbuttonError

KINDS = (
    "auto",
    "table",
    "box",
    "network",
    "time",
    "visits",
    "state-action",
    "neighbours",
    "mixture",
    "svm",
    "autoencoder",
)


class FitOptions(msgspec.Struct, frozen=True, omit_defaults=True):
    """All but `kind` concern demonstrations."""

    kind: str = "auto"
    allowance: float = 0.05
    """Discrete states: Algorithm 1's xi. Otherwise the share of expert episodes to stop."""
    quantile: float = 0.0
    """For a box: the share of values left outside each face, before the margin."""
    margin: float | None = None
    """For a box: its widening in standard deviations. None sets it by the allowance."""
    window: int | None = None
    """For `time`: the steps that share one set."""

    def __post_init__(self) -> None:
        if self.kind not in KINDS:
            raise RedbuttonError(f"unknown kind {self.kind!r}; choose from {', '.join(KINDS)}")
        if not 0 <= self.allowance < math.inf:
            raise RedbuttonError(f"the allowance must be 0 or more, not {self.allowance}")
        if not 0 <= self.quantile < 0.5:
            raise RedbuttonError(f"the quantile must be from 0 to under 0.5, not {self.quantile}")
        if self.margin is not None and not math.isfinite(self.margin):
            raise RedbuttonError(f"the margin must be a finite number, not {self.margin}")
        if self.window is not None and self.window < 1:
            raise RedbuttonError(f"the window must be at least 1 step, not {self.window}")
