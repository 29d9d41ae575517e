"""The recording window's loop and screen."""

import time

import pygame

from redbutton.record.take import Take
from redbutton.scenes.painter import Order, Painter
from redbutton.ui import theme
from redbutton.ui.canvas import Canvas
from redbutton.ui.overlays import Words, draw_banner, draw_note
from redbutton.ui.window import Window

_POLL_SECONDS = 0.002


def view_rect(canvas: Canvas) -> pygame.Rect:
    px = canvas.px
    width = canvas.rect.width - px(2 * theme.MARGIN + theme.SIDEBAR + theme.GAP)
    height = canvas.rect.height - px(theme.HEADER + theme.GAP + theme.FOOTER)
    return pygame.Rect(px(theme.MARGIN), px(theme.HEADER + theme.GAP), width, height)


def _banner(take: Take) -> Words | None:
    play = take.play
    if take.problem:
        return Words("Not saved", f"{take.problem}. Enter tries again.", theme.RED_LIGHT)
    if play.ending:
        title = "Time is up" if play.ending == "truncated" else "Episode over"
        detail = "Enter keeps it, and Backspace discards it."
        return Words(f"{title}: return {play.task_return:.3g}", detail, theme.GREEN)
    if not (take.by_turns or take.running):
        title = "Paused" if play.actions else "Ready"
        return Words(title, "It runs as soon as you use a control.", theme.GREEN)
    return None


def _draw_sidebar(canvas: Canvas, panel: pygame.Rect, take: Take, wanted: int | None) -> None:
    px, play = canvas.px, take.play
    canvas.panel(panel)
    inner = panel.inflate(-px(32), -px(28))
    counts = {
        "Kept": f"{len(take.log.returns)} / {wanted}" if wanted else str(len(take.log.returns)),
        "Discarded": str(take.discarded),
        "Step": f"{len(play.actions):,}",
        "Return": f"{play.task_return:.3g}",
    }
    y = canvas.counts(inner, counts) + px(16)
    y = canvas.text("Controls", bold=True, topleft=(inner.left, y)).bottom + px(24)
    legend = take.controls.legend
    columns = 1 + (len(legend) - 1) // 10
    for index, (key, job) in enumerate(legend):
        x = inner.left + index // 10 * inner.width // columns
        canvas.key_hint(key, job if columns < 3 else job.split()[-1], x, y + index % 10 * px(32))
    words = f"Gamepad. {take.controls.pad_legend} Button 7 keeps, and button 6 discards."
    pad = canvas.label(words, theme.SMALL, theme.MUTED, width=inner.width, wrap=True)
    canvas.put(pad, bottomleft=inner.bottomleft)


def _draw(canvas: Canvas, take: Take, picture: pygame.Surface | None, wanted: int | None) -> None:
    px, view, observation = canvas.px, view_rect(canvas), take.play.observation
    mission = observation.get("mission") if isinstance(observation, dict) else None
    canvas.header("  ·  ".join(filter(None, (take.log.info.env_id, mission))), room=780)
    canvas.pill("RECORDING", theme.RED_LIGHT)
    canvas.picture(view, picture)
    if take.message:
        draw_note(canvas, view, take.message)
    if words := _banner(take):
        draw_banner(canvas, view, words)
    panel = pygame.Rect(view.right + px(theme.GAP), view.top, px(theme.SIDEBAR), view.height)
    _draw_sidebar(canvas, panel, take, wanted)
    canvas.key_hints([("Enter", "keep"), ("Backspace", "discard"), ("Ctrl+Q", "finish")])


def record(window: Window, take: Take, wanted: int | None) -> None:
    """Until the window closes, or enough are kept. A finished episode left undecided is kept."""
    window.set_title(f"recording {take.log.info.env_id}")
    painter, ordered, stale = Painter(take.log.capture.scene), None, True
    try:
        while not window.closing and len(take.log.returns) != wanted:
            for event in window.events():
                stale = True
                if event.kind == "down":
                    take.down(event.control, time.monotonic())
                elif event.kind == "up":
                    take.up(event.control)
                elif event.kind in ("blur", "unplugged"):
                    take.pause()
            take.advance(time.monotonic(), window.inputs.axes)
            stale |= painter.collect()
            latest = Order(take.play.snapshots[-1], view_rect(window.canvas()).size)
            if painter.idle and ordered != (latest, len(take.play.actions)):
                ordered = latest, len(take.play.actions)
                painter.start(latest)
            if stale:
                _draw(window.canvas(), take, painter.picture, wanted)
                window.show()
                stale = False
            time.sleep(_POLL_SECONDS)
    finally:
        painter.close()
    if take.play.ending:
        take.log.keep(take.play)
