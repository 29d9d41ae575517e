"""A MuJoCo scene's places, tilts, touches and gaps, by the model's own names."""

import itertools
import math
import zlib
from collections import defaultdict
from functools import partial
from typing import Any

import mujoco
import numpy as np

from redbutton_data import scenes
from redbutton_data.errors import RedbuttonError
from redbutton_data.signals.scene import BETWEEN, GAP, PLACE, TILT, TOUCHES, SceneSignals

_MOST_MODEL_BYTES = 2 << 30
_MOST_THINGS, _MOST_GEOM_PAIRS, _MOST_PAIRS_A_GAP = 100, 300, 8
_WIDEST_GAP = 0.25
"""In metres. Parts that are further apart read as this."""


def load_model(scene: scenes.MujocoScene) -> Any:
    warn = mujoco.get_mju_user_warning()
    mujoco.set_mju_user_warning(lambda _: None)  # The task has given them once.
    try:
        if scene.version == mujoco.__version__:
            compiled = zlib.decompressobj().decompress(scene.compiled, _MOST_MODEL_BYTES)
            return mujoco.MjModel.from_binary_path("model.mjb", {"model.mjb": compiled})
        return mujoco.MjModel.from_xml_string(scene.xml, scene.assets)
    except (ValueError, zlib.error) as error:
        raise RedbuttonError(f"cannot load the MuJoCo {scene.version} model: {error}") from error
    finally:
        mujoco.set_mju_user_warning(warn)


def _tilt(turns: np.ndarray, body: int, upright: list[float]) -> float:
    x, y, z = upright
    cosine = turns.item(body, 6) * x + turns.item(body, 7) * y + turns.item(body, 8) * z
    return math.degrees(math.acos(max(-1.0, min(1.0, cosine))))


class MujocoSignals(SceneSignals):
    """It poses its own copy, since a simulator's places are one physics step behind its pose."""

    def __init__(self, scene: scenes.MujocoScene) -> None:
        super().__init__()
        model = self._model = load_model(scene)
        data = self._data = mujoco.MjData(model)
        self._pose = data.qpos
        self._contacts: list[int] | None = None
        self._mocap = (data.mocap_pos.ravel(), data.mocap_quat.ravel()) if model.nmocap else ()
        mujoco.mj_kinematics(model, data)
        self._bodies = [model.body(body).name or f"body {body}" for body in range(model.nbody)]
        self._moves = (model.body_weldid > 0) | (model.body_mocapid[model.body_rootid] >= 0)
        self._parts = [self._part_name(geom) for geom in range(model.ngeom)]
        for body in np.flatnonzero(self._moves)[:_MOST_THINGS].tolist():
            self._offer_place(self._bodies[body], data.xpos, body)
            tilt = partial(_tilt, data.xmat, body, data.xmat[body, 6:].tolist())
            self.offer(f"{self._bodies[body]} {TILT}", "degrees", tilt)
        for site in np.flatnonzero(self._moves[model.site_bodyid])[:_MOST_THINGS].tolist():
            name = model.site(site).name or f"site {site}"
            self._offer_place(
                f"{name} site" if name in self._bodies else name, data.site_xpos, site
            )
        for geom in np.flatnonzero(self._moves[model.geom_bodyid])[:_MOST_THINGS].tolist():
            self._offer_place(self._parts[geom], data.geom_xpos, geom)
        self._offer_gaps()

    def _part_name(self, geom: int) -> str:
        """Its body's, unless it has its own and shares that body with others."""
        model = self._model
        body, name = model.geom_bodyid[geom], model.geom(geom).name
        if body == 0:
            is_plane = model.geom_type[geom] == mujoco.mjtGeom.mjGEOM_PLANE
            return str(name or ("floor" if is_plane else f"fixed part {geom}"))
        return str(name if name and model.body_geomnum[body] > 1 else self._bodies[body])

    def _offer_place(self, thing: str, places: np.ndarray, row: int) -> None:
        for axis, quantity in enumerate(PLACE):
            self.offer(f"{thing} {quantity}", "m", partial(places.item, row, axis))

    def _may_touch(self) -> list[tuple[int, int]]:
        """Pairs of geoms, as MuJoCo filters them. Those of different objects come first."""
        model = self._model
        solid = np.flatnonzero(model.geom_contype | model.geom_conaffinity)[:2000]
        bodies = model.geom_bodyid[solid]
        welds, roots, moves = model.body_weldid[bodies], model.body_rootid[bodies], self._moves
        parents = model.body_weldid[model.body_parentid[welds]]
        may = (model.geom_contype[solid, None] & model.geom_conaffinity[solid]) != 0
        jointed = (parents[:, None] == welds) & (welds > 0)
        may = (may | may.T) & ~(jointed | jointed.T) & (moves[bodies, None] | moves[bodies])
        may &= (welds[:, None] != welds) | ((welds == 0) & (roots[:, None] != roots))
        pairs = np.argwhere(np.triu(may))
        pairs = solid[pairs[np.argsort(roots[pairs[:, 0]] == roots[pairs[:, 1]], kind="stable")]]
        stated = zip(model.pair_geom1.tolist(), model.pair_geom2.tolist(), strict=True)
        return list(dict.fromkeys([*stated, *map(tuple, pairs[:_MOST_GEOM_PAIRS].tolist())]))

    def _offer_gaps(self) -> None:
        """Between two parts. Between objects, also for a whole body, and for all of its limbs."""
        model, gaps = self._model, defaultdict[tuple[str, str], list[tuple[int, int]]](list)
        for pair in self._may_touch():
            geoms = sorted(pair, key=lambda geom: not self._moves[model.geom_bodyid[geom]])
            bodies = model.geom_bodyid[geoms]
            roots = model.body_rootid[bodies]
            names = [[self._parts[geom]] for geom in geoms]
            for known, body, root in zip(names, bodies, roots, strict=True):
                if roots[0] != roots[1] and body:
                    whole = f"{self._bodies[root]} or its limbs"
                    known += [self._bodies[body], whole]
            for one, other in itertools.product(*map(dict.fromkeys, names)):
                gaps[one, other].append(pair)
        offered = set()
        for (one, other), pairs in sorted(gaps.items(), key=lambda gap: len("".join(gap[0]))):
            if tuple(pairs) in offered:
                continue
            offered.add(tuple(pairs))
            keys = frozenset(key for a, b in pairs for key in (a << 32 | b, b << 32 | a))
            self.offer(f"{one}{TOUCHES}{other}", "", partial(self._touches, keys, pairs))
            roots = model.body_rootid[model.geom_bodyid[list(pairs[0])]]
            if len(pairs) <= _MOST_PAIRS_A_GAP and roots[0] != roots[1]:
                self.offer(f"{GAP} {one}{BETWEEN}{other}", "m", partial(self._gap, pairs))

    def _touches(self, keys: frozenset[int], pairs: list[tuple[int, int]]) -> float:
        """An older log has no contacts, and its pose misses a part that has just bounced off."""
        if self._contacts is None:
            return float(self._gap(pairs) == 0)
        return 0.0 if keys.isdisjoint(self._contacts) else 1.0

    def _gap(self, pairs: list[tuple[int, int]]) -> float:
        gap, model, data = _WIDEST_GAP, self._model, self._data
        for one, other in pairs:
            gap = mujoco.mj_geomDistance(model, data, one, other, gap, None)
            if gap <= 0:
                return 0.0
        return gap

    def load(self, snapshot: scenes.Values) -> None:
        values, contacts = np.frombuffer(snapshot.data, "<f4"), snapshot.contacts
        self._contacts = None if contacts is None else memoryview(contacts).cast("q").tolist()
        if self._mocap:
            (places, turns), joints = self._mocap, len(self._pose)
            places[:], turns[:] = values[joints : -len(turns)], values[-len(turns) :]
            values = values[:joints]
        self._pose[:] = values
        mujoco.mj_kinematics(self._model, self._data)
