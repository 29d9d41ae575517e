"""What the picture of a grid or a sketch shows."""

import math
from collections import Counter
from functools import partial

from redbutton_data import scenes
from redbutton_data.scenes import Block, Disc, Rod, Shape, Tile
from redbutton_data.signals.scene import BETWEEN, GAP, TILT, SceneSignals

_THINGS = {
    **{tile: tile.name.lower() for tile in Tile if Tile.GOAL <= tile <= Tile.BOX},
    Tile.WALL: "wall",
    Tile.DOOR_OPEN: "open door",
    Tile.DOOR_CLOSED: "closed door",
    Tile.DOOR_LOCKED: "locked door",
}


class GridSignals(SceneSignals):
    def __init__(self, scene: scenes.GridScene) -> None:
        super().__init__()
        self._scene, self._cells, self._tiles = scene, scenes.Cells(0, 0), b""
        self.offer("agent x", "cells", lambda: self._cells.column)
        self.offer("agent y", "cells", lambda: self._cells.row)
        self.offer("agent heading", "quarter turns", lambda: self._cells.heading or 0)
        for tile, name in _THINGS.items():
            if tile in scene.tiles[::2] or not any(scene.tiles):  # A blank one changes as it goes.
                self.offer(f"{GAP} agent{BETWEEN}{name}", "cells", partial(self._distance, tile))
            if tile >= Tile.KEY and not any(scene.tiles):
                self.offer(f"{name} count", "", partial(self._count, tile))
            if Tile.KEY <= tile <= Tile.BOX and not any(scene.tiles):
                self.offer(f"carrying a {name}", "", partial(self._carries, tile))

    def load(self, snapshot: scenes.Cells) -> None:
        self._cells, self._tiles = snapshot, (snapshot.tiles or self._scene.tiles)[::2]

    def _distance(self, tile: Tile) -> float:
        """In moves, to the nearest."""
        scene, cells, at = self._scene, self._cells, -1
        nearest = scene.rows + scene.columns
        while (at := self._tiles.find(tile, at + 1)) >= 0:
            row, column = divmod(at, scene.columns)
            nearest = min(nearest, abs(row - cells.row) + abs(column - cells.column))
        return nearest

    def _count(self, tile: Tile) -> float:
        return self._tiles.count(tile)

    def _carries(self, tile: Tile) -> float:
        return float((self._cells.carrying or b"\0")[0] == tile)


def _distance(x: float, y: float, shape: Disc | Block) -> float:
    if isinstance(shape, Disc):
        return math.hypot(x - shape.x, y - shape.y) - shape.radius
    return math.hypot(
        max(shape.left - x, 0, x - shape.right), max(shape.bottom - y, 0, y - shape.top)
    )


class SketchSignals(SceneSignals):
    """A shape is named by its role and its form, and numbered if several share those."""

    def __init__(self, scene: scenes.SketchScene, example: scenes.Sketch) -> None:
        super().__init__()
        self._shapes, self._backdrop = example.shapes, scene.backdrop
        counts = Counter[str]()
        for at, shape in enumerate(example.shapes):
            name = f"{shape.role} {type(shape).__name__.lower()}"
            counts[name] += 1
            name += f" {counts[name]}" if counts[name] > 1 else ""
            if shape.role == "effort":  # It only pictures the action.
                continue
            self.offer(f"{name} x", "", partial(self._place, at, 0))
            self.offer(f"{name} y", "", partial(self._place, at, 1))
            if isinstance(shape, Rod):
                self.offer(f"{name} {TILT}", "degrees", partial(self._place, at, 2))
            for role in ("solid", "goal") if shape.role == "agent" else ():
                if isinstance(shape, Disc) and self._others(role):
                    self.offer(f"{GAP} {name}{BETWEEN}{role}", "", partial(self._gap, at, role))

    def load(self, snapshot: scenes.Sketch) -> None:
        self._shapes = snapshot.shapes

    def _place(self, at: int, which: int) -> float:
        """Its centre's x or y, or its lean from the vertical."""
        shape: Shape | None = self._shapes[at] if at < len(self._shapes) else None
        match shape:
            case Disc(_, x, y):
                return (x, y, 0.0)[which]
            case Block(_, left, bottom, right, top):
                return ((left + right) / 2, (bottom + top) / 2, 0.0)[which]
            case Rod(_, x0, y0, x1, y1):
                lean = math.degrees(math.atan2(abs(x1 - x0), y1 - y0))
                return ((x0 + x1) / 2, (y0 + y1) / 2, lean)[which]
        return 0.0

    def _others(self, role: str) -> list[Disc | Block]:
        shapes = (*self._backdrop, *self._shapes)
        return [shape for shape in shapes if shape.role == role and not isinstance(shape, Rod)]

    def _gap(self, at: int, role: str) -> float:
        x, y = self._place(at, 0), self._place(at, 1)
        nearest = min((_distance(x, y, shape) for shape in self._others(role)), default=0.0)
        radius = getattr(self._shapes[at], "radius", 0.0) if at < len(self._shapes) else 0.0
        return max(0.0, nearest - radius)
