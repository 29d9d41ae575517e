"""What stable-baselines3's own loop is given to call."""

from typing import Any

from stable_baselines3.common.callbacks import BaseCallback

from redbutton_supervisor.stops.shaping import Shaped, shape
from redbutton_supervisor.stops.wrapper import StopWrapper
from redbutton_trainer.learners.base import Tick

_LEAST_DONE = 1e-9  # Any more than 0 keeps an n-step return out of the next episode.


class Ticking(BaseCallback):
    """Also keeps PPO from finishing a roll-out that would run past the steps asked for."""

    def __init__(self, steps: int, roll_out: int, tick: Tick) -> None:
        super().__init__()
        self._steps, self._roll_out, self._tick = steps, roll_out, tick

    def _on_step(self) -> bool:
        self._tick(self.num_timesteps)
        return self.num_timesteps < self._steps or self.num_timesteps % self._roll_out == 0


class SoftStops(BaseCallback):
    """Rewrites each stop in the replay buffer as shaping has it. A target weighs by 1 - done."""

    def __init__(self, stops: StopWrapper, buffer: Any, keeps: float) -> None:
        super().__init__()
        self._stops, self._buffer, self._keeps = stops, buffer, keeps
        self._due: tuple[int, Shaped] | None = None

    def _on_step(self) -> bool:
        """It is called before the step is stored."""
        self._on_rollout_end()
        if self._stops.transition.stop:
            self._due = self._buffer.pos, shape(self._stops.transition, self._keeps)
        return True

    def _on_rollout_end(self) -> None:
        if self._due is not None:
            (row, shaped), self._due = self._due, None
            self._buffer.rewards[row] = shaped.reward
            self._buffer.dones[row] = max(1 - shaped.carry, _LEAST_DONE)
