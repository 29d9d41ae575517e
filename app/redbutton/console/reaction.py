"""The optional reaction check: twenty seconds of pressing when a light turns red."""

import random
import statistics

from redbutton.ui import theme
from redbutton.ui.canvas import Canvas

SECONDS = 20.0
_WAITS = (1.0, 2.4)
_QUICKEST, _SLOWEST = 0.1, 2.0
_FEWEST = 3


class ReactionCheck:
    """Times are passed in. A trial counts from when its light was really on the screen."""

    def __init__(self, now: float) -> None:
        self.seconds: list[float] = []
        self.cancelled = False
        self._ends_at = now + SECONDS
        self._note = ""
        self._next_trial(now + 1)

    def _next_trial(self, now: float) -> None:
        self._due_at = now + random.uniform(*_WAITS)
        self._lit_at: float | None = None

    def lit(self, now: float) -> bool:
        return now >= self._due_at

    def shown(self, drawn_at: float, now: float) -> None:
        """What was drawn for the moment `drawn_at` has just appeared."""
        if self._lit_at is None and self.lit(drawn_at):
            self._lit_at = now
        elif self._lit_at is not None and now - self._lit_at > _SLOWEST:
            self._note = "Missed."
            self._next_trial(now)

    def press(self, now: float) -> None:
        if self._lit_at is None or now - self._lit_at < _QUICKEST:
            self._note = "Too early: wait for red."
        else:
            self.seconds.append(now - self._lit_at)
            self._note = f"{self.seconds[-1]:.2f} s"
        self._next_trial(now)

    def over(self, now: float) -> bool:
        return self.cancelled or now >= self._ends_at

    @property
    def median(self) -> float | None:
        """None if the check does not count."""
        counts = not self.cancelled and len(self.seconds) >= _FEWEST
        return statistics.median(self.seconds) if counts else None

    def draw(self, canvas: Canvas, now: float) -> None:
        px, (x, y) = canvas.px, canvas.rect.center
        canvas.header("Reaction check")
        prompt = "Press your stop button when the light turns red"
        canvas.text(prompt, theme.TITLE, bold=True, midbottom=(x, y - px(210)))
        why = "It tells the fit roughly how late your presses come. Nothing is stopped."
        canvas.text(why, colour=theme.MUTED, midtop=(x, y - px(200)))
        canvas.dot((x, y), 130, theme.RED if self.lit(now) else theme.RAISED)
        canvas.text(self._note, theme.HEADING, midtop=(x, y + px(155)))
        left = canvas.label(f"{max(0.0, self._ends_at - now):.0f} s left", colour=theme.MUTED)
        canvas.put(left, midtop=(x, y + px(190)))
        canvas.key_hint("Esc", "cancel", px(theme.MARGIN), canvas.footer_y)
