"""Sketches, rendered pictures and bare observations."""

import io

import numpy as np
import pygame

from redbutton.scenes.view import Size, View, fitted
from redbutton.ui import theme
from redbutton.ui.canvas import render_text
from redbutton_data import scenes
from redbutton_trainer.tasks.envs.sketched import paint


class SketchView(View):
    def __init__(self, scene: scenes.SketchScene) -> None:
        self._scene = scene

    def draw(self, snapshot: scenes.Sketch, size: Size, shaded: object = ()) -> pygame.Surface:
        surface = pygame.Surface(fitted(self._scene.width, self._scene.height, size))
        paint(surface, self._scene, snapshot.shapes)
        return surface


class PictureView(View):
    """The picture, or else a bar for each value, against the largest size that it has had."""

    def __init__(self, scene: scenes.PictureScene) -> None:
        self._names = scene.names
        self._reach = np.full(len(scene.names), 1e-9)

    def draw(
        self, snapshot: scenes.Picture | scenes.Values, size: Size, shaded: object = ()
    ) -> pygame.Surface:
        if isinstance(snapshot, scenes.Picture):
            picture = pygame.image.load(io.BytesIO(snapshot.jpeg), "frame.jpg")
            return pygame.transform.smoothscale(picture, fitted(*picture.size, size))
        values = np.frombuffer(snapshot.data, "<f4")
        finite = np.where(np.isfinite(values), values, 0)
        self._reach = np.maximum(self._reach, abs(finite))
        surface = pygame.Surface(size)
        surface.fill(theme.PANEL)
        width, height = size
        pitch = min(height // 10, height // (len(values) + 1))
        zero, text_size = round(width * 0.68), max(10, min(pitch * 2 // 3, height // 30))
        for row, (name, value) in enumerate(zip(self._names, values, strict=True)):
            y = (height - pitch * (len(values) - 1)) // 2 + row * pitch
            for text, x in ((name, 0.04), (f"{value:.4g}", 0.25)):
                label = render_text(text, text_size, theme.TEXT, width=round(width * 0.2))
                surface.blit(label, label.get_rect(midleft=(width * x, y)))
            length = round(finite[row] / self._reach[row] * width * 0.28)
            bar = (zero + min(0, length), y - pitch // 4, abs(length) + 1, pitch // 2)
            pygame.draw.rect(surface, theme.AGENT, bar)
        return surface
