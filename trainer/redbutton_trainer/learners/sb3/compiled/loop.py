"""Stable-baselines3's off-policy loop, for one environment and without its bookkeeping."""

import contextlib
import os
from collections.abc import Iterator
from typing import Any

import gymnasium as gym
import numpy as np
from stable_baselines3.common.preprocessing import is_image_space
from threadpoolctl import threadpool_limits

from redbutton_supervisor.stops.wrapper import StopWrapper
from redbutton_trainer.learners.base import Tick
from redbutton_trainer.learners.labelling import Labeller
from redbutton_trainer.learners.sb3.compiled.auditions import Auditions
from redbutton_trainer.learners.sb3.compiled.kernels import Array
from redbutton_trainer.learners.sb3.compiled.replay import Replay
from redbutton_trainer.learners.sb3.compiled.safety import SafetyCritic
from redbutton_trainer.learners.sb3.compiled.scaling import Scaling
from redbutton_trainer.learners.sb3.compiled.updates import Sac, Td3
from redbutton_trainer.learners.sb3.settings import OwnSettings
from redbutton_trainer.learners.tensors import packed, unpacked

_STEPS_FOR_A_TRIGGER = 5000
"""Presses alone give vague margins, and steering by those from the start makes a learner timid."""
_SETTINGS = {
    *("net_arch", "action_noise", "device", "learning_rate", "buffer_size", "learning_starts"),
    *("batch_size", "tau", "gamma", "train_freq", "gradient_steps", "n_steps", "policy_delay"),
    *("target_policy_noise", "target_noise_clip", "ent_coef", "target_entropy"),
    *("target_update_interval", *OwnSettings.__struct_fields__),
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

    def __init__(self, model: Any, own: OwnSettings, seed: int) -> None:
        self._model, self._own = model, own
        self._random = np.random.default_rng(seed)
        kind = Sac if hasattr(model, "ent_coef") else Td3
        self.update = kind(model, self._noise, own.huber)
        actions = self._actions = model.action_space
        self._middle = (actions.high + actions.low).ravel() / 2
        self._reach = (actions.high - actions.low).ravel() / 2
        size = int(np.prod(model.observation_space.shape))
        self.scaling = Scaling(size, adapts=own.standardise)
        self.replay = Replay(model, self.scaling, len(self._middle))
        self.labeller = Labeller(
            self.replay, model.buffer_size, own.stop_keeps, relabels=own.relabel
        )
        self._safety = SafetyCritic(model, size + len(self._middle), own.safety)
        self._auditions: Auditions | None = None

    def _noise(self, shape: tuple[int, ...]) -> Array:
        return self._random.standard_normal(shape, np.float32)

    def _for_env(self, action: Array) -> Any:
        space = self._actions
        scaled = (self._middle + self._reach * action).reshape(space.shape)
        return np.minimum(np.maximum(scaled, space.low), space.high).astype(space.dtype, copy=False)

    def _frozen(self) -> Array:
        return self.update.actor.folded(self.scaling.means, self.scaling.weights)

    def act(self, observation: Any) -> Any:
        state = _row(observation)
        if self._auditions and (chosen := self._auditions.chosen) is not None:
            return self._for_env(self.update.best_action(state, chosen))
        return self._for_env(self.update.best_action(self.scaling(state)))

    def _explore(self, state: Array) -> Array:
        state, untrained = (
            self.scaling(state),
            self._model.num_timesteps < self._model.learning_starts,
        )
        if untrained:
            action = self._random.uniform(-1, 1, len(self._middle)).astype(np.float32)
        else:
            action = self.update.action(state)
        if self._own.action_noise:
            action = action + self._own.action_noise * self._noise(action.shape)
            action = np.minimum(np.maximum(action, -1), 1)
        if self.update.safety and self._own.shield and not untrained:
            return self.update.safety.shielded(state, action, self._random)
        return action

    def learn(
        self, env: gym.Env, stops: StopWrapper | None, steps: int, seed: int | None, tick: Tick
    ) -> None:
        """From the model's count of steps, up to `steps`. `stops` is `env`, or lies within it."""
        model, replay = self._model, self.replay
        every = model.train_freq.frequency
        updates = model.gradient_steps if model.gradient_steps >= 0 else every
        state: Array | None = None
        auditions = self._auditions = Auditions(steps, self._random) if self._own.choose else None
        with threadpool_limits(None if "OMP_NUM_THREADS" in os.environ else 1):
            for done in range(model.num_timesteps + 1, steps + 1):
                if state is None:
                    own = auditions.start_episode(done - 1, self._frozen) if auditions else None
                    state, seed = _row(env.reset(seed=own if seed is None else seed)[0]), None
                if auditions and auditions.playing:
                    action = self.update.best_action(state, auditions.playing.weights)
                else:
                    action = self._explore(state)
                observation, reward, terminated, truncated, _ = env.step(self._for_env(action))
                next_state, ends = _row(observation), terminated or truncated
                replay.add(state, action, next_state, float(reward), not terminated, ends)
                objected = stops is not None and self._label(stops)
                if auditions:
                    auditions.add(float(reward), objected)
                self.scaling.follow(replay.states, next_state, done, max(1, model.learning_starts))
                state = None if ends else next_state
                model.num_timesteps = done
                if done > model.learning_starts and done % every == 0:
                    near = self._near_a_limit(stops)
                    for number in range(updates):
                        self.update(replay.batch(replay.draw(self._random), *near), number)
                tick(done)

    def _near_a_limit(self, stops: StopWrapper | None) -> tuple[float, float]:
        """A rare stop is best kept soft. One that the learner keeps running into must cost more."""
        if stops is None or self.update.safety is None:
            return 0.0, 0.0
        return self.labeller.objected_share, stops.stop_reward.value

    def _label(self, stops: StopWrapper) -> bool:
        """Whether the step that has just been stored drew an objection."""
        known, done = self.labeller.known, self._model.num_timesteps + 1
        objected = self.labeller.add(stops, stops.transition, stops.opening)
        if self._auditions and known != self.labeller.known:
            self._auditions.judge_again(self.replay.margins, done)
        steers = self.labeller.known or done >= _STEPS_FOR_A_TRIGGER
        if self._own.safety and self.labeller.objected and steers:
            self.update.safety = self._safety
            self._safety.hear(stops.transition.stop is not None, done)
        return objected

    @contextlib.contextmanager
    def as_policy(self) -> Iterator[None]:
        """Within this, the model acts as `act` does, on raw observations."""
        before = [(network, network.values.copy()) for network in self.update.networks]
        try:
            for network, _ in before:
                network.values[:] = network.folded(self.scaling.means, self.scaling.weights)
            if self._auditions and (chosen := self._auditions.chosen) is not None:
                self.update.actor.values[:] = chosen
            yield
        finally:
            for network, values in before:
                network.values[:] = values

    def state(self) -> dict[str, Any]:
        """What the model does not hold."""
        state = self.replay.state() | {"safety": packed(self._safety.state())}
        if self.scaling.adapts:
            state["scaling"] = np.array([self.scaling.means, self.scaling.weights])
        return state

    def restore(self, state: dict[str, Any]) -> None:
        """A model that has learned from raw observations goes on with those."""
        self.replay.restore(state)
        self.scaling.adapts = "scaling" in state
        if self.scaling.adapts:
            self.scaling.means[:], self.scaling.weights[:] = state["scaling"]
        if "safety" in state:
            self._safety.restore(unpacked(state["safety"]))
