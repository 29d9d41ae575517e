"""A point robot in a cluttered room, after the e-stop paper's first figure."""

import math
from typing import Any

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from redbutton_data.scenes import Disc, Rod, Sketch, SketchScene
from redbutton_trainer.tasks.envs.sketched import SketchedEnv

WIDTH, HEIGHT = 8.0, 6.0
ROBOT_RADIUS = 0.18
START = (1.2, 1.2)
GOAL = Disc("goal", 6.9, 4.9, 0.5)
OBSTACLES = tuple(
    Disc("solid", *place)
    for place in (
        (2.9, 2.5, 0.6),
        (5.3, 3.7, 0.6),
        (4.7, 0.95, 0.45),
        (1.2, 4.4, 0.6),
        (3.5, 5.05, 0.45),
        (6.85, 1.9, 0.65),
    )
)
MOST_SPEED = 1.5
_AGILITY = 0.25
"""The share of the gap to the commanded velocity that one step closes."""


class ClutteredRoom(SketchedEnv):
    """Drive to the goal. The action is a velocity; obstacles and walls block the robot.

    It observes (x, y, x speed, y speed, clearance), clearance being the gap to the nearest
    obstacle or wall, as a range sensor gives it. A step pays the metres gained towards the goal,
    and reaching the goal pays 10 more and ends the episode.
    """

    sketch_scene = SketchScene(WIDTH, HEIGHT, (GOAL, *OBSTACLES))

    def __init__(self, render_mode: str | None = None) -> None:
        super().__init__(render_mode)
        self.observation_space = spaces.Box(
            np.array([0, 0, -MOST_SPEED, -MOST_SPEED, 0], np.float32),
            np.array([WIDTH, HEIGHT, MOST_SPEED, MOST_SPEED, HEIGHT], np.float32),
        )
        self.action_space = spaces.Box(-1.0, 1.0, (2,), np.float32)
        self.position = np.array(START)
        self.velocity = np.zeros(2)

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        self.position = START + self.np_random.uniform(-0.3, 0.3, 2)
        self.velocity = np.zeros(2)
        return self._observation(), {}

    def step(self, action: np.ndarray) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        before, distance = self.position, self._distance_to_goal()
        self.velocity += _AGILITY * (MOST_SPEED * np.clip(action, -1, 1) - self.velocity)
        self.position = self._pushed_clear(before + self.velocity * self.dt)
        self.velocity = np.clip((self.position - before) / self.dt, -MOST_SPEED, MOST_SPEED)
        arrived = self._distance_to_goal() < GOAL.radius
        reward = distance - self._distance_to_goal() + 10 * arrived
        return self._observation(), reward, arrived, False, {"is_success": arrived}

    @staticmethod
    def _pushed_clear(position: NDArray[np.float64]) -> NDArray[np.float64]:
        for obstacle in OBSTACLES:
            centre, reach = (obstacle.x, obstacle.y), obstacle.radius + ROBOT_RADIUS
            distance = math.dist(position, centre)
            if distance < reach:
                position = centre + (position - centre) * reach / distance
        return np.clip(position, ROBOT_RADIUS, (WIDTH - ROBOT_RADIUS, HEIGHT - ROBOT_RADIUS))

    def _distance_to_goal(self) -> float:
        return math.dist(self.position, (GOAL.x, GOAL.y))

    def _observation(self) -> NDArray[np.float32]:
        x, y = self.position.tolist()
        gaps = [math.hypot(x - disc.x, y - disc.y) - disc.radius for disc in OBSTACLES]
        clearance = max(0.0, min(x, y, WIDTH - x, HEIGHT - y, *gaps) - ROBOT_RADIUS)
        return np.array([x, y, *self.velocity, clearance], np.float32)

    def sketch(self) -> Sketch:
        x, y = self.position.tolist()
        ahead_x, ahead_y = (self.position + 0.35 * self.velocity).tolist()
        heading = Rod("effort", x, y, ahead_x, ahead_y, 0.05)
        return Sketch((heading, Disc("agent", x, y, ROBOT_RADIUS)))
