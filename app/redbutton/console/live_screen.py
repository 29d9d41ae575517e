"""Laying out and drawing the live view."""

import pygame

from redbutton.console import reasons, sidebar, wording
from redbutton.console.bindings import Bindings, describe
from redbutton.console.curve import draw_curve
from redbutton.console.machine.actions import Action
from redbutton.console.machine.state import ConsoleState
from redbutton.console.payoff import draw_payoff
from redbutton.ui import theme
from redbutton.ui.canvas import Canvas
from redbutton.ui.overlays import draw_banner, draw_note, view_rect
from redbutton_supervisor.link.protocol import Status

_NO_STATUS = Status(0.0, 0.0, "watching")
_FLASH_SECONDS = 0.5


def picture_rect(canvas: Canvas, state: ConsoleState) -> pygame.Rect:
    """The view, less its right half while that shows what the presses bought."""
    view = view_rect(canvas)
    view.height -= reasons.height_of(canvas, state)
    view.width = (view.width - canvas.px(theme.GAP)) // 2 if state.payoff else view.width
    return view


class LiveScreen:
    def __init__(self, state: ConsoleState, bindings: Bindings) -> None:
        self._state = state
        self._bindings = bindings
        self._targets: dict[Action, list[pygame.Rect]] = {}

    def action_at(self, position: tuple[int, int]) -> Action | None:
        """What a click there does."""
        spot = pygame.Rect(position, (1, 1))
        return next((a for a, rects in self._targets.items() if spot.collidelist(rects) >= 0), None)

    def _key(self, action: Action) -> str:
        return next(map(describe, self._bindings.controls(action)), "Click")

    def draw_panels(self, canvas: Canvas, pads: list[str], now: float) -> None:
        """Everything but the picture."""
        state, px, view = self._state, canvas.px, view_rect(canvas)
        welcome, status = state.welcome, state.status or _NO_STATUS
        names = (welcome.env_id, welcome.learner) if welcome else ()
        canvas.header("  ·  ".join(filter(None, names)))
        self._draw_link(canvas, now)
        others = f" with {', '.join(status.others)}" if status.others else ""
        who = f"{state.operator}{others} · {', '.join(pads) or 'no gamepad'}"
        label = canvas.label(who, theme.SMALL, theme.MUTED, width=px(theme.SIDEBAR))
        corner = canvas.put(label, bottomright=(canvas.rect.right - view.left, view.top - px(9)))
        text, colour = wording.headline(state, now)
        headline = canvas.label(text, colour=colour, width=corner.left - 2 * view.left)
        canvas.put(headline, bottomleft=(view.left, view.top - px(9)))
        curve = pygame.Rect(view.left, view.bottom + px(theme.GAP), view.width, px(theme.CURVE))
        draw_curve(canvas, curve, state.curve)
        if payoff := state.payoff:
            half = picture_rect(canvas, state)
            draw_payoff(canvas, half.move_to(right=view.right), payoff)

        left = view.right + px(theme.GAP)
        panel = pygame.Rect(left, view.top, px(theme.SIDEBAR), px(theme.BUTTON_PANEL))
        below = view.move_to(top=picture_rect(canvas, state).bottom)
        buttons = reasons.draw_reasons(canvas, below, state, self._key)
        self._targets = {action: [rect] for action, rect in buttons.items()}
        if state.mode == "finished":
            sidebar.draw_results(canvas, panel, status)
        else:
            self._targets[Action.STOP] = [sidebar.draw_button(canvas, panel, state, now)]
        panel.top, panel.height = panel.bottom + px(theme.GAP), px(theme.COUNTS_PANEL)
        sidebar.draw_counts(canvas, panel, status)
        panel.top = panel.bottom + px(theme.GAP)
        panel.height = curve.bottom - panel.top
        hand_over_key = self._key(Action.HAND_OVER)
        if state.evaluation:
            lines = wording.evaluation_lines(state, hand_over_key, self._key(Action.SKIP))
            title = f"Evaluation: episode {max(1, state.evaluation[0])} of {state.evaluation[1]}"
            sidebar.draw_notice(canvas, panel, title, lines)
        elif looking := state.looking:
            title, lines = wording.look_lines(looking, self._key(Action.LOOK))
            rule = status.trigger.words if status.trigger and looking.stage == "offered" else ()
            lines += [f"Its rule: {'; or '.join(rule)}."] if rule else []
            sidebar.draw_notice(canvas, panel, title, lines)
        else:
            sidebar.draw_trigger(canvas, panel, status, hand_over_key)
        self._draw_keys(canvas)

    def _draw_link(self, canvas: Canvas, now: float) -> None:
        px, y = canvas.px, canvas.px(theme.HEADER / 2 + 2)
        canvas.pill(*wording.mode(self._state, now))
        text, colour = wording.link(self._state, now)
        x = canvas.rect.right - px(430)
        canvas.dot((x, y), 4, colour)
        canvas.text(text, theme.SMALL, theme.MUTED, midleft=(x + px(11), y))

    def _draw_keys(self, canvas: Canvas) -> None:
        state, px = self._state, canvas.px
        watching = state.mode == "watching"
        jobs = {
            Action.STOP: ("stop", state.mode != "finished"),
            Action.RESUME: ("start", watching and state.pause is not None),
            Action.PAUSE: ("pause", watching),
            Action.UNDO: ("undo", watching),
            Action.SLOWER: ("slower", watching),
            Action.FASTER: ("faster", watching),
            Action.HAND_OVER: ("hand over", watching),
            Action.SHADOW: ("shadow on" if state.shows_shadow else "shadow", watching),
            Action.REACTION: ("reaction", watching),
            Action.BIND: ("controls", watching),
        }
        if state.evaluation:
            del jobs[Action.SHADOW], jobs[Action.REACTION], jobs[Action.BIND]
            jobs |= {Action.HAND_OVER: ("run unwatched", watching), Action.SKIP: ("skip", True)}
        elif state.looking and state.looking.stage != "refitting":
            playing = state.looking.stage == "playing"
            del jobs[Action.SHADOW], jobs[Action.REACTION]
            jobs[Action.UNDO] = ("undo", playing)
            jobs[Action.LOOK] = ("end the look" if playing else "look again", True)
        x = px(theme.MARGIN)
        for action, (job, live) in jobs.items():
            hint = canvas.key_hint(self._key(action), job, x, canvas.footer_y, live=live)
            self._targets.setdefault(action, []).append(hint)
            x = hint.right + px(14)

    def draw_view(self, canvas: Canvas, picture: pygame.Surface | None, now: float) -> None:
        """The picture, and what is written over it."""
        state, px, view = self._state, canvas.px, picture_rect(canvas, self._state)
        canvas.picture(view, picture)
        latest = state.button.latest
        if latest and latest.is_press and now - latest.made_at < _FLASH_SECONDS:
            pygame.draw.rect(canvas.surface, theme.RED, view, px(8))
        elif state.shows_shadow and state.mode == "watching" and state.frame and state.frame.shadow:
            pygame.draw.rect(canvas.surface, theme.BLUE, view, px(6))
        if caption := wording.unseen_copies(state):
            label = canvas.label(caption, theme.SMALL, theme.AMBER, width=view.width - px(16))
            box = label.get_rect().inflate(px(16), px(8)).move_to(midbottom=view.midbottom)
            canvas.panel(box, theme.BACKGROUND)
            canvas.put(label, center=box.center)
        if note := state.hint(now) or wording.frame_note(state):
            draw_note(canvas, view, note)
        if words := wording.banner(state, now, self._key(Action.RESUME)):
            draw_banner(canvas, view, words)
