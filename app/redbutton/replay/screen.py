"""Laying out and drawing the replay."""

import bisect
from collections.abc import Iterator

import pygame

from redbutton.replay.player import Player
from redbutton.replay.timelines import Timelines
from redbutton.ui import theme
from redbutton.ui.canvas import Canvas
from redbutton.ui.overlays import draw_note, view_rect
from redbutton.ui.theme import Colour

_LISTED = 7
_KEYS = (
    [("Enter", "play"), ("← →", "step"), ("↑ ↓", "episode"), ("− +", "speed"), ("N", "next stop"),
     ("P", "previous"), ("D", "disagreement"), ("Esc", "sessions")],
    [("A", "add a stop"), ("M", "move it here"), ("X", "retract it"), ("W", "supervise"),
     ("F", "refit"), ("I O", "clip from, to"), ("V", "save MP4"), ("G", "GIF")],
)  # fmt: skip


def _story(player: Player) -> Iterator[tuple[str, Colour]]:
    """What there is to say about this episode and this step."""
    view = player.view
    if view.row.evaluation:
        yield f"Evaluation of the policy after {view.row.first_step:,} steps.", theme.GREEN
    if reasons := player.reader.info.reasons:
        keys = ", ".join(f"{key} {name}" for key, name in enumerate(reasons, 1))
        yield f"Keys that stop for a reason: {keys}.", theme.MUTED
    if player.trigger is not None:
        reason = view.reason(player.step)
        said = f"The trigger stops here: {reason}." if reason else "The trigger allows this."
        yield said, theme.RED_LIGHT if reason else theme.MUTED
    for _, words in view.disagreements:
        yield words, theme.AMBER
    for stop in sorted(view.stops, key=lambda stop: stop.retracted):
        if stop.source == "trigger":
            yield f"Automatic stop at step {stop.shown_step}: {stop.reason}.", theme.BLUE
            continue
        decided = view.decisions.get(stop.uuid)
        parts = [] if decided is None else [f"decided near step {decided}"]
        parts.append(f"{'marked' if stop.pressed_at is None else 'saw'} step {stop.shown_step}")
        if stop.applied_step is not None and stop.applied_episode == stop.episode:
            parts.append(f"applied at step {stop.applied_step}")
        parts += [f"for {stop.reason}"] if stop.reason else []
        parts += [] if stop.is_label else ["took the button back"]
        parts += ["retracted"] if stop.retracted else []
        yield f"{stop.operator}: {', '.join(parts)}.", theme.MUTED if stop.retracted else theme.TEXT


class ReplayScreen:
    def __init__(self, player: Player, title: str) -> None:
        self._player = player
        self._title = title
        self.timelines = Timelines(player)
        self.listed: dict[int, pygame.Rect] = {}
        """Where each episode of the list was last drawn."""

    def draw(self, canvas: Canvas, picture: pygame.Surface | None) -> None:
        player, px, view = self._player, canvas.px, self.view_rect(canvas)
        canvas.header(self._title, 700)
        state = "SUPERVISING" if player.supervising else "PLAYING" if player.playing else "PAUSED"
        colour = theme.RED_LIGHT if player.supervising else theme.BLUE
        canvas.pill(f"{state} · {player.speed:.3g}×", colour)
        canvas.picture(view, picture)
        if player.message:
            draw_note(canvas, view, player.message)
        bottom = canvas.rect.bottom - px(theme.FOOTER + 30)
        below = view.bottom + px(theme.GAP)
        self.timelines.draw(canvas, pygame.Rect(view.left, below, view.width, bottom - below))
        size = px(theme.SIDEBAR), px(38 + 30 * _LISTED + 8)
        side = pygame.Rect((view.right + px(theme.GAP), view.top), size)
        self._draw_list(canvas, side)
        side.top = side.bottom + px(theme.GAP)
        side.height = bottom - side.top
        self._draw_story(canvas, side)
        canvas.key_hints(_KEYS[0], canvas.footer_y - px(30))
        canvas.key_hints(_KEYS[1])

    @staticmethod
    def view_rect(canvas: Canvas) -> pygame.Rect:
        """As large as the live view, but higher, to leave room for the timelines."""
        live = view_rect(canvas)
        return live.move_to(top=canvas.px(theme.HEADER), height=live.height - canvas.px(26))

    def _draw_list(self, canvas: Canvas, rect: pygame.Rect) -> None:
        player, px = self._player, canvas.px
        canvas.panel(rect)
        here = bisect.bisect_left(player.stored, player.view.number)
        first = max(0, min(here - _LISTED // 2, len(player.stored) - _LISTED))
        self.listed = {}
        columns = (px(16), px(92), px(152), px(222))
        for x, name in zip(columns, ("Episode", "Steps", "Return", "Ending"), strict=True):
            canvas.text(name, theme.SMALL, theme.MUTED, topleft=(rect.left + x, rect.top + px(12)))
        for place, number in enumerate(player.stored[first : first + _LISTED]):
            row = player.reader.episodes[number]
            top = rect.top + px(38 + 30 * place)
            box = pygame.Rect(rect.left + px(6), top, rect.width - px(12), px(28))
            self.listed[number] = box
            if number == player.view.number:
                canvas.panel(box, theme.RAISED)
            name = f"{number:,} eval" if row.evaluation else f"{number:,}"
            cells = (name, f"{row.steps:,}", f"{row.task_return:.4g}", row.ending)
            for x, text in zip(columns, cells, strict=True):
                canvas.text(text, theme.SMALL, midleft=(rect.left + x, box.centery))

    def _draw_story(self, canvas: Canvas, rect: pygame.Rect) -> None:
        player, px = self._player, canvas.px
        canvas.panel(rect)
        inner = rect.inflate(-px(32), -px(24))
        title = f"Episode {player.view.number:,}, step {player.step:,}"
        y = canvas.text(title, theme.BODY + 1, bold=True, topleft=inner.topleft).bottom
        canvas.surface.set_clip(inner)
        for text, colour in _story(player):
            label = canvas.label(text, theme.SMALL + 1, colour, width=inner.width, wrap=True)
            y = canvas.put(label, topleft=(inner.left, y + px(9))).bottom
        canvas.surface.set_clip(None)
