"""What the presses bought: learning curves with and without the fitted trigger."""

import pygame

from redbutton.ui import theme
from redbutton.ui.canvas import Canvas
from redbutton.ui.theme import Colour
from redbutton_supervisor.link.protocol import Band, Payoff

_VERDICTS = {"helps": theme.GREEN, "hurts": theme.RED_LIGHT, "never fired": theme.AMBER}


def _draw_band(canvas: Canvas, xs: list[float], ys: list[list[float]], colour: Colour) -> None:
    mean, low, high = (list(zip(xs, values, strict=True)) for values in ys)
    shade = pygame.Color(colour).lerp(theme.PANEL, 0.7)
    pygame.draw.polygon(canvas.surface, shade, low + high[::-1])
    pygame.draw.aalines(canvas.surface, colour, False, mean)


def draw_payoff(canvas: Canvas, rect: pygame.Rect, payoff: Payoff) -> None:
    px = canvas.px
    canvas.panel(rect)
    inner = rect.inflate(-px(32), -px(28))
    colour = _VERDICTS.get(payoff.verdict, theme.AMBER)
    verdict = payoff.verdict if payoff.verdict in _VERDICTS else "may or may not help"
    words = f"Your trigger {verdict}"
    title = canvas.label(words, theme.HEADING, colour, bold=True, width=inner.width)
    y = canvas.put(title, topleft=inner.topleft).bottom + px(8)
    y = canvas.text(payoff.finding, width=inner.width, wrap=True, topleft=(inner.left, y)).bottom
    method = canvas.label(payoff.method, theme.SMALL, theme.MUTED, width=inner.width, wrap=True)
    bottom = canvas.put(method, bottomleft=inner.bottomleft).top - px(20)

    bands: dict[str, tuple[Band, Colour]] = {
        "with your trigger": (payoff.with_trigger, theme.GREEN),
        "without": (payoff.without_trigger, theme.MUTED),
    }
    x = inner.left
    for name, (_, shade) in bands.items():
        canvas.dot((x + px(4), bottom), 4, shade)
        x = canvas.text(name, theme.SMALL, midleft=(x + px(13), bottom)).right + px(18)
    plot = pygame.Rect(inner.left + px(44), y + px(22), inner.width - px(44), bottom - y - px(62))
    low = min(min(band.low) for band, _ in bands.values())
    high = max(low + 1e-9, *(max(band.high) for band, _ in bands.values()))
    for value, level in ((low, plot.bottom), (high, plot.top)):
        pygame.draw.line(canvas.surface, theme.LINE, (plot.left, level), (plot.right, level))
        text = f"{value:.2f}" if abs(value) < 10 else f"{value:.0f}"
        canvas.text(text, theme.SMALL - 1, theme.MUTED, midright=(plot.left - px(6), level))
    length = canvas.label(f"{payoff.steps[-1]:,.0f} steps", theme.SMALL - 1, theme.MUTED)
    canvas.put(length, topright=(plot.right, plot.bottom + px(5)))
    xs = [plot.left + plot.width * step / payoff.steps[-1] for step in payoff.steps]
    for band, shade in reversed(bands.values()):
        ys = [
            [plot.bottom - plot.height * (value - low) / (high - low) for value in values]
            for values in (band.mean, band.low, band.high)
        ]
        _draw_band(canvas, xs, ys, shade)
