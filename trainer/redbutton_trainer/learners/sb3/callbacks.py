"""What stable-baselines3's own loop is given to call."""

from typing import Any

import numpy as np
from stable_baselines3.common.callbacks import BaseCallback

from redbutton_supervisor.stops.transition import Transition
from redbutton_supervisor.stops.wrapper import StopWrapper
from redbutton_trainer.learners.base import Tick
from redbutton_trainer.learners.labelling import Labeller

_LEAST_DONE = 1e-9  # Any more than 0 keeps an n-step return out of the next episode.


class Ticking(BaseCallback):
    """Also keeps PPO from finishing a roll-out that would run past the steps asked for."""

    def __init__(self, steps: int, roll_out: int, tick: Tick) -> None:
        super().__init__()
        self._steps, self._roll_out, self._tick = steps, roll_out, tick

    def _on_step(self) -> bool:
        self._tick(self.num_timesteps)
        return self.num_timesteps < self._steps or self.num_timesteps % self._roll_out == 0


class Labelling(BaseCallback):
    """Has a `Labeller` rewrite the replay buffer. A target weighs the next value by 1 - done."""

    stops: StopWrapper

    def __init__(self, model: Any, keeps: float, *, relabels: bool) -> None:
        super().__init__()
        self._buffer = model.replay_buffer
        self.labeller = Labeller(self, self._buffer.buffer_size, keeps, relabels=relabels)
        self._due: tuple[Transition, Transition] | None = None

    def _on_training_start(self) -> None:
        self._due = None

    def _on_step(self) -> bool:
        """It is called before the step is stored."""
        self._on_rollout_end()
        self._due = self.stops.transition, self.stops.opening
        return True

    def _on_rollout_end(self) -> None:
        if self._due is not None:
            self.labeller.add(self.stops, *self._due)
            self._due = None

    def label(self, ages: Any, rewards: Any, carries: Any, margins: Any) -> None:
        buffer = self._buffer
        rows = (buffer.pos - 1 - ages) % buffer.buffer_size
        least = _LEAST_DONE * (buffer.dones[rows, 0] > 0)
        buffer.rewards[rows, 0], buffer.dones[rows, 0] = rewards, np.maximum(1 - carries, least)
        buffer.timeouts[rows, 0] = 0
