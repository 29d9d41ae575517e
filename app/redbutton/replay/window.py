"""The replay's loop."""

import json
import subprocess
import sys
import time
from pathlib import Path

from redbutton.replay.player import Player
from redbutton.replay.screen import ReplayScreen
from redbutton.scenes.painter import Order, Painter
from redbutton.scenes.view import Orbit, Size
from redbutton.ui.inputs import MOUSE, Input
from redbutton.ui.window import Window
from redbutton_data.errors import RedbuttonError
from redbutton_data.files import is_input
from redbutton_supervisor.live.fitter import Fitter
from redbutton_supervisor.triggers.trigger import Trigger

_DEGREES_A_PIXEL = 0.3
_ZOOM = 1.12
_REPEATING = ("left", "right", "up", "down")


class ReplayWindow:
    def __init__(self, window: Window, player: Player, title: str) -> None:
        self._window, self._player = window, player
        self._screen = ReplayScreen(player, title)
        log, info = player.reader.log, player.reader.info
        self._folder = info.folder_beside(log.path)
        self._painter = Painter(log.scene(info.uuid))
        self._fitter = Fitter(log.path, info.uuid, self._take_fit)
        self._fitted: list[Trigger | RedbuttonError] = []
        self._films: list[subprocess.Popen[str]] = []
        self._reasons = {f"key/{key}": name for key, name in enumerate(info.reasons, 1)}
        self._orbit = Orbit()
        self._held: set[str] = set()
        self._dragging: str | None = None
        self._clip: dict[str, tuple[int, int]] = {}
        self._painted: tuple[int, int, Size, tuple[int, ...], Orbit, bool] | None = None
        self._redraw = True
        self._leaving = False

    def _take_fit(self, result: Trigger | RedbuttonError) -> None:
        self._fitted.append(result)

    def run(self) -> None:
        """Until the window closes, or Esc leaves this session."""
        try:
            while not (self._window.closing or self._leaving):
                try:
                    self._turn()
                except RedbuttonError as error:
                    if self._painter.picture is None:
                        raise
                    self._player.message, self._player.playing = str(error), False
                    self._redraw = True
        finally:
            self._fitter.close()
            self._painter.close()
            for film in self._films:
                film.communicate()

    def _turn(self) -> None:
        player = self._player
        for event in self._window.events():
            self._handle(event)
            self._redraw = True
        before = (player.message, player.playing)
        player.tick(time.monotonic())
        self._collect_results()
        painted = self._painter.collect()
        if painted or self._redraw or before != (player.message, player.playing):
            self._screen.draw(self._window.canvas(), self._painter.picture)
            self._window.show()
            self._redraw = False
            if painted and self._painted:
                player.shown(*self._painted[:2], time.monotonic())
        if self._painter.idle:
            self._paint()
        if not player.searching:
            time.sleep(0.001)

    def _paint(self) -> None:
        player, size = self._player, self._screen.view_rect(self._window.canvas()).size
        cells = player.trigger.cells if player.trigger else ()
        still = not (player.playing or self._dragging)
        wanted = (player.view.number, player.step, size, cells, self._orbit, still)
        if wanted != self._painted:
            self._painted = wanted
            snapshot = player.reader.snapshot(player.view.number, player.step)
            self._painter.start(Order(snapshot, size, cells, self._orbit, still))

    def _collect_results(self) -> None:
        player = self._player
        while self._fitted:
            result = self._fitted.pop()
            if isinstance(result, RedbuttonError):
                player.message = f"No trigger: {result}."
            else:
                names = ("refitted.json", "refitted-again.json")  # --trigger may name the first.
                name = names[is_input(self._folder / names[0])]
                result.save(self._folder / name)
                player.lay_over(result)
                where = Path(self._folder.name, name)
                player.message = f"Refitted: {'; or '.join(result.words)}. Saved as {where}."
        for film in [film for film in self._films if film.poll() is not None]:
            self._films.remove(film)
            printed, errors = film.communicate()
            saved = None if film.returncode else json.loads(printed)["saved"]
            player.message = f"Saved {saved}" if saved else errors.strip().rpartition("\n")[2]

    def _handle(self, event: Input) -> None:
        player = self._player
        if event.kind == "blur" and player.supervising:
            player.playing = False
        elif event.kind == "up":
            self._held.discard(event.control)
            self._dragging = None if event.control == MOUSE else self._dragging
        elif event.kind == "drag" or (event.kind == "down" and event.control == MOUSE):
            self._use_mouse(event)
        elif event.kind == "down" and event.control not in self._held:
            if not event.control.endswith(_REPEATING):
                self._held.add(event.control)
            player.message = ""
            player.cancel_search()
            if event.control.startswith("wheel/"):
                self._use_wheel(event)
            elif player.supervising and (
                event.control == "key/space" or "/button " in event.control
            ):
                player.press(time.monotonic())
            elif (reason := self._reasons.get(event.control)) and player.supervising:
                player.press(time.monotonic(), reason)
            elif reason:
                player.add_stop(reason)
            else:
                self._use_key(event.control.removeprefix("key/"))

    def _use_wheel(self, event: Input) -> None:
        up = event.control == "wheel/up"
        if self._screen.view_rect(self._window.canvas()).collidepoint(event.position):
            zoom = self._orbit.zoom * (_ZOOM if up else 1 / _ZOOM)
            self._orbit = self._orbit._replace(zoom=min(max(zoom, 0.1), 10))
        else:
            self._player.change_episode(-1 if up else 1)

    def _use_mouse(self, event: Input) -> None:
        player, timelines = self._player, self._screen.timelines
        if event.kind == "down":
            places = {
                "session": timelines.session.inflate(12, 8),
                "episode": timelines.episode.inflate(12, 8),
                "view": self._screen.view_rect(self._window.canvas()),
            }
            hit = (name for name, rect in places.items() if rect.collidepoint(event.position))
            self._dragging = next(hit, None)
            for number, row in self._screen.listed.items():
                if row.collidepoint(event.position):
                    player.seek(number)
        if self._dragging == "session":
            player.seek(*timelines.place_in_session(event.position[0]))
        elif self._dragging == "episode":
            player.seek(player.view.number, timelines.step_in_episode(event.position[0]))
        elif self._dragging == "view":
            across, down = (_DEGREES_A_PIXEL * moved for moved in event.moved)
            turn, tilt, zoom = self._orbit
            self._orbit = Orbit(turn - across, min(max(tilt - down, -75), 10), zoom)

    def _use_key(self, key: str) -> None:
        player = self._player
        match key:
            case "return" | "enter" | "space":
                player.toggle_play()
            case "left" | "right":
                player.move(1 if key == "right" else -1)
            case "up" | "down" | "page up" | "page down":
                player.change_episode((10 if "page" in key else 1) * (1 if "down" in key else -1))
            case "home" | "end":
                player.move(player.view.row.steps * (1 if key == "end" else -1))
            case "-" | "[-]" | "+" | "=" | "[+]":
                player.change_speed(0.5 if "-" in key else 2)
            case "n" | "p":
                player.jump_to_stop(1 if key == "n" else -1)
            case "d":
                player.jump_to_disagreement()
            case "a":
                player.add_stop()
            case "m":
                player.move_stop()
            case "x":
                player.retract_stop()
            case "w":
                player.supervising, player.playing = not player.supervising, False
                if player.supervising:
                    player.message = "Enter plays, Space stops. What you let pass counts as fine."
            case "f" if not self._fitter.busy:
                player.message = "Fitting…"
                self._fitter.start()
            case "i" | "o":
                self._clip[key] = (player.view.number, player.step)
                player.message = f"The clip {'starts' if key == 'i' else 'ends'} here."
            case "v" | "g":
                self._film("mp4" if key == "v" else "gif")
            case "escape":
                self._leaving = True

    def _film(self, suffix: str) -> None:
        """Save the clip, or else the episode, from another process."""
        player = self._player
        (number, steps) = (self._player.view.number, self._player.view.row.steps)
        first, start = self._clip.get("i", (number, 0))
        last, end = self._clip.get("o", (number, steps))
        self._clip.clear()
        options = {
            "session": player.reader.info.uuid,
            "episode": first,
            "step": start,
            "to-episode": last,
            "to-step": end,
            "speed": player.speed,
            "save": self._folder / f"episode-{first}-step-{start}.{suffix}",
        }
        command = [sys.executable, "-P", "-m", "redbutton", "replay", str(player.reader.log.path)]
        command += ["--json", *(f"--{name}={value}" for name, value in options.items())]
        pipe = subprocess.PIPE
        self._films.append(subprocess.Popen(command, stdout=pipe, stderr=pipe, text=True))
        player.message = "Saving the clip…"
