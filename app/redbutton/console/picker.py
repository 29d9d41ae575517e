"""The first screen: choosing a task."""

import time

import pygame

from redbutton.console import theme
from redbutton.console.canvas import Canvas
from redbutton.console.inputs import MOUSE
from redbutton.console.window import Window
from redbutton_trainer.tasks import TASKS


def pick_task(window: Window) -> str | None:
    """The chosen environment's id, or None if the window was closed."""
    ids, selected, redraw = list(TASKS), 0, True
    rows: list[pygame.Rect] = []
    while not window.closing:
        for event in window.events():
            redraw = True
            if event.kind != "down":
                continue
            if event.control in ("key/return", "key/enter") or "/button " in event.control:
                return ids[selected]
            if event.control == MOUSE:
                if (clicked := pygame.Rect(event.position, (1, 1)).collidelist(rows)) >= 0:
                    return ids[clicked]
            elif event.control.endswith(("/up", " up")):
                selected = (selected - 1) % len(ids)
            elif event.control.endswith(("/down", " down")):
                selected = (selected + 1) % len(ids)
        if redraw:
            rows, redraw = _draw(window.canvas(), selected), False
            window.show()
        time.sleep(0.01)
    return None


def _draw(canvas: Canvas, selected: int) -> list[pygame.Rect]:
    px = canvas.px
    canvas.header(
        "Watch an agent learn, stop it when it goes wrong, then hand the button over.", 900
    )
    left, top = px(theme.MARGIN), px(theme.HEADER + 10)
    top = canvas.put(
        canvas.label("Choose a task", theme.TITLE, bold=True), topleft=(left, top)
    ).bottom
    pitch = (canvas.rect.height - px(theme.FOOTER + 12) - top) // len(TASKS)
    rows = []
    for index, (env_id, task) in enumerate(TASKS.items()):
        row = pygame.Rect(
            left, top + px(12) + index * pitch, canvas.rect.width - 2 * left, pitch - px(5)
        )
        canvas.panel(row, theme.RAISED if index == selected else theme.PANEL)
        if index == selected:
            canvas.panel(row, theme.RED, outline=px(2))
        inner = row.inflate(-px(32), 0)
        canvas.put(canvas.label(task.title, bold=True), bottomleft=(inner.left, row.centery))
        advice = canvas.label(task.profile.advice, theme.SMALL + 1, theme.MUTED)
        canvas.put(advice, topleft=(inner.left, row.centery + px(2)))
        details = canvas.label(f"{env_id}  ·  {task.algo}", theme.SMALL, theme.MUTED)
        canvas.put(details, bottomright=(inner.right, row.centery))
        rows.append(row)
    x = left
    for key, job in (("↑ ↓", "choose"), ("Enter", "open the task")):
        x = canvas.key_hint(key, job, x, canvas.footer_y).right + px(22)
    other = canvas.label("Any other Gymnasium task: redbutton run ENV", theme.SMALL, theme.MUTED)
    canvas.put(other, midright=(canvas.rect.right - left, canvas.footer_y))
    return rows
