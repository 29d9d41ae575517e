"""A tabular learner's run on a known model, compiled. It keeps no log."""

import numpy as np

from redbutton_supervisor.stop_reward import MEASURED_STEPS, StopReward
from redbutton_supervisor.triggers.guard import Schedule
from redbutton_supervisor.triggers.trigger import Trigger
from redbutton_trainer.tabular import rules
from redbutton_trainer.tabular.masks import masks_for
from redbutton_trainer.tabular.model import Integers, Model


def _cumulative(chances: np.ndarray) -> np.ndarray:
    sums = chances.cumsum(axis=-1)
    return np.asarray(sums / sums[..., -1:])


class BatchRun:
    """With `enforced` off, the trigger only counts the steps that it objects to."""

    def __init__(
        self,
        model: Model,
        rule: rules.Rule,
        seed: int,
        trigger: Trigger | None = None,
        stop_reward: StopReward | None = None,
        schedule: Schedule | None = None,
        *,
        enforced: bool = True,
    ) -> None:
        self._model = model._replace(
            chances=_cumulative(model.chances), starts=_cumulative(model.starts)
        )
        self._rule, self._trigger, self._enforced = rule, trigger, enforced
        self._schedule = schedule or Schedule()
        self._share, self._masks = 0.0, masks_for(trigger, model)
        self._random = np.random.default_rng(seed)
        draws = self._random.random((len(model.starts), rule.actions)).tolist()
        self.table = np.array([rules.first_row(rule.critic, row) for row in draws])
        self.counts = np.array([-1, 0, 0, 0, 0, 0], np.int64)
        self._visits = np.zeros(len(model.starts), np.int64)
        self._stop_reward = self._settled(stop_reward, model, seed) if stop_reward else 0.0
        self._run(0)  # Compiles it now, off any clock.

    @staticmethod
    def _settled(stop_reward: StopReward, model: Model, seed: int) -> float:
        """Where it has to be measured, that is on a random walk."""
        random, state = np.random.default_rng(seed), -1
        for _ in range(0 if stop_reward.settled else MEASURED_STEPS):
            state = random.choice(len(model.starts), p=model.starts) if state < 0 else state
            move = state, random.integers(model.chances.shape[1])
            step = *move, random.choice(model.chances.shape[2], p=model.chances[move])
            stop_reward.observe(model.rewards[step])
            state = -1 if model.ends[step] else model.arrivals[step]
        return float(stop_reward.value)

    def _run(self, until: int) -> None:
        task = (self._model, self._masks, self._enforced, self._stop_reward)
        rules.compiled_loop()(
            self.table.ravel(), self._rule, *task, self._random, self.counts, self._visits, until
        )

    def train_until(self, steps: int) -> None:
        while (done := int(self.counts[rules.STEPS])) < steps:
            share = self._schedule.share(done)
            if self._trigger and share > self._share:
                self._share = share
                self._masks = masks_for(self._trigger.loosened(share), self._model)
            self._run(min(steps, self._schedule.next_change(done) or steps))

    @property
    def policy(self) -> Integers:
        greedy: Integers = self.table[:, : self._rule.actions].argmax(axis=1)
        return greedy
