"""A screen for choosing one of a list, such as a task or a session."""

import time
from collections.abc import Sequence
from typing import NamedTuple

import pygame

from redbutton.ui import theme
from redbutton.ui.canvas import Canvas
from redbutton.ui.inputs import MOUSE
from redbutton.ui.window import Window

_ROWS = 11


class Entry(NamedTuple):
    title: str
    detail: str
    aside: str


class Chooser(NamedTuple):
    subtitle: str
    heading: str
    entries: Sequence[Entry]
    footnote: str = ""

    def ask(self, window: Window, selected: int = 0) -> int | None:
        """The index of the chosen entry, or None if the window was closed."""
        rows: dict[int, pygame.Rect] = {}
        while not window.closing:
            events = list(window.events())
            for event in (event for event in events if event.kind == "down"):
                if event.control in ("key/return", "key/enter") or "/button " in event.control:
                    return selected
                for index, row in rows.items() if event.control == MOUSE else ():
                    if row.collidepoint(event.position):
                        return index
                down, up = (event.control.endswith((f"/{to}", f" {to}")) for to in ("down", "up"))
                selected = (selected + down - up) % len(self.entries)
            if events or not rows:
                rows = self._draw(window.canvas(), selected)
                window.show()
            time.sleep(0.01)
        return None

    def _draw(self, canvas: Canvas, selected: int) -> dict[int, pygame.Rect]:
        px, left, rows = canvas.px, canvas.px(theme.MARGIN), {}
        canvas.header(self.subtitle, 900)
        heading = canvas.label(self.heading, theme.TITLE, bold=True)
        top = canvas.put(heading, topleft=(left, px(theme.HEADER + 10))).bottom + px(12)
        pitch = (canvas.rect.height - px(theme.FOOTER) - top) // _ROWS
        first = selected // _ROWS * _ROWS
        for place, entry in enumerate(self.entries[first : first + _ROWS]):
            size = canvas.rect.width - 2 * left, pitch - px(5)
            row = pygame.Rect((left, top + place * pitch), size)
            canvas.row(row, first + place == selected)
            inner, rows[first + place] = row.inflate(-px(32), 0), row
            title = canvas.label(entry.title, bold=True, width=inner.width // 2)
            canvas.put(title, bottomleft=(inner.left, row.centery))
            detail = canvas.label(entry.detail, theme.SMALL + 1, theme.MUTED, width=inner.width)
            canvas.put(detail, topleft=(inner.left, row.centery + px(2)))
            aside = canvas.label(entry.aside, theme.SMALL, theme.MUTED, width=inner.width // 2)
            canvas.put(aside, bottomright=(inner.right, row.centery))
        canvas.key_hints([("↑ ↓", "choose"), ("Enter", "open")])
        page = f"{selected + 1} of {len(self.entries)}" if len(self.entries) > _ROWS else ""
        note = canvas.label(self.footnote or page, theme.SMALL, theme.MUTED)
        canvas.put(note, midright=(canvas.rect.right - left, canvas.footer_y))
        return rows
