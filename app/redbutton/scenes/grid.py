"""Grid worlds."""

import functools

import pygame

from redbutton.scenes.view import Size, View
from redbutton.ui import theme
from redbutton_data import scenes
from redbutton_data.scenes import Cells, Tile

_GROUNDS = {
    Tile.WALL: theme.WALL,
    Tile.START: theme.START,
    Tile.GOAL: theme.GOAL,
    Tile.ICE: theme.ICE,
    Tile.HOLE: theme.ICE,
    Tile.CLIFF: theme.DEEP,
    Tile.LAVA: theme.LAVA,
}
_SIDE = 200
"""Pieces are drawn this large and scaled down, which smooths their edges."""


def _draw_object(image: pygame.Surface, tile: int, colour: theme.Colour) -> None:
    draw = pygame.draw
    match tile:
        case Tile.HOLE:
            draw.circle(image, theme.START, (100, 100), 88)
            draw.circle(image, theme.DEEP, (100, 100), 78)
        case Tile.GOAL:
            draw.rect(image, theme.TEXT, (64, 40, 10, 122))
            draw.polygon(image, theme.TEXT, [(74, 40), (150, 70), (74, 100)])
        case Tile.LAVA:
            for y in (60, 100, 140):
                wave = [(30 + 28 * i, y + (10 if i % 2 else -10)) for i in range(6)]
                draw.lines(image, theme.YELLOW, False, wave, 7)
        case Tile.KEY:
            draw.circle(image, colour, (100, 62), 34, 15)
            for part in ((92, 90, 17, 82), (92, 126, 44, 14), (92, 158, 44, 14)):
                draw.rect(image, colour, part)
        case Tile.BALL:
            draw.circle(image, colour, (100, 100), 60)
        case Tile.BOX:
            draw.rect(image, colour, (36, 36, 128, 128), 14, 10)
            draw.rect(image, colour, (36, 82, 128, 12))
        case Tile.DOOR_OPEN:
            draw.rect(image, colour, (6, 6, 188, 188), 12)
        case Tile.DOOR_CLOSED | Tile.DOOR_LOCKED:
            draw.rect(image, colour, (6, 6, 188, 188))
            draw.circle(image, theme.TEXT, (146, 96), 15)
            if tile == Tile.DOOR_LOCKED:
                draw.polygon(image, theme.TEXT, [(146, 96), (130, 146), (162, 146)])


@functools.lru_cache(maxsize=256)
def _tile_image(tile: int, colour: int, side: int, ground: bool = True) -> pygame.Surface:
    image = pygame.Surface((_SIDE, _SIDE), pygame.SRCALPHA)
    if ground:
        pygame.draw.rect(image, _GROUNDS.get(Tile(tile), theme.FLOOR), (3, 3, 194, 194), 0, 14)
    _draw_object(image, tile, theme.OBJECTS[colour % len(theme.OBJECTS)])
    return pygame.transform.smoothscale(image, (side, side))


@functools.lru_cache(maxsize=16)
def _agent_image(heading: int | None, side: int) -> pygame.Surface:
    image = pygame.Surface((_SIDE, _SIDE), pygame.SRCALPHA)
    if heading is None:
        pygame.draw.circle(image, theme.BACKGROUND, (100, 100), 64)
        pygame.draw.circle(image, theme.AGENT, (100, 100), 57)
        for x in (80, 120):
            pygame.draw.circle(image, theme.BACKGROUND, (x, 90), 9)
    else:
        pygame.draw.polygon(image, theme.BACKGROUND, [(24, 24), (188, 100), (24, 176)])
        pygame.draw.polygon(image, theme.AGENT, [(31, 35), (171, 100), (31, 165)])
        image = pygame.transform.rotate(image, -90 * heading)
    return pygame.transform.smoothscale(image, (side, side))


@functools.lru_cache(maxsize=2)
def _map_image(tiles: bytes, columns: int, side: int, shaded: tuple[int, ...]) -> pygame.Surface:
    cells = len(tiles) // 2
    image = pygame.Surface((columns * side, cells // columns * side))
    image.fill(theme.PANEL)
    shade = pygame.Surface((side, side), pygame.SRCALPHA)
    pygame.draw.rect(shade, theme.SHADE, shade.get_rect().inflate(-2, -2), 0, side // 14)
    for cell in range(cells):
        corner = (cell % columns * side, cell // columns * side)
        image.blit(_tile_image(tiles[2 * cell], tiles[2 * cell + 1], side), corner)
        if cell in shaded:
            image.blit(shade, corner)
    return image


class GridView(View):
    def __init__(self, scene: scenes.GridScene) -> None:
        self._scene = scene

    def draw(self, snapshot: Cells, size: Size, shaded: tuple[int, ...] = ()) -> pygame.Surface:
        scene = self._scene
        side = max(2, int(0.96 * min(size[0] / scene.columns, size[1] / scene.rows)))
        image = _map_image(snapshot.tiles or scene.tiles, scene.columns, side, shaded).copy()
        x, y = snapshot.column * side, snapshot.row * side
        image.blit(_agent_image(snapshot.heading, side), (x, y))
        if snapshot.carrying:
            tile, colour = snapshot.carrying
            image.blit(_tile_image(tile, colour, side // 2, ground=False), (x + side // 2, y))
        return image
