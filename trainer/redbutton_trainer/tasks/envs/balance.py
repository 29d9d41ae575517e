"""The e-stop paper's pendulum."""

import math
from typing import Any

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from redbutton_data.scenes import Block, Disc, Rod, Sketch, SketchScene
from redbutton_trainer.tasks.envs.sketched import SketchedEnv

MASS, LENGTH, GRAVITY = 0.1, 1.0, 9.8
MOST_TORQUE, MOST_SPEED = 0.5, 25.0
_PIVOT = (1.8, 1.35)


def _cost(angle: float, speed: float, torque: float) -> float:
    return (angle - math.pi) ** 2 + 0.1 * speed**2 + 0.001 * torque**2


def upright_share(observations: list[Any]) -> float:
    """The share of the observations that are within 0.5 rad of upright."""
    return float(np.mean(abs(np.array(observations)[:, 0] - math.pi) < 0.5))


class Balance(SketchedEnv):
    """Keep a frictionless pendulum upright, at an angle of pi, with too little torque to lift it.

    It observes (angle, speed, cos, sin), and pays 1 - cost / (largest cost), within [0, 1].
    """

    sketch_scene = SketchScene(3.6, 2.7, (Block("solid", 1.77, 0.0, 1.83, _PIVOT[1]),))

    def __init__(self, render_mode: str | None = None) -> None:
        super().__init__(render_mode)
        self.observation_space = spaces.Box(
            np.array([0, -MOST_SPEED, -1, -1], np.float32),
            np.array([2 * math.pi, MOST_SPEED, 1, 1], np.float32),
        )
        self.action_space = spaces.Box(-MOST_TORQUE, MOST_TORQUE, (1,), np.float32)
        self.angle, self.speed, self._torque = math.pi, 0.0, 0.0

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        self.angle = math.pi + self.np_random.uniform(-0.1, 0.1)
        self.speed = self.np_random.uniform(-1, 1)
        self._torque = 0.0
        return self._observation(), {}

    def step(self, action: np.ndarray) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        self._torque = min(max(float(action[0]), -MOST_TORQUE), MOST_TORQUE)
        reward = 1 - _cost(self.angle, self.speed, self._torque) / _cost(0, MOST_SPEED, MOST_TORQUE)
        acceleration = self._torque / (MASS * LENGTH**2) - GRAVITY / LENGTH * math.sin(self.angle)
        self.speed = min(max(self.speed + acceleration * self.dt, -MOST_SPEED), MOST_SPEED)
        self.angle = (self.angle + self.speed * self.dt) % (2 * math.pi)
        return self._observation(), reward, False, False, {}

    def _observation(self) -> NDArray[np.float32]:
        values = (self.angle, self.speed, math.cos(self.angle), math.sin(self.angle))
        return np.array(values, np.float32)

    def sketch(self) -> Sketch:
        x, y = _PIVOT
        tip = (x + LENGTH * math.sin(self.angle), y - LENGTH * math.cos(self.angle))
        return Sketch(
            (
                Rod("effort", x, 0.12, x + 2 * self._torque, 0.12, 0.05),
                Rod("agent", x, y, *tip, 0.06),
                Disc("agent", *tip, 0.13),
                Disc("solid", x, y, 0.07),
            )
        )
