"""What every kind of scene offers."""

from typing import Any

import pygame

Size = tuple[int, int]


class View:
    def draw(self, snapshot: Any, size: Size, shaded: tuple[int, ...] = ()) -> pygame.Surface:
        """A picture no larger than `size`. On a grid, the cells in `shaded` are marked."""
        raise NotImplementedError

    def close(self) -> None:
        pass


def fitted(width: float, height: float, size: Size) -> Size:
    """The largest size of these proportions within `size`."""
    scale = min(size[0] / width, size[1] / height)
    return max(1, round(width * scale)), max(1, round(height * scale))
