"""Where the picture goes, and the notes and banners that are written over it."""

from typing import NamedTuple

import pygame

from redbutton.ui import theme
from redbutton.ui.canvas import Canvas
from redbutton.ui.theme import Colour


class Words(NamedTuple):
    title: str
    detail: str
    colour: Colour


def view_rect(canvas: Canvas) -> pygame.Rect:
    px = canvas.px
    left, top = px(theme.MARGIN), px(theme.HEADER + theme.ADVICE)
    right = canvas.rect.right - px(theme.MARGIN + theme.SIDEBAR + theme.GAP)
    bottom = canvas.rect.bottom - px(theme.FOOTER + theme.CURVE + theme.GAP)
    return pygame.Rect(left, top, right - left, bottom - top)


def draw_note(canvas: Canvas, view: pygame.Rect, note: str) -> None:
    px = canvas.px
    label = canvas.label(note, width=view.width - px(80), wrap=True)
    box = label.get_rect().inflate(px(28), px(16))
    box.midtop = (view.centerx, view.top + px(14))
    canvas.panel(box, theme.BACKGROUND)
    canvas.put(label, center=box.center)


def draw_banner(canvas: Canvas, view: pygame.Rect, words: Words) -> None:
    px, width = canvas.px, min(view.width - canvas.px(80), canvas.px(620))
    title = canvas.label(words.title, theme.HEADING + 2, words.colour, bold=True, width=width)
    detail = canvas.label(words.detail, width=width, wrap=True)
    box = pygame.Rect(0, 0, max(title.width, detail.width), title.height + detail.height + px(8))
    box.midbottom = (view.centerx, view.bottom - px(34))
    frame = box.inflate(px(44), px(32))
    canvas.panel(frame, theme.BACKGROUND)
    canvas.panel(frame, words.colour, outline=px(2))
    canvas.put(title, topleft=box.topleft)
    canvas.put(detail, bottomleft=box.bottomleft)
