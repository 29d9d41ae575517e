"""The episode that is running."""

from dataclasses import dataclass

from redbutton_data.log.rows import Ending, EpisodeRow, StopRow


@dataclass(slots=True)
class Episode:
    number: int
    first_step: int
    evaluation: bool = False
    begun: int = 0
    """Actions started; one more than `steps` while the environment is stepping."""
    steps: int = 0
    task_return: float = 0.0
    ending: Ending | None = None
    stop: StopRow | None = None
    """The latch."""
    press: str | None = None
    """The first press that named it, even after its end, and when by `watched_seconds`."""
    pressed_at: float = 0.0

    def row(self) -> EpisodeRow:
        summary = (self.first_step, self.steps, self.task_return, self.ending or "unfinished")
        return EpisodeRow(self.number, 0, *summary, self.evaluation)
