"""Environments that show themselves as flat shapes, and the painting of those shapes."""

from typing import TYPE_CHECKING, Any

import gymnasium as gym
import numpy as np
from numpy.typing import NDArray

from redbutton_data.scenes import Block, Disc, Role, Shape, Sketch, SketchScene

if TYPE_CHECKING:
    import pygame

_COLOURS: dict[Role, tuple[int, int, int]] = {
    "floor": (232, 236, 241),
    "solid": (84, 96, 116),
    "goal": (58, 178, 112),
    "agent": (240, 140, 32),
    "effort": (66, 135, 245),
}
_RENDER_HEIGHT = 480


def paint(surface: pygame.Surface, scene: SketchScene, shapes: tuple[Shape, ...]) -> None:
    """Fill `surface`, which has the scene's proportions, with the backdrop and then `shapes`."""
    import pygame

    scale = surface.get_height() / scene.height

    def point(x: float, y: float) -> pygame.Vector2:
        return pygame.Vector2(x * scale, (scene.height - y) * scale)

    surface.fill(_COLOURS["floor"])
    for shape in (*scene.backdrop, *shapes):
        colour = _COLOURS[shape.role]
        if isinstance(shape, Disc):
            pygame.draw.aacircle(surface, colour, point(shape.x, shape.y), shape.radius * scale)
        elif isinstance(shape, Block):
            corner = point(shape.left, shape.top)
            pygame.draw.rect(surface, colour, (corner, point(shape.right, shape.bottom) - corner))
        else:
            ends = point(shape.x0, shape.y0), point(shape.x1, shape.y1)
            pygame.draw.aaline(surface, colour, *ends, max(1, round(shape.width * scale)))


class SketchedEnv(gym.Env[NDArray[np.float32], NDArray[np.float32]]):
    """Has `sketch_scene`, `sketch()` and `dt`, which are all that a console needs to show it."""

    dt = 0.05
    metadata: dict[str, Any] = {"render_modes": ["rgb_array"], "render_fps": 20}  # noqa: RUF012
    sketch_scene: SketchScene

    def __init__(self, render_mode: str | None = None) -> None:
        self.render_mode = render_mode

    def sketch(self) -> Sketch:
        raise NotImplementedError

    def render(self) -> Any:
        if self.render_mode is None:
            return None
        import pygame

        scene = self.sketch_scene
        surface = pygame.Surface((_RENDER_HEIGHT * scene.width / scene.height, _RENDER_HEIGHT))
        paint(surface, scene, self.sketch().shapes)
        return pygame.surfarray.array3d(surface).swapaxes(0, 1)
