"""Press-to-bind: giving an action to any key, button or pedal."""

from collections.abc import Sequence

import pygame

from redbutton.console.bindings import Bindings, describe
from redbutton.console.machine.actions import REASONS, Action
from redbutton.ui import theme
from redbutton.ui.canvas import Canvas
from redbutton.ui.inputs import MOUSE

_JOBS = {
    Action.STOP: "Stop (the red button)",
    Action.RESUME: "Start or resume",
    Action.PAUSE: "Pause",
    Action.UNDO: "Undo a press",
    Action.SLOWER: "Slower",
    Action.FASTER: "Faster",
    Action.HAND_OVER: "Hand over",
}


class BindingScreen:
    """Walks down the actions, giving each the next control that is pressed."""

    def __init__(self, bindings: Bindings, reasons: Sequence[str] = ()) -> None:
        self._bindings = bindings
        self._jobs = _JOBS | {a: f"Stop for: {r}" for a, r in zip(REASONS, reasons, strict=False)}
        self._actions = list(self._jobs)
        self._row = 0
        self.done = False

    def take(self, control: str) -> None:
        if control == "key/escape":
            self.done = True
        elif control == "key/delete":
            self._bindings.reset()
            self._row = 0
        elif control == "key/up":
            self._row = max(0, self._row - 1)
        elif control != MOUSE and not control.startswith("wheel/"):
            if control not in ("key/tab", "key/down"):
                self._bindings.bind(control, self._actions[self._row])
            self.done = self._row == len(self._actions) - 1
            self._row += not self.done

    def draw(self, canvas: Canvas, pads: list[str]) -> None:
        px = canvas.px
        canvas.header("Controls")
        width = min(px(760), canvas.rect.width - 2 * px(theme.MARGIN))
        left, y = canvas.rect.centerx - width // 2, px(theme.HEADER + 30)
        prompt = f"Press what you want to use for: {self._jobs[self._actions[self._row]]}"
        y = canvas.text(prompt, theme.TITLE, bold=True, topleft=(left, y)).bottom
        note = self._bindings.problem or (
            "A key, a gamepad or button-box button, or a pedal. Your choice is remembered. "
            "Space always stops, and so does any gamepad button that has no other job."
        )
        text = canvas.label(note, colour=theme.MUTED, width=width, wrap=True)
        y = canvas.put(text, topleft=(left, y + px(10))).bottom + px(20)
        for index, action in enumerate(self._actions):
            row = pygame.Rect(left, y, width, px(min(56, 470 / len(self._actions)) - 6))
            canvas.row(row, index == self._row)
            canvas.text(self._jobs[action], bold=True, midleft=(left + px(16), row.centery))
            names = ",  ".join(map(describe, self._bindings.controls(action))) or "none"
            bound = canvas.label(names, colour=theme.MUTED, width=width // 2)
            canvas.put(bound, midright=(row.right - px(16), row.centery))
            y = row.bottom + px(6)
        devices = f"Connected: {', '.join(['keyboard', *pads])}"
        canvas.text(devices, colour=theme.MUTED, width=width, topleft=(left, y + px(12)))
        canvas.key_hints([("Tab", "skip"), ("↑", "back"), ("Delete", "reset all"), ("Esc", "done")])
