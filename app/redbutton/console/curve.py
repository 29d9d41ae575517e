"""The return curve, with stops marked under it."""

import math
from collections.abc import Sequence

import pygame

from redbutton.ui import theme
from redbutton.ui.canvas import Canvas
from redbutton_supervisor.link.protocol import CurvePoint


def draw_curve(canvas: Canvas, rect: pygame.Rect, points: Sequence[CurvePoint]) -> None:
    px = canvas.px
    canvas.panel(rect)
    inner = rect.inflate(-px(24), -px(14))
    title = canvas.text("Return per episode", theme.SMALL, theme.MUTED, topleft=inner.topleft)
    x = inner.right
    for name, colour in (("automatic stop", theme.BLUE), ("press", theme.RED_LIGHT)):
        x = canvas.text(name, theme.SMALL, theme.MUTED, topright=(x, inner.top)).left
        pygame.draw.rect(canvas.surface, colour, (x - px(9), title.centery - px(4), px(3), px(9)))
        x -= px(24)
    points = [point for point in points if math.isfinite(point.total_return)]
    if not points:
        canvas.text("No episode has ended yet", theme.SMALL, theme.MUTED, center=rect.center)
        return

    plot = pygame.Rect(inner.left + px(52), title.bottom + px(10), 0, 0)
    plot.size = inner.right - plot.left, inner.bottom - px(14) - plot.top
    means = [point.total_return / point.episodes for point in points]
    low, high = min(means), max(means)
    high = high if high > low else low + 1
    for value, y in ((low, plot.bottom), (high, plot.top)):
        pygame.draw.line(canvas.surface, theme.LINE, (plot.left, y), (plot.right, y))
        text = f"{value:,.0f}" if 100 <= abs(value) < 1e5 else f"{value:.2g}"
        canvas.text(text, theme.SMALL - 1, theme.MUTED, midright=(plot.left - px(6), y))
    last_step = max(1, points[-1].step)
    line = []
    for point, mean in zip(points, means, strict=True):
        x = plot.left + round(plot.width * point.step / last_step)
        line.append((x, plot.bottom - plot.height * (mean - low) / (high - low)))
        if point.presses or point.automatic_stops:
            colour = theme.RED_LIGHT if point.presses else theme.BLUE
            if any(point.by_reason):
                colour = theme.REASONS[point.by_reason.index(max(point.by_reason))]
            pygame.draw.rect(canvas.surface, colour, (x - px(2), plot.bottom + px(5), px(2), px(9)))
    if len(line) > 1:
        pygame.draw.aalines(canvas.surface, theme.TEXT, False, line)
    canvas.dot(line[-1], 3, theme.TEXT)
