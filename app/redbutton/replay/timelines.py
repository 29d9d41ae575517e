"""The session's timeline, the episode's, and the trigger's score under it."""

import numpy as np
import pygame

from redbutton.replay.player import Player
from redbutton.ui import theme
from redbutton.ui.canvas import Canvas

LEGEND = (
    ("watched", theme.WATCHED),
    ("unwatched", theme.RAISED),
    ("press", theme.RED_LIGHT),
    ("decided", theme.YELLOW),
    ("automatic stop", theme.BLUE),
)


class Timelines:
    """`session` and `episode` are where each was last drawn."""

    def __init__(self, player: Player) -> None:
        self._player = player
        rows = list(player.reader.episodes.values())
        self._numbers = np.array([row.episode for row in rows])
        # The evaluation's steps are not training steps, but take their room all the same.
        evaluated = np.array([row.steps * row.evaluation for row in rows])
        self._starts = np.array([row.first_step for row in rows]) + evaluated.cumsum() - evaluated
        self._total = max(1, int(self._starts[-1]) + rows[-1].steps)
        self.session = self.episode = pygame.Rect()
        self._overview: tuple[object, pygame.Surface] | None = None

    def place_in_session(self, x: int) -> tuple[int, int]:
        """The episode and step under that pixel."""
        step = round(np.clip((x - self.session.left) / self.session.width, 0, 1) * self._total)
        index = max(0, int(self._starts.searchsorted(step, side="right")) - 1)
        return int(self._numbers[index]), step - int(self._starts[index])

    def step_in_episode(self, x: int) -> int:
        return round((x - self.episode.left) / self.episode.width * self._player.view.row.steps)

    def _session_image(self, size: tuple[int, int]) -> pygame.Surface:
        player, (width, height) = self._player, size
        key = (size, player.changes)
        if self._overview is None or self._overview[0] != key:
            image = pygame.Surface(size)
            image.fill(theme.RAISED)
            under = self._starts.searchsorted(np.arange(width) / width * self._total, side="right")
            watched = np.isin(self._numbers[under - 1], list(player.watched))
            for x in np.flatnonzero(watched).tolist():
                image.fill(theme.WATCHED, (x, 0, 1, height))
            episodes, steps, automatic = np.array(player.stops, int).reshape(-1, 3).T
            starts = self._starts.take(self._numbers.searchsorted(episodes), mode="clip")
            xs = (starts + steps) * (width - 2) // self._total
            for kind, colour in ((1, theme.BLUE), (0, theme.RED_LIGHT)):
                for x in np.unique(xs[automatic == kind]).tolist():
                    image.fill(colour, (x, height // 2 * kind, 2, height // 2))
            self._overview = (key, image)
        return self._overview[1]

    def _x(self, step: float) -> float:
        return self.episode.left + self.episode.width * step / max(1, self._player.view.row.steps)

    def _draw_episode(self, canvas: Canvas) -> None:
        view, bar, surface = self._player.view, self.episode, canvas.surface
        surface.fill(theme.BACKGROUND, bar)
        edges = np.flatnonzero(np.diff(view.watched, prepend=False, append=False)).tolist()
        spans = [(s.first_step, s.last_step, theme.RAISED) for s in view.stretches]
        spans += [(a, b - 1, theme.WATCHED) for a, b in zip(edges[::2], edges[1::2], strict=True)]
        for first, last, colour in spans:
            left, right = self._x(first), self._x(last) + 1
            surface.fill(colour, (left, bar.top, right - left, bar.height))
        for stop in view.stops:
            colour = theme.BLUE if stop.source == "trigger" else theme.RED_LIGHT
            marks = [(stop.shown_step, theme.MUTED if stop.retracted else colour)]
            if stop.uuid in view.decisions:
                marks.append((view.decisions[stop.uuid], theme.YELLOW))
            for step, shade in marks:
                left = self._x(step) - canvas.px(2)
                surface.fill(shade, (left, bar.top, canvas.px(4), bar.height))

    def _draw_scores(self, canvas: Canvas, rect: pygame.Rect) -> None:
        scores = self._player.view.scores
        if self._player.trigger is None:
            words = "No trigger is laid over this. F fits one."
            canvas.text(words, theme.SMALL, theme.MUTED, midleft=rect.midleft)
            return
        # The highest score of each pixel's steps, so that a brief stop still shows.
        starts = np.unique(np.linspace(0, len(scores) - 1, rect.width).astype(int))
        peaks = np.fmax.reduceat(scores, starts)
        heights = rect.centery - np.tanh(peaks) * rect.height / 2
        pygame.draw.line(canvas.surface, theme.LINE, rect.midleft, rect.midright)
        for index in range(1, len(starts)):
            if not np.isnan(peaks[index - 1 : index + 1]).any():
                start, end = ((self._x(starts[at]), heights[at]) for at in (index - 1, index))
                colour = theme.RED_LIGHT if peaks[index] > 0 else theme.MUTED
                pygame.draw.aaline(canvas.surface, colour, start, end)

    def draw(self, canvas: Canvas, rect: pygame.Rect) -> None:
        px, player = canvas.px, self._player
        canvas.panel(rect)
        left, width = rect.left + px(84), rect.width - px(100)
        self.session = pygame.Rect(left, rect.top + px(12), width, px(18))
        self.episode = self.session.move(0, px(28))
        scores = pygame.Rect(left, self.episode.bottom + px(8), width, px(40))
        bars = {"Session": self.session, "Episode": self.episode, "Trigger": scores}
        for name, bar in bars.items():
            canvas.text(name, theme.SMALL, theme.MUTED, midleft=(rect.left + px(14), bar.centery))
        canvas.surface.blit(self._session_image(self.session.size), self.session)
        self._draw_episode(canvas)
        self._draw_scores(canvas, scores)
        start = self._starts[self._numbers.searchsorted(player.view.number)]
        overall = left + width * (start + player.step) / self._total
        for x, top, bottom in (
            (overall, self.session.top, self.session.bottom),
            (self._x(player.step), self.episode.top, scores.bottom),
        ):
            canvas.surface.fill(theme.TEXT, (x, top - px(3), px(1.5), bottom - top + px(6)))
        x, y = left, rect.bottom - px(14)
        for name, colour in LEGEND:
            canvas.surface.fill(colour, (x, y - px(5), px(10), px(10)))
            label = canvas.label(name, theme.SMALL - 1, theme.MUTED)
            x = canvas.put(label, midleft=(x + px(15), y)).right + px(16)
