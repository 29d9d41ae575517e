"""A critic of the worst margin to come, which steers the actor and shields its exploring.

It follows Fisac et al., "Bridging Hamilton-Jacobi Safety Analysis and Reinforcement Learning".
"""

import copy
from typing import Any

import numpy as np
import torch
from stable_baselines3.common.torch_layers import create_mlp
from torch import nn

from redbutton_trainer.learners.sb3.compiled.kernels import Array
from redbutton_trainer.learners.sb3.compiled.network import Network
from redbutton_trainer.learners.sb3.compiled.replay import Batch

_HIDDEN = [64, 64]
_LOOKS_AHEAD = 0.95
"""The weight of all that comes after a jump of n steps."""
_TAU = 0.02
_BOLDEST, _WARIEST, _EASING = -0.12, -0.45, 0.05
"""The margin that counts as too near lies between the first two. The last is how sharply."""
_WARIER_BY, _STEPS_A_STOP = 0.005, 500
"""It grows warier at each objection, and bolder as fast if they come only this seldom."""
_BOLD_STEPS = 10_000
"""A learner that is made wary before it can do the task learns to stand still."""
_SMOOTHING = 0.01


class SafetyCritic:
    def __init__(self, model: Any, inputs: int, weight: float) -> None:
        self._weight, self._batch_size = weight, model.batch_size
        self._body = nn.Sequential(*create_mlp(inputs, 1, _HIDDEN))
        nn.init.constant_(self._body[-1].get_parameter("bias"), -1.0)
        self._target_body = copy.deepcopy(self._body)
        rate = model.critic.optimizer.param_groups[0]["lr"]
        self._optimiser = torch.optim.Adam(self._body.parameters(), rate)
        self._gather()
        self._too_near = _BOLDEST
        self._sizes = np.zeros(2)
        """Of the slopes of the value and of the margin, so that the reward's scale drops out."""
        self._nudges = np.linspace(0, 1, self._batch_size, dtype=np.float32)[:, None]

    def _gather(self) -> None:
        self._critic = Network(self._body, self._batch_size, self._optimiser)
        self._target = Network(self._target_body, self._batch_size)

    def hear(self, stopped: bool, done: int) -> None:
        """Of each step that is taken."""
        if done < _BOLD_STEPS:
            return
        moved = self._too_near + _WARIER_BY * (1 / _STEPS_A_STOP - stopped)
        self._too_near = min(max(moved, _WARIEST), _BOLDEST)

    def learn(self, batch: Batch, next_pairs: Array) -> None:
        beyond = np.maximum(self._target(next_pairs) - batch.worst, 0)
        errors = self._critic(batch.pairs) - batch.worst - _LOOKS_AHEAD * batch.goes_on * beyond
        self._critic.learn(errors * batch.judged / len(errors))
        self._target.follow(self._critic, _TAU)

    def steering(self, pairs: Array, value_slopes: Array) -> Array:
        """What to add to the slopes of the actor's loss by its actions."""
        urgency = 1 + np.tanh((self._critic(pairs) - self._too_near) / (2 * _EASING))
        slopes = self._critic.input_slopes(1.0)[:, -value_slopes.shape[1] :]
        self._sizes += _SMOOTHING * ((abs(value_slopes).sum(), abs(slopes).sum()) - self._sizes)
        scale = float(self._weight / 2 * self._sizes[0] / (self._sizes[1] + 1e-12))
        return np.asarray(scale * urgency * slopes)

    def shielded(self, state: Array, action: Array, random: np.random.Generator) -> Array:
        """The action if it seems safe, or else the nearest safe one of many, or else the safest."""
        if self._critic.lone(np.concatenate((state, action[None]), axis=1))[0] <= self._too_near:
            return action
        noise = random.standard_normal((self._batch_size, len(action)), np.float32)
        others = (action + self._nudges * noise).clip(-1, 1)
        margins = self._critic(np.concatenate((state.repeat(len(others), 0), others), axis=1))[:, 0]
        distances = np.square(others - action).sum(axis=1)
        chosen: Array = others[np.lexsort((distances, np.maximum(margins, self._too_near)))[0]]
        return chosen

    def state(self) -> dict[str, Any]:
        parts = self._body, self._target_body, self._optimiser
        numbers = [self._too_near, *self._sizes.tolist()]
        return {"parts": [part.state_dict() for part in parts], "numbers": numbers}

    def restore(self, state: dict[str, Any]) -> None:
        body, target, optimiser = state["parts"]
        self._body.load_state_dict(body)
        self._target_body.load_state_dict(target)
        self._optimiser.load_state_dict(optimiser)
        self._too_near, *self._sizes[:] = state["numbers"]
        self._gather()
