"""Episodes of a learner early in training, cached in the temporary folder.

Each comes with its signals as a log would hold them, and with probes: what the simulated operator
reads straight from the simulator, and no fit is given.
"""

import copy
import functools
import os
import tempfile
from pathlib import Path
from typing import NamedTuple

import numpy as np

from redbutton_data import scenes
from redbutton_data.episodes import Dataset, Trajectory
from redbutton_data.signals.signal import reported_signal
from redbutton_data.signals.stored import StoredSignals, signals_of
from redbutton_supervisor.signals.capture import state_space_of
from redbutton_supervisor.signals.sensor import Sensor
from redbutton_supervisor.signals.spaces import describe_space
from redbutton_trainer.learners.registry import make_learner
from redbutton_trainer.learners.sb3.settings import PLAIN
from redbutton_trainer.tasks.catalogue import profile_for
from redbutton_trainer.tasks.recipe import make_env
from tests.benchmarks.press_tasks import TASKS

EPISODES = 300
_STAGES, _STEPS_A_STAGE = 10, 250


class Episode(NamedTuple):
    trajectory: Trajectory
    probes: dict


def _actor(layers):
    def act(state):
        for weight, bias in layers[:-1]:
            state = np.maximum(weight @ state + bias, 0)
        return np.tanh(layers[-1][0] @ state + layers[-1][1])

    return act


def _early_actors(env, seed):
    """DDPG's actor at ten moments of its first 3,000 steps."""
    learner, actors = make_learner("ddpg", env, PLAIN, seed), []
    learner.learn(env, 500)  # Its updates begin here.
    for _ in range(_STAGES):
        values = [copy.deepcopy(p.detach().numpy()) for p in learner.model.actor.parameters()]
        actors.append(_actor(list(zip(values[::2], values[1::2], strict=True))))
        learner.model.learn(_STEPS_A_STAGE, reset_num_timesteps=False)
    return actors


def _generate(task, seed):
    """Columns with a row for each state, rolled out with exploration noise."""
    env = make_env(task.env_id, task.arguments)
    actors, sensor = _early_actors(env, seed), Sensor(env)
    env, random, rows = env.unwrapped, np.random.default_rng(seed), []

    def keep(step, state, action, reward, info):
        snapshot, numbers = sensor.take(state, info)
        probed = {f"probe {name}": probe(env) for name, probe in task.probes.items()}
        row = {"step": step, "state": state, "action": action, "reward": reward}
        rows.append(row | {"snapshot": scenes.encode(snapshot) + b"."} | numbers | probed)

    for _ in range(EPISODES):
        state, act = env.reset()[0], actors[random.integers(_STAGES)]
        keep(0, state, np.zeros(env.action_space.shape), 0.0, None)
        noises = random.normal(0, task.noise, (task.horizon, *env.action_space.shape))
        for step, noise in enumerate(noises.repeat(task.noise_steps, axis=0)[: task.horizon], 1):
            action = np.clip(act(state) + noise, -1, 1) * env.action_space.high
            state, reward, terminated, _, info = env.step(action)
            keep(step, state, action, reward, info)
            if terminated:
                break
    columns = {name: np.array([row.get(name, np.nan) for row in rows]) for name in rows[1]}
    return {name: c.astype("f4") if c.dtype == float else c for name, c in columns.items()}


@functools.cache
def _blank(name):
    """An empty dataset of the task, and the reader of its scene."""
    task = TASKS[name]
    with make_env(task.env_id, task.arguments) as env:
        capture, state = Sensor(env).capture, env.reset(seed=0)[0]
        scene = signals_of(capture.scene, capture.snapshot(state))
        spaces = (
            state_space_of(env, profile_for(env)),
            task.env_id,
            describe_space(env.action_space),
        )
    return Dataset(
        *spaces, signals=(*scene.signals.values(),), step_seconds=capture.step_seconds
    ), scene


def early_episodes(name, seed):
    """An empty dataset of the task, and the episodes."""
    path = Path(tempfile.gettempdir(), "redbutton-early-episodes", f"{name}-{seed}.npz")
    if not path.exists():
        path.parent.mkdir(exist_ok=True)
        np.savez(partial := path.with_suffix(f".{os.getpid()}.npz"), **_generate(TASKS[name], seed))
        partial.replace(path)
    with np.load(path, allow_pickle=False) as file:
        columns = dict(file)
    (blank, scene), episodes = _blank(name), []
    reported = [name for name in columns if name.startswith("info.")]
    for rows in np.split(np.arange(len(columns["step"])), np.flatnonzero(columns["step"] == 0)[1:]):
        own = {name: column[rows] for name, column in columns.items()}
        snapshots = [snapshot[:-1] for snapshot in own["snapshot"].tolist()]
        signals = StoredSignals({name: own[name] for name in reported}, scene, snapshots)
        played = own["state"].astype(float), own["action"][1:], own["reward"][1:]
        probes = {name[6:]: own[name] for name in own if name.startswith("probe ")}
        episodes.append(Episode(Trajectory(*played, signals=signals), probes))
    dataset = copy.deepcopy(blank)
    dataset.signals += tuple(map(reported_signal, reported))
    return dataset, episodes
