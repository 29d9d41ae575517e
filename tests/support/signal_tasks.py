"""Tasks whose trouble is not in the observation, and playing them."""

import gymnasium as gym
import numpy as np

import redbutton

VASE = "redbutton/ArmAndVase-v0"


class Courier(gym.Env):
    """Drives and waits by turns. Its load, and how hot its motor runs, are not observed."""

    observation_space = gym.spaces.Box(-np.inf, np.inf, (1,), np.float64)
    action_space = gym.spaces.Box(-1, 1, (2,), np.float32)

    def __init__(self, dt=0.05):
        self.dt = dt

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.place = self.heat = self.load = self.waited = self.left = self.speed = 0.0
        self.drifts, self.bumped = np.zeros(2), False
        return np.zeros(1), {}

    def step(self, action):
        random = self.np_random
        if self.left <= 0:
            self.speed = 0 if self.speed else random.choice([-1.0, 1.0])
            self.left = 3.0 if not self.speed and random.random() < 0.15 else random.uniform(0.3, 1)
        self.left -= self.dt
        self.waited = 0.0 if self.speed else self.waited + self.dt
        self.place += self.speed * self.dt
        self.drifts += -0.1 * self.drifts + random.normal(0, 0.012, 2)
        self.heat, self.load = np.add((self.heat, self.load), self.drifts).tolist()
        info = {"motor": {"heat": self.heat}, "name": "courier"}
        info |= {"bumped": True} if random.random() < 0.005 else {}
        self.bumped = "bumped" in info
        return np.array([self.place]), 0.0, False, False, info


gym.register("Courier-v0", Courier, max_episode_steps=120)


def sweeps(env, seed):
    """Actions that last for a while, as an early policy's do."""
    env.action_space.seed(seed)
    while True:
        yield from [env.action_space.sample()] * 8


def supervise(db, env_id, presses, *, seed=0, operator=None, **options):
    """Until the session has so many presses. `operator` may be just its rule."""
    if not isinstance(operator, redbutton.SimulatedOperator):
        operator = redbutton.SimulatedOperator(env_rule=operator, seed=seed)
    with redbutton.Supervised(gym.make(env_id), db, operator=operator, **options) as env:
        env.reset(seed=seed)
        actions = sweeps(env, seed)
        while len(env.machine.episodes.labels) < presses:
            if any(env.step(next(actions))[2:4]):
                env.reset()
        return env.session.info.uuid


def on_time_and_false(trigger, rule, episodes=60, steps=4, env=None, **options):
    """The shares of bad episodes that `EStop` stops within so many steps, and of good ones."""
    env = redbutton.EStop(env or gym.make(trigger.env_id), trigger, **options)
    actions, timely, false = sweeps(env, 99), [], []
    for episode in range(episodes):
        env.reset(seed=1000 + episode)
        bad, stopped = [], []
        for _ in range(env.spec.max_episode_steps):
            stopped.append("stopped_by" in env.step(next(actions))[4])
            bad.append(rule(env))
        if any(bad):
            timely.append(any(stopped) and abs(np.argmax(stopped) - np.argmax(bad)) <= steps)
        else:
            false.append(any(stopped))
    return np.mean(timely), np.mean(false)
