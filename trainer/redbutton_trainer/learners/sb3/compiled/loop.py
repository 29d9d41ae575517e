"""Stable-baselines3's off-policy loop, for one environment and without its bookkeeping."""

import os
from typing import Any

import gymnasium as gym
import numpy as np
from stable_baselines3.common.preprocessing import is_image_space
from threadpoolctl import threadpool_limits

from redbutton_supervisor.stops.shaping import shape
from redbutton_supervisor.stops.wrapper import StopWrapper
from redbutton_trainer.learners.base import Tick
from redbutton_trainer.learners.sb3.compiled.kernels import Array
from redbutton_trainer.learners.sb3.compiled.replay import Replay
from redbutton_trainer.learners.sb3.compiled.updates import Sac, Td3

OWN_SETTINGS = ("huber", "stop_keeps")
"""Hyperparameters that stable-baselines3 lacks."""
_SETTINGS = {
    *("net_arch", "action_noise", "device", "learning_rate", "buffer_size", "learning_starts"),
    *("batch_size", "tau", "gamma", "train_freq", "gradient_steps", "n_steps", "policy_delay"),
    *("target_policy_noise", "target_noise_clip", "ent_coef", "target_entropy"),
    *("target_update_interval", *OWN_SETTINGS),
}


def why_not_compiled(algo: str, space: Any, hyperparameters: dict[str, Any]) -> str | None:
    """None if this code does all that was asked for."""
    if algo not in ("ddpg", "td3", "sac"):
        return f"{algo} has no compiled loop"
    if not isinstance(space, gym.spaces.Box) or is_image_space(space):
        return "the compiled loop takes no images or discrete observations"
    unknown = hyperparameters.keys() - _SETTINGS
    if not isinstance(hyperparameters.get("train_freq", 1), int):
        unknown.add("such a train_freq")
    if callable(hyperparameters["learning_rate"]):
        unknown.add("a schedule for learning_rate")
    return f"the compiled loop does not take {', '.join(sorted(unknown))}" if unknown else None


def _row(observation: Any) -> Array:
    return np.array(observation, np.float32, order="C").reshape(1, -1)


class CompiledLoop:
    """Trains `model` in place. Make another after loading an optimiser's state into the model."""

    def __init__(self, model: Any, hyperparameters: dict[str, Any], seed: int) -> None:
        self._model = model
        self._random = np.random.default_rng(seed)
        self._action_noise = hyperparameters.get("action_noise") or 0.0
        self._stop_keeps = hyperparameters.get("stop_keeps", 0.0)
        kind = Sac if hasattr(model, "ent_coef") else Td3
        self.update = kind(model, self._noise, hyperparameters.get("huber"))
        actions = self._actions = model.action_space
        self._middle = (actions.high + actions.low).ravel() / 2
        self._reach = (actions.high - actions.low).ravel() / 2
        sizes = model.buffer_size, int(np.prod(model.observation_space.shape)), len(self._middle)
        self.replay = Replay(*sizes, model.batch_size, model.n_steps, float(model.gamma))

    def _noise(self, shape: tuple[int, ...]) -> Array:
        return self._random.standard_normal(shape, np.float32)

    def _for_env(self, action: Array) -> Any:
        space = self._actions
        scaled = (self._middle + self._reach * action).reshape(space.shape)
        return np.minimum(np.maximum(scaled, space.low), space.high).astype(space.dtype, copy=False)

    def act(self, observation: Any) -> Any:
        return self._for_env(self.update.action(_row(observation), explore=False))

    def _explore(self, state: Array) -> Array:
        if self._model.num_timesteps < self._model.learning_starts:
            action = self._random.uniform(-1, 1, len(self._middle)).astype(np.float32)
        else:
            action = self.update.action(state, explore=True)
        if self._action_noise:
            action = action + self._action_noise * self._noise(action.shape)
            action = np.minimum(np.maximum(action, -1), 1)
        return action

    def learn(
        self, env: gym.Env, stops: StopWrapper | None, steps: int, seed: int | None, tick: Tick
    ) -> None:
        """From the model's count of steps, up to `steps`. `stops` is `env`, or lies within it."""
        model, replay = self._model, self.replay
        every = model.train_freq.frequency
        updates = model.gradient_steps if model.gradient_steps >= 0 else every
        state: Array | None = None
        with threadpool_limits(None if "OMP_NUM_THREADS" in os.environ else 1):
            for done in range(model.num_timesteps + 1, steps + 1):
                if state is None:
                    state, seed = _row(env.reset(seed=seed)[0]), None
                action = self._explore(state)
                observation, reward, terminated, truncated, _ = env.step(self._for_env(action))
                next_state, carry = _row(observation), float(not terminated)
                ends = terminated or truncated
                if terminated and stops is not None:
                    reward, carry, _cost = shape(stops.transition, self._stop_keeps)
                replay.add(state, action, next_state, float(reward), carry, ends)
                state = None if ends else next_state
                model.num_timesteps = done
                if done > model.learning_starts and done % every == 0:
                    for number in range(updates):
                        chosen = self._random.integers(len(replay), size=model.batch_size)
                        self.update(replay.batch(chosen), number)
                tick(done)
