"""The console's loop: input first, then the link, then drawing."""

import getpass
import math
import time
from collections.abc import Callable

from redbutton.console.binding_screen import BindingScreen
from redbutton.console.bindings import Bindings
from redbutton.console.connection import Connection, Target
from redbutton.console.live_screen import LiveScreen, picture_rect
from redbutton.console.machine.actions import Action
from redbutton.console.reaction import ReactionCheck
from redbutton.scenes.painter import Order, Painter
from redbutton.ui.inputs import MOUSE, Input
from redbutton.ui.window import Window
from redbutton_data.errors import RedbuttonError
from redbutton_supervisor.link.protocol import Frame

_POLL_SECONDS = 0.001
_FRAME_SECONDS = 1 / 64
_PANEL_SECONDS = 0.1


def operator_name(given: str | None) -> str:
    """The name given, or else the login name."""
    if given is not None and not 0 < len(given) <= 200:
        raise RedbuttonError("the operator's name must have from 1 to 200 characters")
    try:
        return given or getpass.getuser()
    except KeyError, OSError:  # A container's user may have no name.
        return "operator"


class LiveConsole:
    def __init__(self, window: Window, target: Target, operator: str) -> None:
        self._window = window
        self.connection = Connection(target, operator)
        self.state = self.connection.state
        self._bindings = Bindings()
        self._screen = LiveScreen(self.state, self._bindings)
        self._aside: BindingScreen | ReactionCheck | None = None
        """A screen that is up in place of the live view, with training paused."""
        self._painter: Painter | None = None
        self._order: Order | None = None
        self._painted_frame: Frame | None = None
        self._pads_in_use: set[str] = set()
        self._panels_at = self._frame_at = -math.inf
        if self._bindings.problem:
            self.state.say(self._bindings.problem, time.monotonic(), 15)

    def run(self, each_turn: Callable[[], None] | None = None) -> None:
        """Until the window closes."""
        try:
            while not self._window.closing:
                self._take_input()
                if self.connection.receive(_POLL_SECONDS):
                    self._redraw()
                self._draw()
                self._paint()
                if each_turn:
                    each_turn()
        finally:
            self._close()

    def _take_input(self) -> None:
        for event in self._window.events():
            self._handle(event, time.monotonic())
            self._redraw()
        self.connection.send()

    def _redraw(self) -> None:
        self._panels_at = -math.inf

    def _handle(self, event: Input, now: float) -> None:
        state = self.state
        if event.kind in ("focus", "blur"):
            state.focused = event.kind == "focus"
        elif event.kind == "up":
            state.button.up(event.control, now)
        elif event.kind == "unplugged":
            if event.control in self._pads_in_use or self._bindings.uses(event.control):
                state.unplugged()
        elif event.kind == "down" and isinstance(self._aside, BindingScreen):
            self._aside.take(event.control)
            self._aside = None if self._aside.done else self._aside
        elif event.kind == "down" and isinstance(self._aside, ReactionCheck):
            self._aside.cancelled = event.control == "key/escape"
            if event.control == MOUSE or self._bindings.action(event.control) is Action.STOP:
                self._aside.press(now)
        elif event.kind == "down":
            # With no window manager, a key's arrival is the only sign of the focus.
            state.focused |= event.device == "keyboard"
            action = self._bindings.action(event.control)
            if event.control == MOUSE:
                action = self._screen.action_at(event.position)
            if action is not None:
                self._pads_in_use.add(event.control.rpartition("/")[0] + "/")
                self._act(action, event, now)

    def _act(self, action: Action, event: Input, now: float) -> None:
        state = self.state
        state.act(action, event.control, event.device, now)
        if action in (Action.BIND, Action.REACTION) and state.mode == "watching":
            binding = action is Action.BIND
            self._aside = (
                BindingScreen(self._bindings, state.reasons) if binding else ReactionCheck(now)
            )

    def _paint(self) -> None:
        """Keep the painter at work on the newest frame, and ask for one only when it is free."""
        state, now = self.state, time.monotonic()
        scene = state.download.scene
        if state.welcome is None or scene is None or self._aside or state.picture_failure:
            return
        try:
            if self._painter is None:
                self._window.set_title(state.welcome.env_id)
                self._painter = Painter(scene)
            if not self._painter.idle:
                return
        except RedbuttonError as error:
            state.picture_failure = str(error)
            return
        if frame := state.next_frame or state.frame:
            size = picture_rect(self._window.canvas(), state).size
            still = state.pause is not None or state.mode == "finished"
            order = Order(frame.snapshot, size, state.shaded_cells, still=still)
            if state.next_frame or order != self._order:
                self._order, self._painted_frame, state.next_frame = order, state.next_frame, None
                self._frame_at = max(self._frame_at + _FRAME_SECONDS, now)
                self._painter.start(order)
                return
        if now >= self._frame_at:
            self.connection.ask_for_frame()

    def _draw_aside(self, aside: BindingScreen | ReactionCheck, now: float) -> None:
        canvas = self._window.canvas()
        if isinstance(aside, BindingScreen):
            aside.draw(canvas, self._window.inputs.pad_names)
            self._window.show()
            return
        aside.draw(canvas, now)
        self._window.show()
        aside.shown(now, time.monotonic())
        if aside.over(now):
            self._aside = None
            if aside.median is None:
                self.state.say("The reaction check was not completed, and does not count.", now)
            else:
                self.state.report_reactions(aside.seconds)
                self.state.say(f"You react in about {aside.median:.2f} s. The fit uses that.", now)

    def _draw(self) -> None:
        now, painter = time.monotonic(), self._painter
        painted = painter is not None and self._aside is None and painter.collect()
        panels_due = now >= self._panels_at
        if panels_due:
            self._panels_at = now + _PANEL_SECONDS
        elif not painted:
            return
        if self._aside is not None:
            self._draw_aside(self._aside, now)
            return
        canvas = self._window.canvas()
        if panels_due:
            self._screen.draw_panels(canvas, self._window.inputs.pad_names, now)
        self._screen.draw_view(canvas, painter.picture if painter else None, now)
        self._take_input()  # A press made meanwhile belongs to the frame that is still on screen.
        self._window.show()
        if painted and self._painted_frame is not None:
            self.state.drew(self._painted_frame, time.monotonic())

    def _close(self) -> None:
        self.connection.close()
        if self._painter is not None:
            self._painter.close()
