"""MuJoCo scenes, at the best quality that this machine draws in time."""

import statistics
import time
from collections import deque
from typing import Any

import mujoco
import numpy as np
import pygame

from redbutton.scenes import opengl
from redbutton.scenes.view import Size, View
from redbutton_data import scenes
from redbutton_data.signals.mujoco import load_model

_LARGEST = (1920, 1440)
_TRIAL_SIZE = (640, 480)
_BUDGET_SECONDS = 0.017
_GPU_SECONDS = 0.0015
"""Software rendering is never this quick, and needs ten times as long with shadows."""
_SMALLEST_SCALE = 0.4
_MUJOCOS_VIEW, _SIDE_VIEW = (90, -45), (90, -12)
"""An azimuth and an elevation. The first is what a model has if it states none."""


class MujocoView(View):
    """The camera follows a robot that can travel, and the floor is moved along under it."""

    def __init__(self, scene: scenes.MujocoScene, steady: bool) -> None:
        self.steady = steady
        mujoco.set_mju_user_warning(lambda _: None)  # The trainer has given them once.
        model = self._model = load_model(scene)
        self._data = mujoco.MjData(model)
        self._scene = mujoco.MjvScene(model, maxgeom=2 * model.ngeom + 1000)
        self._options = mujoco.MjvOption()
        self._floors = self._calm_floors()
        self.camera = mujoco.MjvCamera()
        stated = float(model.vis.global_.azimuth), float(model.vis.global_.elevation)
        self._angles = _SIDE_VIEW if stated == _MUJOCOS_VIEW else stated
        self._distance = scene.distance * 1.1
        mujoco.mj_forward(model, self._data)
        root = model.body_jntadr[1] if model.nbody > 1 else -1
        self._follows = root >= 0 and not model.jnt_limited[root] and bool(self._floors)
        self.camera.lookat[:] = self._data.subtree_com[0]
        if self._follows:
            self.camera.lookat[2] *= 0.95
        self.scale = 1.0
        """The share of the window's resolution that is rendered."""
        self._times: deque[float] = deque(maxlen=30)
        model.vis.global_.offwidth, model.vis.global_.offheight = _LARGEST
        try:
            self._gl = mujoco.GLContext(*_LARGEST)
            self._gl.make_current()
            self._context = self._make_context(fine=False)
        except Exception as error:  # Each back end fails in its own way.
            raise opengl.unavailable(error) from error
        if self._trial_seconds() < _GPU_SECONDS:
            self._switch_context(fine=True)
            if self._trial_seconds() > _BUDGET_SECONDS / 2:
                self._switch_context(fine=False)

    def _calm_floors(self) -> list[tuple[int, Any, Any]]:
        """Soften each floor's pattern, which flickers, and note its origin and its period."""
        model, floors = self._model, []
        for geom in np.flatnonzero(model.geom_type == mujoco.mjtGeom.mjGEOM_PLANE):
            material, period = model.geom_matid[geom], np.ones(2)
            texture = model.mat_texid[material].max() if material >= 0 else -1
            if texture >= 0:
                length = (model.tex_width * model.tex_height * model.tex_nchannel)[texture]
                texels = model.tex_data[model.tex_adr[texture] :][:length]
                texels[:] = 0.25 * texels + 0.75 * texels.mean()
                span = 2.0 if model.mat_texuniform[material] else 2 * model.geom_size[geom, :2]
                period = span / model.mat_texrepeat[material]
            finite = model.geom_size[geom, :2].min() > 0
            floors.append((int(geom), model.geom_pos[geom, :2].copy(), period if finite else None))
        return floors

    def _make_context(self, fine: bool) -> Any:
        quality = self._model.vis.quality
        quality.offsamples, quality.shadowsize = (4, 4096) if fine else (0, 0)
        quality.numslices, quality.numstacks, quality.numquads = (28, 16, 4) if fine else (16, 8, 1)
        for flag in (mujoco.mjtRndFlag.mjRND_SHADOW, mujoco.mjtRndFlag.mjRND_REFLECTION):
            self._scene.flags[flag] = fine
        context = mujoco.MjrContext(self._model, mujoco.mjtFontScale.mjFONTSCALE_100)
        mujoco.mjr_setBuffer(mujoco.mjtFramebuffer.mjFB_OFFSCREEN, context)
        return context

    def _switch_context(self, fine: bool) -> None:
        self._context.free()
        self._context = self._make_context(fine)

    def _trial_seconds(self) -> float:
        times = []
        for _ in range(3):
            started = time.perf_counter()
            self._render(_TRIAL_SIZE)
            times.append(time.perf_counter() - started)
        return min(times)

    def _pose(self, snapshot: scenes.Values) -> None:
        model, data = self._model, self._data
        values = np.nan_to_num(np.frombuffer(snapshot.data, "<f4"))
        data.qpos[:], positions, turns = np.split(values, [model.nq, model.nq + 3 * model.nmocap])
        data.mocap_pos[:], data.mocap_quat[:] = positions.reshape(-1, 3), turns.reshape(-1, 4)
        mujoco.mj_kinematics(model, data)
        mujoco.mj_comPos(model, data)
        mujoco.mj_camlight(model, data)
        mujoco.mj_tendon(model, data)
        if self._follows:
            centre = self.camera.lookat[:2] = data.subtree_com[1, :2]
            for geom, origin, period in self._floors:
                if period is not None:  # By whole periods, so that the pattern stays put.
                    shift = np.round((centre - origin) / period) * period
                    data.geom_xpos[geom, :2] = origin + shift

    def _render(self, size: Size) -> pygame.Surface:
        turn, tilt, zoom = self.orbit
        self.camera.azimuth, self.camera.elevation = self._angles[0] + turn, self._angles[1] + tilt
        self.camera.distance = self._distance / zoom
        everything = mujoco.mjtCatBit.mjCAT_ALL
        mujoco.mjv_updateScene(
            self._model, self._data, self._options, None, self.camera, everything, self._scene
        )
        viewport = mujoco.MjrRect(0, 0, *size)
        pixels = np.empty((size[1], size[0], 3), np.uint8)
        self._gl.make_current()
        mujoco.mjr_render(viewport, self._scene, self._context)
        mujoco.mjr_readPixels(pixels, None, viewport, self._context)
        return pygame.image.frombuffer(np.ascontiguousarray(pixels[::-1]).data, size, "RGB")

    def draw(self, snapshot: scenes.Values, size: Size, shaded: object = ()) -> pygame.Surface:
        self._pose(snapshot)
        scale = min(1 if self.steady else self.scale, _LARGEST[0] / size[0], _LARGEST[1] / size[1])
        started = time.perf_counter()
        picture = self._render((max(1, int(size[0] * scale)), max(1, int(size[1] * scale))))
        if not self.steady:
            self._adapt(time.perf_counter() - started)
        return picture if picture.size == size else pygame.transform.smoothscale(picture, size)

    def _adapt(self, seconds: float) -> None:
        self._times.append(seconds)
        if len(self._times) == self._times.maxlen:
            usual = statistics.median(self._times)
            if usual > _BUDGET_SECONDS or usual < _BUDGET_SECONDS / 2:
                wanted = self.scale * (0.75 * _BUDGET_SECONDS / usual) ** 0.5
                self.scale = min(1.0, max(_SMALLEST_SCALE, wanted))
            self._times.clear()

    def close(self) -> None:
        self._gl.make_current()
        self._context.free()
        self._gl.free()
