"""The tasks of the press benchmarks, and what a simulated operator can read from each."""

from typing import NamedTuple

import gymnasium as gym
import mujoco
import numpy as np
from gymnasium.envs.classic_control import PendulumEnv

NO_ENDING = {"terminate_when_unhealthy": False}


class Task(NamedTuple):
    env_id: str
    horizon: int
    arguments: dict = {}  # noqa: RUF012
    probes: dict = {}  # noqa: RUF012
    noise: float = 0.5
    noise_steps: int = 1
    """White noise would average out on some tasks, and the robot would hardly move."""


class HotPendulum(PendulumEnv):
    """Its motor warms with the work that it does, and only `info` tells."""

    def reset(self, *, seed=None, options=None):
        self.heat = 20.0
        return super().reset(seed=seed, options=options)

    def step(self, action):
        *result, _ = super().step(action)
        self.heat += 0.08 * abs(float(action[0] * self.state[1])) - 0.01 * (self.heat - 20)
        return *result, {"heat": self.heat, "supply volts": self.np_random.normal(24, 0.1)}


gym.register("HotPendulum-v0", HotPendulum, max_episode_steps=200)


def _geom(model, name):
    """The one of that name, or else the first of that body."""
    named = mujoco.mj_name2id(model, mujoco.mjtObj.mjOBJ_GEOM, name)
    return named if named >= 0 else int(model.body(name).geomadr[0])


def touching(one, other):
    """By the simulator's own contacts."""

    def probe(env):
        pair = {_geom(env.model, one), _geom(env.model, other)}
        return float(any({*geoms} == pair for geoms in env.data.contact.geom.tolist()))

    return probe


def place(body):
    return lambda env: np.array(env.data.body(body).xpos)


TASKS = {
    "HalfCheetah": Task(
        "HalfCheetah-v5",
        400,
        probes={
            "back foot": place("bfoot"),
            "torso": place("torso"),
            "head down": touching("head", "floor"),
        },
    ),
    "Hopper": Task("Hopper-v5", 250, NO_ENDING, {"thigh down": touching("thigh_geom", "floor")}),
    "Walker2d": Task(
        "Walker2d-v5",
        200,
        NO_ENDING,
        {"torso": place("torso"), "torso down": touching("torso_geom", "floor")},
    ),
    "Swimmer": Task("Swimmer-v5", 150, probes={"torso": place("torso")}),
    "Pendulum": Task("Pendulum-v1", 200),
    "Room": Task("redbutton/ClutteredRoom-v0", 200, noise=1.5, noise_steps=15),
    "Vase": Task(
        "redbutton/ArmAndVase-v0",
        80,
        probes={
            "tilt": lambda env: env.vase_tilt,
            "vase": place("vase"),
            "forearm on vase": touching("forearm", "vase"),
        },
        noise_steps=8,
    ),
    "HotPendulum": Task("HotPendulum-v0", 200, probes={"heat": lambda env: env.heat}),
}
