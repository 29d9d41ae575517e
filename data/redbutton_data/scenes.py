"""What is needed to draw an environment without running it.

A scene is sent once for a session, and a snapshot for each step.
"""

import enum
from typing import Literal

import msgspec


class Tile(enum.IntEnum):
    FLOOR = 0
    WALL = 1
    START = 2
    GOAL = 3
    ICE = 4
    HOLE = 5
    CLIFF = 6
    LAVA = 7
    KEY = 8
    BALL = 9
    BOX = 10
    DOOR_OPEN = 11
    DOOR_CLOSED = 12
    DOOR_LOCKED = 13


TILE_COLOURS = ("red", "green", "blue", "purple", "yellow", "grey")

Role = Literal["floor", "solid", "goal", "agent", "effort"]
"""What a shape stands for. The painter picks its colour from this."""


class Disc(msgspec.Struct, frozen=True, array_like=True, tag="disc"):
    role: Role
    x: float
    y: float
    radius: float


class Block(msgspec.Struct, frozen=True, array_like=True, tag="block"):
    role: Role
    left: float
    bottom: float
    right: float
    top: float


class Rod(msgspec.Struct, frozen=True, array_like=True, tag="rod"):
    role: Role
    x0: float
    y0: float
    x1: float
    y1: float
    width: float


Shape = Disc | Block | Rod


class MujocoScene(msgspec.Struct, frozen=True, tag="mujoco"):
    """A model both compiled, which only the same MuJoCo version loads, and as source."""

    version: str
    compiled: bytes
    """MJB, zlib-compressed."""
    xml: str
    assets: dict[str, bytes]
    distance: float
    """From the camera to the robot, in metres."""


class GridScene(msgspec.Struct, frozen=True, tag="grid"):
    rows: int
    columns: int
    tiles: bytes
    """Two bytes a cell, row by row: a `Tile` and an index into `TILE_COLOURS`."""


class SketchScene(msgspec.Struct, frozen=True, tag="sketch"):
    """Flat shapes in a world of `width` by `height` whose origin is at the lower left."""

    width: float
    height: float
    backdrop: tuple[Shape, ...]


class PictureScene(msgspec.Struct, frozen=True, tag="picture"):
    """The environment's own `render()`, or where there is none, the observation as numbers."""

    names: tuple[str, ...] = ()


Scene = MujocoScene | GridScene | SketchScene | PictureScene


class Values(msgspec.Struct, frozen=True, array_like=True, tag=0):
    """Float32s: an observation, or MuJoCo's `qpos`, `mocap_pos` and `mocap_quat`."""

    data: bytes
    contacts: bytes | None = None
    """MuJoCo's, as pairs of int32 geom numbers."""


class Cells(msgspec.Struct, frozen=True, array_like=True, tag=1):
    row: int
    column: int
    heading: int | None = None
    """Quarter turns clockwise from facing right."""
    tiles: bytes | None = None
    """Replaces the scene's tiles, in a world that changes."""
    carrying: bytes | None = None


class Sketch(msgspec.Struct, frozen=True, array_like=True, tag=2):
    shapes: tuple[Shape, ...]


class Picture(msgspec.Struct, frozen=True, array_like=True, tag=3):
    jpeg: bytes


Snapshot = Values | Cells | Sketch | Picture

encode = msgspec.msgpack.Encoder().encode
decode_scene = msgspec.msgpack.Decoder[Scene](Scene).decode
decode_snapshot = msgspec.msgpack.Decoder[Snapshot](Snapshot).decode
