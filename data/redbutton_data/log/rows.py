"""One type for each table of the log. Fields are the table's columns, less `session`."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any, Literal, NamedTuple

import msgspec

from redbutton_data.spaces import Space

Source = Literal["human", "simulated", "relabelled", "trigger"]
Ending = Literal["terminated", "truncated", "stopped", "unfinished"]
DEMONSTRATOR = "demonstrator"
"""The setting that names who played a session of demonstrations."""


class SessionInfo(msgspec.Struct, frozen=True):
    uuid: str
    started_at: str
    env_id: str
    seed: int | None
    step_seconds: float
    """How long a step lasts on screen at speed 1."""
    hold_seconds: float
    """How long the last frame of an episode that ends by itself stays up."""
    observation_space: Space
    action_space: Space
    settings: dict[str, Any]
    versions: dict[str, str]

    @property
    def demonstrated(self) -> bool:
        return DEMONSTRATOR in self.settings

    @property
    def reasons(self) -> tuple[str, ...]:
        """The names that its operators could give their presses."""
        return tuple(map(str, self.settings.get("reasons") or ()))

    @property
    def order(self) -> tuple[str, str]:
        """Sorts sessions oldest first, and alike in every log."""
        return self.started_at, self.uuid

    def folder_beside(self, log: Path) -> Path:
        """Where this session's policy, triggers and films go."""
        return log.parent / re.sub(
            r"[^\w-]", "_", f"{self.env_id.rpartition('/')[2]}-{self.uuid[:8]}"
        )


class EpisodeRow(NamedTuple):
    episode: int
    actor: int
    first_step: int
    steps: int
    task_return: float
    ending: Ending
    evaluation: bool = False
    """Whether the finished policy played it. Its steps are not training steps."""


class StepRow(NamedTuple):
    """Step 0 is the state after the reset; step k is the k-th action and the state after it."""

    episode: int
    step: int
    observation: bytes
    action: bytes | None
    reward: float | None
    snapshot: bytes
    signals: bytes | None = None
    """Float32s, in the order of the session's latest `signals` event."""


class ConsoleRow(NamedTuple):
    console: int
    uuid: str
    operator: str
    simulated: bool
    afterwards: bool = False
    """Whether it was the replay, on which someone supervised a recorded episode."""


class FrameRow(NamedTuple):
    console: int
    episode: int
    step: int
    shown_at: float
    watched: bool


class StopRow(NamedTuple):
    uuid: str
    source: Source
    episode: int
    shown_step: int
    applied_episode: int | None = None
    applied_step: int | None = None
    is_label: bool = False
    operator: str | None = None
    device: str | None = None
    console_uuid: str | None = None
    pressed_at: float | None = None
    logged_at: float = 0.0
    reason: str | None = None


def reason_named(reason: str | None, names: Iterable[str]) -> str | None:
    """Which of a session's reasons a stop gives. A trigger's has its rule after a colon."""
    given = (name for name in names if f"{reason}: ".startswith(f"{name}: "))
    return max(given, key=len, default=None) if reason else None


class RetractionRow(NamedTuple):
    stop: str
    operator: str
    logged_at: float
    replaced_by: str | None = None


class EventRow(NamedTuple):
    logged_at: float
    total_steps: int
    kind: str
    detail: str


Row = EpisodeRow | StepRow | ConsoleRow | FrameRow | StopRow | RetractionRow | EventRow

TABLES: dict[type[Row], str] = {
    EpisodeRow: "episodes",
    StepRow: "steps",
    ConsoleRow: "consoles",
    FrameRow: "frames",
    StopRow: "stops",
    RetractionRow: "retractions",
    EventRow: "events",
}
