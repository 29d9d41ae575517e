"""Opening the window."""

import contextlib
import locale
import os
import signal
import sys
from collections.abc import Iterator

import pygame

from redbutton.ui import theme
from redbutton.ui.canvas import Canvas, forget_fonts
from redbutton.ui.inputs import Input, Inputs
from redbutton_data.errors import RedbuttonError


def has_display() -> bool:
    if sys.platform == "linux":
        if not any(map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY", "SDL_VIDEODRIVER"))):
            return False
        if os.environ.get("DISPLAY"):
            # Under X11, SDL's own use of OpenGL for the window breaks MuJoCo's.
            os.environ.setdefault("SDL_FRAMEBUFFER_ACCELERATION", "0")
    try:
        pygame.display.init()
    except pygame.error:
        return False
    fell_back = pygame.display.get_driver() in ("offscreen", "dummy")
    return not fell_back or "SDL_VIDEODRIVER" in os.environ


class Window:
    def __init__(self) -> None:
        desktop = pygame.display.get_desktop_sizes()[0]
        fit = min(1.0, 0.98 * desktop[0] / theme.WINDOW[0], 0.92 * desktop[1] / theme.WINDOW[1])
        size = round(theme.WINDOW[0] * fit), round(theme.WINDOW[1] * fit)
        self._window = pygame.Window("redbutton", size, resizable=True)
        self.set_title("console")
        self._window.minimum_size = theme.SMALLEST_WINDOW
        icon = pygame.Surface((64, 64), pygame.SRCALPHA)
        pygame.draw.aacircle(icon, theme.YELLOW, (32, 32), 31)
        pygame.draw.aacircle(icon, theme.RED, (32, 32), 23)
        self._window.set_icon(icon)
        self.inputs = Inputs()
        self.closing = False
        self.interrupted = False

    def canvas(self) -> Canvas:
        return Canvas(self._window.get_surface())

    def show(self) -> None:
        self._window.flip()

    def set_title(self, subject: str) -> None:
        # In a UTF-8 locale SDL labels the X11 title with an encoding that Xlib's tools cannot read.
        ctype = locale.setlocale(locale.LC_CTYPE)
        locale.setlocale(locale.LC_CTYPE, "C")
        self._window.title = f"redbutton: {subject}"
        locale.setlocale(locale.LC_CTYPE, ctype)

    def events(self) -> Iterator[Input]:
        for event in self.inputs.poll():
            self.closing |= event.kind == "quit"
            yield event


@contextlib.contextmanager
def open_window() -> Iterator[Window]:
    """A window that Ctrl-C and SIGTERM close as its own close button does."""
    if not has_display():
        raise RedbuttonError("there is no display to open the console on")
    # A pad's button must work while another window has the focus, and so must a first click.
    os.environ.setdefault("SDL_JOYSTICK_ALLOW_BACKGROUND_EVENTS", "1")
    os.environ.setdefault("SDL_MOUSE_FOCUS_CLICKTHROUGH", "1")
    pygame.font.init()
    with contextlib.suppress(pygame.error):  # No gamepad support is no error.
        pygame.joystick.init()
    window = Window()
    pygame.key.stop_text_input()  # An input method could swallow the space bar.

    def interrupt(*_: object) -> None:
        window.closing = window.interrupted = True

    signals = (signal.SIGINT, signal.SIGTERM)
    handlers = {number: signal.signal(number, interrupt) for number in signals}
    try:
        yield window
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
        forget_fonts()
        pygame.quit()
