"""The state of a session's final evaluation."""

from dataclasses import dataclass

_KEPT_EPISODES, _KEPT_BYTES = 10, 10 << 20
"""How much of an unwatched evaluation is stored for the replay."""


class EvaluationSkipped(Exception):
    """Raised from `step` or `reset` once an operator has asked to skip the rest."""


@dataclass
class Evaluation:
    episodes: int
    step_limit: int
    started: int = 0
    skipped: bool = False
    stored_bytes: int = 0

    @property
    def stores_steps(self) -> bool:
        return self.started <= _KEPT_EPISODES and self.stored_bytes <= _KEPT_BYTES
