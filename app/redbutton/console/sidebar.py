"""The right-hand column: the button, the counts and the trigger."""

import functools

import pygame
from pygame import Rect

from redbutton.console import wording
from redbutton.console.machine.state import ConsoleState
from redbutton.ui import theme
from redbutton.ui.canvas import Canvas, render_text
from redbutton.ui.theme import Colour
from redbutton_supervisor.link.protocol import Status


@functools.lru_cache(maxsize=8)
def _button_image(radius: int, down: bool, live: bool) -> pygame.Surface:
    """A red mushroom head on a yellow collar."""
    image = pygame.Surface((2 * radius + 2, 2 * radius + 2))
    image.fill(theme.PANEL)

    def disc(colour: pygame.typing.ColorLike, share: float, drop: float) -> None:
        shown = pygame.Color(colour).lerp(theme.PANEL, 0 if live else 0.7)
        pygame.draw.aacircle(image, shown, (radius + 1, radius * (1 + drop) + 1), radius * share)

    lift = 0.015 if down else -0.05
    top = pygame.Color(theme.RED).lerp(theme.RED_DARK, 0.35 if down else 0)
    disc(theme.YELLOW, 1, 0)
    disc(theme.BACKGROUND, 0.83, 0.015)
    disc(theme.RED_DARK, 0.79, 0.02)
    for ring in range(24):
        disc(top.lerp(theme.RED_LIGHT, ring / 70), 0.78 * (1 - ring / 30), lift - ring / 110)
    word = render_text("STOP", round(radius * 0.34), theme.TEXT if live else theme.MUTED, True)
    image.blit(word, word.get_rect(center=(radius + 1, radius * (1 + lift) + 1)))
    return image


def draw_button(canvas: Canvas, rect: Rect, state: ConsoleState, now: float) -> Rect:
    """Returns where a click is a press."""
    px = canvas.px
    canvas.panel(rect)
    live = state.frame is not None or state.mode == "automatic"
    image = _button_image(px(104), state.button.engaged(now), live)
    button = canvas.put(image, midtop=(rect.centerx, rect.top + px(14)))
    words, width = wording.press_feedback(state, now), rect.width - px(20)
    title = canvas.label(words.title, theme.BODY + 1, words.colour, bold=True, width=width)
    below = canvas.put(title, midtop=(rect.centerx, button.bottom + px(12))).bottom
    detail = canvas.label(words.detail, theme.SMALL, theme.MUTED, width=width)
    canvas.put(detail, midtop=(rect.centerx, below + px(5)))
    return button


def draw_results(canvas: Canvas, rect: Rect, status: Status) -> None:
    px = canvas.px
    canvas.panel(rect)
    colour = theme.RED_LIGHT if status.failure else theme.GREEN
    canvas.panel(rect, colour, outline=px(1))
    inner = rect.inflate(-px(32), -px(28))
    title = canvas.label("Training has ended", theme.HEADING, colour, bold=True)
    y = canvas.put(title, topleft=inner.topleft).bottom + px(4)
    size, gap = (theme.BODY, 9) if len(status.results) <= 4 else (theme.SMALL, 4)
    for line in status.results:
        text = canvas.label(line, size, width=inner.width, wrap=True)
        y = canvas.put(text, topleft=(inner.left, y + px(gap))).bottom
    canvas.text("You can close this window.", theme.SMALL, theme.MUTED, bottomleft=inner.bottomleft)


def _clock(seconds: float) -> str:
    return f"{int(seconds) // 60}:{int(seconds) % 60:02d}"


def draw_counts(canvas: Canvas, rect: Rect, status: Status) -> None:
    px = canvas.px
    canvas.panel(rect)
    inner = rect.inflate(-px(32), -px(24))
    presses, watched = str(status.presses), _clock(status.watched_seconds)
    watched += f" / {_clock(status.seconds_budget)}" if status.seconds_budget else ""
    counts = {
        "Presses": f"{presses} / {status.press_budget}" if status.press_budget else presses,
        "Automatic stops": f"{status.automatic_stops:,}",
        "Watched": watched,
        "Speed": "full" if status.mode == "automatic" else f"{status.speed:.3g}×",
    }
    canvas.counts(inner, counts)
    bar = Rect(inner.left, inner.bottom - px(8), inner.width, px(6))
    planned = f" of {status.planned_steps:,}" if status.planned_steps else ""
    progress = f"{status.steps:,}{planned} steps · episode {max(0, status.episodes - 1):,}"
    text = canvas.label(progress, theme.SMALL - 1, theme.MUTED, width=inner.width + px(10))
    canvas.put(text, bottomleft=(bar.left, bar.top - px(8)))
    if status.planned_steps:
        canvas.panel(bar, theme.RAISED)
        bar.width = max(bar.height, round(bar.width * min(1, status.steps / status.planned_steps)))
        canvas.panel(bar, theme.BLUE)


def draw_trigger(canvas: Canvas, rect: Rect, status: Status, hand_over_key: str) -> None:
    px = canvas.px
    canvas.panel(rect)
    inner = rect.inflate(-px(32), -px(24))
    title_colour, colour = theme.TEXT, theme.MUTED
    if status.agreement and status.mode == "watching":
        title, detail, title_colour = wording.agreement_lines(status.agreement, hand_over_key)
        lines = [*detail.split("\n"), f"Its rule: {'; or '.join(status.agreement.words)}."]
    elif status.trigger and status.trigger.lifted:
        title, lines = "The trigger is lifted", ["It stops nothing any more."]
    elif status.trigger:
        canvas.panel(rect, theme.BLUE, outline=px(1))
        title, lines, colour = "The trigger stops it", list(status.trigger.words), theme.TEXT
        if status.trigger.cells:
            lines.append("(shaded red on the map)")
        if status.trigger.unfamiliar_share >= 0.05:
            share = f"{status.trigger.unfamiliar_share:.0%} unfamiliar"
            label = canvas.label(share, theme.SMALL - 1, theme.AMBER)
            canvas.put(label, topright=(inner.right, inner.top + px(2)))
    elif status.mode == "watching":
        title = "No trigger yet"
        lines = [
            "After 5 presses a trigger starts to shadow you. When it agrees with you, "
            f"press {hand_over_key} to hand over, and training runs on at full speed."
        ]
    else:
        title, lines = "No trigger yet" if status.mode == "fitting" else "No trigger", []
    _draw_lines(canvas, rect, title, title_colour, lines, colour)


def draw_notice(canvas: Canvas, rect: Rect, title: str, lines: list[str]) -> None:
    canvas.panel(rect)
    canvas.panel(rect, theme.AMBER, outline=canvas.px(1))
    _draw_lines(canvas, rect, title, theme.AMBER, lines, theme.TEXT)


def _draw_lines(
    canvas: Canvas, rect: Rect, title: str, title_colour: Colour, lines: list[str], colour: Colour
) -> None:
    px = canvas.px
    inner = rect.inflate(-px(32), -px(24))
    y = canvas.text(title, colour=title_colour, bold=True, topleft=inner.topleft).bottom + px(8)
    canvas.surface.set_clip(rect.inflate(0, -px(8)))
    for index, line in enumerate(lines):
        text = canvas.label(line, theme.SMALL + 1, colour, width=inner.width, wrap=True)
        if index < len(lines) - 1 and y + text.get_height() + px(18) > inner.bottom:
            more = canvas.label(f"and {len(lines) - index} more", theme.SMALL + 1, theme.MUTED)
            canvas.put(more, topleft=(inner.left, y))
            break
        y = canvas.put(text, topleft=(inner.left, y)).bottom + px(3)
    canvas.surface.set_clip(None)
