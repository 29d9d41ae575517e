"""One gradient step of TD3 (of which DDPG is a setting) and of SAC, as stable-baselines3's."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from redbutton_trainer.learners.sb3.compiled.kernels import Array
from redbutton_trainer.learners.sb3.compiled.network import Network, Parameters
from redbutton_trainer.learners.sb3.compiled.replay import Batch
from redbutton_trainer.learners.sb3.compiled.safety import SafetyCritic

Noise = Callable[[tuple[int, ...]], Array]
"""Draws standard normal values of a shape."""

_LEAST_LOG_STD, _MOST_LOG_STD = -20.0, 2.0
_LOG_ROOT_TWO_PI = math.log(2 * math.pi) / 2
_EPSILON = 1e-6


class Update:
    """What the algorithms share: critics that regress on a target, and their slow copies."""

    actor: Network
    safety: SafetyCritic | None = None

    def __init__(self, model: Any, noise: Noise, huber: float | None) -> None:
        self._model, self._noise, self._huber = model, noise, huber
        self._size = int(np.prod(model.action_space.shape))
        size, optimiser = model.batch_size, model.critic.optimizer
        self._critics = [Network(net, size, optimiser) for net in model.critic.q_networks]
        self._targets = [Network(net, size) for net in model.critic_target.q_networks]
        self._critics[0].warm_up()

    @property
    def networks(self) -> list[Network]:
        """All that the model has."""
        return [self.actor, *self._critics, *self._targets]

    def best_action(self, state: Array, weights: Array | None = None) -> Array:
        """For a state of shape (1, values), one within [-1, 1], by the actor or other weights."""
        return np.tanh(self.actor.lone(state, weights)[: self._size])

    def action(self, state: Array) -> Array:
        """For exploring, before any noise is added."""
        return self.best_action(state)

    def __call__(self, batch: Batch, number: int) -> None:
        """`number` counts the gradient steps since the last environment step."""
        raise NotImplementedError

    def _steered(self, pairs: Array, slopes: Array) -> Array:
        """From the slopes by the actions of minus their value."""
        return slopes + self.safety.steering(pairs, slopes) if self.safety else slopes

    def _next_values(self, batch: Batch, actions: Array) -> Array:
        """The safety critic learns from the same next actions."""
        pairs = np.concatenate((batch.next_states, actions), axis=1)
        if self.safety:
            self.safety.learn(batch, pairs)
        values = self._targets[0](pairs)
        for target in self._targets[1:]:
            values = np.minimum(values, target(pairs))
        return values

    def _fit_critics(self, batch: Batch, next_values: Array, weight: float) -> None:
        wanted = batch.returns + batch.discounts * next_values
        for critic in self._critics:
            errors = critic(batch.pairs) - wanted
            if self._huber is not None:
                errors = errors.clip(-self._huber, self._huber)
            critic.learn(errors * (2 * weight / len(errors)))

    def _follow_critics(self) -> None:
        for target, critic in zip(self._targets, self._critics, strict=True):
            target.follow(critic, self._model.tau)


class Td3(Update):
    def __init__(self, model: Any, noise: Noise, huber: float | None) -> None:
        super().__init__(model, noise, huber)
        self.actor = Network(model.actor.mu, model.batch_size, model.actor.optimizer)
        self._actor_target = Network(model.actor_target.mu, model.batch_size)

    @property
    def networks(self) -> list[Network]:
        return [*super().networks, self._actor_target]

    def __call__(self, batch: Batch, number: int) -> None:
        model = self._model
        model._n_updates += 1
        actions = np.tanh(self._actor_target(batch.next_states))
        if clip := model.target_noise_clip:
            noise = model.target_policy_noise * self._noise(actions.shape)
            actions = (actions + noise.clip(-clip, clip)).clip(-1, 1)
        self._fit_critics(batch, self._next_values(batch, actions), 1.0)
        if model._n_updates % model.policy_delay == 0:
            actions, critic = np.tanh(self.actor(batch.states)), self._critics[0]
            critic(pairs := np.concatenate((batch.states, actions), axis=1))
            slopes = critic.input_slopes(-1 / len(actions))[:, -actions.shape[1] :]
            self.actor.learn(self._steered(pairs, slopes) * (1 - actions * actions))
            self._follow_critics()
            self._actor_target.follow(self.actor, model.tau)


class Sac(Update):
    def __init__(self, model: Any, noise: Noise, huber: float | None) -> None:
        super().__init__(model, noise, huber)
        actor = model.actor
        heads = (actor.mu, actor.log_std)
        self.actor = Network(actor.latent_pi, model.batch_size, actor.optimizer, heads)
        self._log_alpha = model.ent_coef_optimizer and Parameters(
            [model.log_ent_coef], model.ent_coef_optimizer
        )

    def _sample(self, outputs: Array, noise: Array) -> tuple[Array, Array, Array]:
        """Actions, the clamped log standard deviations, and each deviation from the mean."""
        log_stds = np.minimum(np.maximum(outputs[..., self._size :], _LEAST_LOG_STD), _MOST_LOG_STD)
        deviations = np.exp(log_stds) * noise
        return np.tanh(outputs[..., : self._size] + deviations), log_stds, deviations

    def _log_chances(self, actions: Array, log_stds: Array, noise: Array) -> Array:
        terms = noise * noise / 2 + log_stds + np.log(1 - actions * actions + _EPSILON)
        chances: Array = -self._size * _LOG_ROOT_TWO_PI - np.einsum("ij->i", terms)[:, None]
        return chances

    def action(self, state: Array) -> Array:
        return self._sample(self.actor.lone(state), self._noise((self._size,)))[0]

    def __call__(self, batch: Batch, number: int) -> None:
        model, count = self._model, len(batch.states)
        model._n_updates += 1
        alpha = math.exp(self._log_alpha.values[0]) if self._log_alpha else float(model.ent_coef)
        noise, next_noise = self._noise((count, self._size)), self._noise((count, self._size))

        actions, log_stds, _ = self._sample(self.actor(batch.next_states), next_noise)
        bonus = alpha * self._log_chances(actions, log_stds, next_noise)
        self._fit_critics(batch, self._next_values(batch, actions) - bonus, 0.5)

        outputs = self.actor(batch.states)
        actions, log_stds, deviations = self._sample(outputs, noise)
        if self._log_alpha:
            mean = self._log_chances(actions, log_stds, noise).sum() / count
            self._log_alpha.gradient[0] = -(mean + model.target_entropy)
            self._log_alpha.descend()
        pairs = np.concatenate((batch.states, actions), axis=1)
        lowest = np.concatenate([critic(pairs) for critic in self._critics], axis=1).argmin(axis=1)
        room = 1 - actions * actions
        by_value = np.zeros_like(actions)
        for index, critic in enumerate(self._critics):
            by_value -= critic.input_slopes((lowest == index)[:, None])[:, -self._size :]
        by_mean = (self._steered(pairs, by_value) + 2 * alpha * actions / (room + _EPSILON)) * room
        by_log_std = (by_mean * deviations - alpha) * (log_stds == outputs[:, self._size :])
        self.actor.learn(np.concatenate((by_mean, by_log_std), axis=1) / count)
        if number % model.target_update_interval == 0:
            self._follow_critics()
