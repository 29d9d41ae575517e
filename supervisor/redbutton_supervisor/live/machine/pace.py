"""When the environment in front may take its next step, while a person is watching."""

_MOST_CATCH_UP = 0.02


class Pace:
    def __init__(self, step_seconds: float, speed: float) -> None:
        self._step_seconds, self.speed = step_seconds, speed
        self.due = 0.0

    @property
    def period(self) -> float:
        """How long a frame stays up."""
        return self._step_seconds / self.speed

    def schedule_step(self, now: float) -> None:
        """Set the next step one period after the last, so that the learner's time counts."""
        on_time = self.due + self.period > now - _MOST_CATCH_UP
        self.due = (min(self.due, now) if on_time else now) + self.period
