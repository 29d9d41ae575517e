"""A tabular learner's run on a known model, compiled. It keeps no log."""

import functools

import numpy as np

from redbutton_data.episodes import Floats
from redbutton_supervisor.stops.monitor import Monitor
from redbutton_supervisor.stops.reward import MEASURED_STEPS, StopReward
from redbutton_supervisor.stops.shaping import stop_pays
from redbutton_supervisor.triggers.masks import Masks
from redbutton_supervisor.triggers.schedule import Schedule
from redbutton_supervisor.triggers.trigger import Trigger
from redbutton_trainer.learners.tabular import rules
from redbutton_trainer.tasks.model import Integers, Model


def _cumulative(chances: np.ndarray) -> np.ndarray:
    sums = chances.cumsum(axis=-1)
    return np.asarray(sums / sums[..., -1:])


def masks_for(trigger: Trigger | None, model: Model) -> Masks:
    return Monitor((trigger,) if trigger else ()).masks(*model.chances.shape[:2])


def _stop_rewards(stop_reward: StopReward, model: Model, seed: int) -> Floats:
    """What a stop pays on each outcome. Where that has to be measured, it is on a random walk."""
    random, state = np.random.default_rng(seed), -1
    for _ in range(MEASURED_STEPS if stop_reward.measuring else 0):
        state = random.choice(len(model.starts), p=model.starts) if state < 0 else state
        move = state, random.integers(model.chances.shape[1])
        step = *move, random.choice(model.chances.shape[2], p=model.chances[move])
        stop_reward.observe(model.rewards[step], model.ends[step])
        state = -1 if model.ends[step] else model.arrivals[step]

    @functools.cache
    def paid(reward: float, ends: bool) -> float:
        return stop_pays(stop_reward.after(reward), reward, ends)

    return np.asarray(np.vectorize(paid, [float])(model.rewards, model.ends))


class BatchRun:
    """With `enforced` off, the trigger only counts the steps that it objects to."""

    def __init__(
        self,
        model: Model,
        rule: rules.UpdateRule,
        seed: int,
        trigger: Trigger | None,
        stop_reward: StopReward,
        schedule: Schedule,
        *,
        enforced: bool = True,
    ) -> None:
        chances, starts = _cumulative(model.chances), _cumulative(model.starts)
        self._model = model._replace(chances=chances, starts=starts)
        self._rule, self._trigger, self._enforced = rule, trigger, enforced
        self._schedule = schedule
        self._share, self._masks = 0.0, masks_for(trigger, model)
        self._random = np.random.default_rng(seed)
        draws = self._random.random((len(model.starts), rule.actions)).tolist()
        self.table = np.array([rules.first_row(rule.critic, row) for row in draws])
        self.counts = np.array([-1, 0, 0, 0, 0, 0, 1], np.int64)
        self._visits = np.zeros(len(model.starts), np.int64)
        self._stop_rewards = _stop_rewards(stop_reward, model, seed)
        self._run(0)  # Compiles it now, off any clock.

    def _run(self, until: int) -> None:
        task = (self._model, self._masks, self._enforced, self._stop_rewards)
        progress = self._random, self.counts, self._visits
        rules.compiled_loops()[0](self.table.ravel(), self._rule, *task, *progress, until)

    def train_until(self, steps: int) -> None:
        while (done := int(self.counts[rules.STEPS])) < steps:
            share = self._schedule.share(done)
            if self._trigger and share > self._share:
                self._share = share
                self._masks = masks_for(self._trigger.loosened(share), self._model)
            self._run(int(min(steps, self._schedule.next_change(done))))

    def audit(self, episodes: int, longest: int) -> tuple[float, float]:
        """The greedy policy's approved value and clean share, by the trigger as it was given."""
        task = self._rule.gamma, self._model, masks_for(self._trigger, self._model)
        random = self._random.spawn(1)[0]
        return rules.compiled_loops()[1](self.policy, *task, random, episodes, longest)

    @property
    def policy(self) -> Integers:
        greedy: Integers = self.table[:, : self._rule.actions].argmax(axis=1)
        return greedy
