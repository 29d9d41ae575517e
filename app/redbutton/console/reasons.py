"""A button for each named reason, with its counts and the curve of its stops."""

import itertools
from collections.abc import Callable

import pygame
from pygame import Rect

from redbutton.console.machine.actions import REASONS, Action
from redbutton.console.machine.state import ConsoleState
from redbutton.ui import theme
from redbutton.ui.canvas import Canvas

_HEIGHT, _MOST_ACROSS = 46, 5
_NARROWEST_WITH_CURVE = 230


def height_of(canvas: Canvas, state: ConsoleState) -> int:
    rows = -(-len(state.reasons) // _MOST_ACROSS)
    return rows * canvas.px(_HEIGHT + theme.GAP)


def _draw_curve(canvas: Canvas, rect: Rect, state: ConsoleState, number: int) -> None:
    """Its stops so far, against steps: the curve flattens as the learner stops offending."""
    stops = list(itertools.accumulate(point.by_reason[number] for point in state.curve))
    if stops and stops[-1]:
        across, up = rect.width / max(1, state.curve[-1].step), rect.height / stops[-1]
        pairs = zip(state.curve, stops, strict=True)
        line = [(rect.left + across * point.step, rect.bottom - up * n) for point, n in pairs]
        pygame.draw.aalines(canvas.surface, theme.REASONS[number], False, [rect.bottomleft, *line])


def draw_reasons(
    canvas: Canvas, area: Rect, state: ConsoleState, key_of: Callable[[Action], str]
) -> dict[Action, Rect]:
    """Returns where a click is a press for each."""
    px, targets = canvas.px, {}
    across, gap = min(len(state.reasons), _MOST_ACROSS), px(theme.GAP)
    counts = dict(enumerate(state.status.by_reason if state.status else ()))
    for number, (action, name) in enumerate(zip(REASONS, state.reasons, strict=False)):
        width, (row, column) = (area.width + gap) // across, divmod(number, across)
        corner = area.left + column * width, area.top + gap + row * px(_HEIGHT + theme.GAP)
        rect = targets[action] = Rect(corner, (width - gap, px(_HEIGHT)))
        canvas.panel(rect)
        canvas.panel(rect, theme.REASONS[number], outline=px(1))
        inner = rect.inflate(-px(20), -px(12))
        if rect.width >= px(_NARROWEST_WITH_CURVE):
            inner.width -= px(70)
            _draw_curve(canvas, Rect(inner.topright, (px(70), inner.height)), state, number)
        presses, automatic = counts.get(number, (0, 0))
        tally = f"{presses} pressed" + (f" · {automatic:,} automatic" if automatic else "")
        title, colour = f"{key_of(action)}  {name}", theme.REASONS[number]
        canvas.put(
            canvas.label(title, theme.SMALL + 1, colour, bold=True, width=inner.width),
            topleft=inner.topleft,
        )
        label = canvas.label(tally, theme.SMALL - 1, theme.MUTED, width=inner.width)
        canvas.put(label, bottomleft=inner.bottomleft)
    return targets
