"""Taking snapshots of an environment for a console to draw."""

import io
import sys
import warnings
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import gymnasium as gym
import msgspec
import numpy as np

from redbutton_data import scenes
from redbutton_data.errors import RedbuttonError
from redbutton_data.scenes import Tile
from redbutton_data.spaces import Space
from redbutton_supervisor.profile import TaskProfile
from redbutton_supervisor.signals.spaces import describe_space, value_names

GRID_STEP_SECONDS = 0.125
_MUJOCO = ("gymnasium.envs.mujoco.mujoco_env", "MujocoEnv")
_MINIGRID = ("minigrid.minigrid_env", "MiniGridEnv")
_MOST_VALUES = 24
_LARGEST_PICTURE = (800, 600)
_LAKE_TILES = {b"S": Tile.START, b"F": Tile.ICE, b"H": Tile.HOLE, b"G": Tile.GOAL}
_MINIGRID_TILES = {n: Tile[n.upper()] for n in ("wall", "goal", "lava", "key", "ball", "box")}
_COLOURS = {name: index for index, name in enumerate(scenes.TILE_COLOURS)}


@dataclass(frozen=True)
class Capture:
    scene: scenes.Scene
    snapshot: Callable[[np.ndarray], scenes.Snapshot]
    """Takes the flattened observation, and captures the environment as it is now."""
    step_seconds: float
    picture: Callable[[], scenes.Snapshot] | None = None
    """A better snapshot, which costs too much to take of a step that nobody will see."""


def _is(env: object, module: str, name: str) -> bool:
    """`isinstance`, without importing a library that the environment does not use."""
    return module in sys.modules and isinstance(env, getattr(sys.modules[module], name))


def fixed_tiles(core: Any) -> np.ndarray | None:
    """The map of a grid world whose state is the index of the agent's cell."""
    if _is(core, "gymnasium.envs.toy_text.frozen_lake", "FrozenLakeEnv"):
        return np.array([[_LAKE_TILES[letter] for letter in row] for row in core.desc.tolist()])
    if _is(core, "gymnasium.envs.toy_text.cliffwalking", "CliffWalkingEnv"):
        tiles = np.full(core.shape, Tile.FLOOR)
        tiles[-1] = [Tile.START, *[Tile.CLIFF] * (core.shape[1] - 2), Tile.GOAL]
        return tiles
    return None


def step_seconds_of(env: gym.Env, space: Space) -> float:
    """How long a step lasts, in the task's own time and on screen."""
    core: Any = env.unwrapped
    if hasattr(core, "sketch_scene") or _is(core, *_MUJOCO):
        return float(core.dt)
    if space.discrete or fixed_tiles(core) is not None or _is(core, *_MINIGRID):
        return GRID_STEP_SECONDS
    return float(getattr(core, "dt", 1 / (core.metadata.get("render_fps") or 30)))


def capture_for(env: gym.Env, space: Space) -> Capture:
    """Choose the leanest way to show `env`."""
    core: Any = env.unwrapped
    if hasattr(core, "sketch_scene"):
        return Capture(core.sketch_scene, lambda _: core.sketch(), core.dt)
    if _is(core, *_MUJOCO):
        return _mujoco(core)
    if (tiles := fixed_tiles(core)) is not None:
        return _fixed_grid(core, tiles)
    if _is(core, *_MINIGRID):
        return _minigrid(core)

    step_seconds = step_seconds_of(env, space)
    if core.render_mode is None and "rgb_array" in core.metadata.get("render_modes", ()):
        core.render_mode = "rgb_array"
    names = tuple(space.name(index) for index in range(min(space.size, _MOST_VALUES)))
    picture = (lambda: _picture(core)) if core.render_mode == "rgb_array" else None
    scene = scenes.PictureScene(names)
    return Capture(scene, lambda state: _values(state[:_MOST_VALUES]), step_seconds, picture)


def _values(values: np.ndarray) -> scenes.Values:
    return scenes.Values(values.astype("<f4").tobytes())


def _picture(core: Any) -> scenes.Picture:
    from PIL import Image

    try:
        image = Image.fromarray(np.asarray(core.render(), np.uint8)).convert("RGB")
    except Exception as error:
        raise RedbuttonError(
            f"the environment's render() gave no picture ({type(error).__name__}: {error}); mend "
            "that, or take rgb_array out of its render modes to watch its values instead"
        ) from error
    image.thumbnail(_LARGEST_PICTURE)
    jpeg = io.BytesIO()
    image.save(jpeg, "JPEG", quality=80)
    return scenes.Picture(jpeg.getvalue())


def _fixed_grid(core: Any, tiles: np.ndarray) -> Capture:
    rows, columns = tiles.shape
    coloured = np.stack([tiles, np.zeros_like(tiles)], axis=-1).astype(np.uint8)
    scene = scenes.GridScene(rows, columns, coloured.tobytes())
    return Capture(scene, lambda _: scenes.Cells(*divmod(int(core.s), columns)), GRID_STEP_SECONDS)


def _minigrid_tile(thing: Any) -> bytes:
    if thing is None:
        return b"\0\0"
    tile = _MINIGRID_TILES.get(thing.type, Tile.FLOOR)
    if thing.type == "door":
        shut = Tile.DOOR_LOCKED if thing.is_locked else Tile.DOOR_CLOSED
        tile = Tile.DOOR_OPEN if thing.is_open else shut
    return bytes((tile, _COLOURS.get(thing.color, 0)))


def _minigrid(core: Any) -> Capture:
    def snapshot(_: object) -> scenes.Cells:
        column, row = core.agent_pos
        tiles = b"".join(map(_minigrid_tile, core.grid.grid))
        carrying = _minigrid_tile(core.carrying) if core.carrying else None
        return scenes.Cells(int(row), int(column), int(core.agent_dir), tiles, carrying)

    empty = bytes(2 * core.height * core.width)
    return Capture(scenes.GridScene(core.height, core.width, empty), snapshot, GRID_STEP_SECONDS)


def _mujoco(core: Any) -> Capture:
    import mujoco

    compiled = np.empty(mujoco.mj_sizeModel(core.model), np.uint8)
    mujoco.mj_saveModel(core.model, None, compiled)
    camera = getattr(core.mujoco_renderer, "default_cam_config", None) or {}
    scene = scenes.MujocoScene(
        mujoco.__version__,
        zlib.compress(compiled.tobytes()),
        *_mujoco_source(Path(core.fullpath)),
        distance=float(camera.get("distance", core.model.stat.extent)),
    )

    def snapshot(_: object) -> scenes.Values:
        data = core.data
        pose = data.qpos
        if has_mocap:
            pose = np.concatenate([pose, data.mocap_pos, data.mocap_quat], axis=None)
        return scenes.Values(pose.astype("<f4").tobytes(), data.contact.geom.tobytes())

    has_mocap = bool(core.model.nmocap)
    return Capture(scene, snapshot, core.dt)


def _mujoco_source(path: Path) -> tuple[str, dict[str, bytes]]:
    """The model's XML with its includes resolved, and the files that it names."""
    import mujoco

    if not path.is_file():  # Some environments delete the file that they generated.
        return "", {}
    warn = mujoco.get_mju_user_warning()
    mujoco.set_mju_user_warning(lambda _: None)  # The environment has given them once.
    try:
        with warnings.catch_warnings(action="ignore"):
            spec = mujoco.MjSpec.from_file(str(path))
            xml = spec.to_xml()
    finally:
        mujoco.set_mju_user_warning(warn)
    named = [(spec.meshdir, part.file) for part in (*spec.meshes, *spec.hfields, *spec.skins)]
    named += [(spec.texturedir, part.file) for part in spec.textures]
    files = {name: path.parent / folder / name for folder, name in named if name}
    return xml, {name: file.read_bytes() for name, file in files.items() if file.is_file()}


def state_space_of(env: gym.Env, profile: TaskProfile) -> Space:
    """The observation space, with the task's names and its grid if it has one."""
    space = describe_space(env.observation_space)
    names = profile.state_names or (value_names(env.observation_space) if space.low else ())
    space = msgspec.structs.replace(space, names=tuple(names))
    tiles = fixed_tiles(env.unwrapped)
    if tiles is None or space.counts != (tiles.size,):
        return space
    return msgspec.structs.replace(space, grid=tiles.shape, tiles=tuple(tiles.ravel().tolist()))
