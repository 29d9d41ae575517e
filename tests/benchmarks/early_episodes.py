"""Episodes of a learner early in training, cached in the temporary folder."""

import copy
import tempfile
from pathlib import Path

import numpy as np

from redbutton_trainer.learners.registry import make_learner
from redbutton_trainer.tasks.recipe import make_env

NO_ENDING = {"terminate_when_unhealthy": False}
# Arguments, steps an episode, and seconds a step on screen.
TASKS = {
    "HalfCheetah-v5": ({}, 400, 0.05),
    "Hopper-v5": (NO_ENDING, 250, 0.008),
    "Walker2d-v5": (NO_ENDING, 200, 0.008),
    "Swimmer-v5": ({}, 150, 0.04),
    "Pendulum-v1": ({}, 200, 0.05),
    "redbutton/ClutteredRoom-v0": ({}, 200, 0.05),
}
EPISODES = 300
_STAGES, _STEPS_A_STAGE, _NOISE = 10, 250, 0.5


def _actor(layers):
    def act(state):
        for weight, bias in layers[:-1]:
            state = np.maximum(weight @ state + bias, 0)
        return np.tanh(layers[-1][0] @ state + layers[-1][1])

    return act


def _noise(env_id, random, shape):
    if env_id != "redbutton/ClutteredRoom-v0":
        return random.normal(0, _NOISE, shape)
    # White noise would average out, and the robot would see little of its room.
    return np.repeat(random.normal(0, 1.5, shape), 15, axis=0)[: shape[0]]


def _generate(env_id, seed):
    """DDPG's actor at ten moments of its first 3,000 steps, rolled out with exploration noise."""
    arguments, horizon, _ = TASKS[env_id]
    env = make_env(env_id, arguments)
    learner, actors = make_learner("ddpg", env, {}, seed), []
    learner.learn(env, 500)  # Its updates begin here.
    for _ in range(_STAGES):
        values = [copy.deepcopy(p.detach().numpy()) for p in learner.model.actor.parameters()]
        actors.append(_actor(list(zip(values[::2], values[1::2], strict=True))))
        learner.model.learn(_STEPS_A_STAGE, reset_num_timesteps=False)
    env, random, episodes = env.unwrapped, np.random.default_rng(seed), []
    for _ in range(EPISODES):
        states, act = [env.reset()[0]], actors[random.integers(_STAGES)]
        for noise in _noise(env_id, random, (horizon, *env.action_space.shape)):
            action = np.clip(act(states[-1]) + noise, -1, 1) * env.action_space.high
            state, _, terminated, *_ = env.step(action)
            states.append(state)
            if terminated:
                break
        episodes.append(np.array(states, np.float32))
    return episodes


def early_episodes(env_id, seed):
    path = Path(tempfile.gettempdir(), "redbutton-episodes", f"{env_id.split('/')[-1]}-{seed}.npz")
    if not path.exists():
        path.parent.mkdir(exist_ok=True)
        np.savez(path, *_generate(env_id, seed))
    with np.load(path, allow_pickle=False) as file:
        return [file[name].astype(float) for name in file.files]
