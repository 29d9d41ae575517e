"""What every kind of scene offers."""

from typing import Any, NamedTuple

import pygame

Size = tuple[int, int]


class Orbit(NamedTuple):
    """A three-dimensional scene's camera, against its usual place. Angles are in degrees."""

    turn: float = 0.0
    tilt: float = 0.0
    zoom: float = 1.0


class View:
    orbit = Orbit()
    steady = False
    """Whether to keep the full resolution, however long a frame takes."""

    def draw(self, snapshot: Any, size: Size, shaded: tuple[int, ...] = ()) -> pygame.Surface:
        """A picture no larger than `size`. On a grid, the cells in `shaded` are marked."""
        raise NotImplementedError

    def close(self) -> None:
        pass


def fitted(width: float, height: float, size: Size) -> Size:
    """The largest size of these proportions within `size`."""
    scale = min(size[0] / width, size[1] / height)
    return max(1, round(width * scale)), max(1, round(height * scale))
