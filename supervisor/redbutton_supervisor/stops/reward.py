"""What a stop pays: no more than going on would, and not much less."""

import bisect
import math
from typing import Any

import gymnasium as gym

from redbutton_data.errors import RedbuttonError
from redbutton_data.log.rows import Source
from redbutton_supervisor.profile import TaskProfile

MEASURED_STEPS = 1000


class StopReward:
    """The value of one costly step, and then of typical steps for ever.

    Paying more would make the learner seek the button. Paying the worst step for ever would ruin
    the innocent moves that late presses land on.

    Args:
        bad_reward: The typical step's reward, for a task that is known. It ends all measuring.
        fixed: What every stop pays, in place of all this.
        at_most: What a trigger's stop had come to before the run was resumed.
    """

    def __init__(
        self,
        gamma: float,
        *,
        time_limit: int | None = None,
        bad_reward: float | None = None,
        fixed: float | None = None,
        at_most: float = 0.0,
    ) -> None:
        if not 0 <= gamma <= 1:
            raise RedbuttonError(f"gamma must be between 0 and 1, not {gamma}")
        free = bad_reward is not None and bad_reward >= 0
        if gamma == 1 and time_limit is None and fixed is None and not free:
            raise RedbuttonError("with gamma 1 and no time limit, the stop reward must be given")
        self._horizon = 1 / (1 - gamma) if gamma < 1 else float(time_limit or 1)
        self._fixed, self._at_most = fixed, at_most
        self.measuring = fixed is None and bad_reward is None
        self._first_rewards: list[float] = []
        self._quartile = bad_reward or 0.0
        self._recent = self._worst = 0.0
        # Of the episodes that nothing stopped. Running to the button does not make these milder.
        self._unstopped_mean = self._unstopped_worst = 0.0
        self._unstopped_steps = 0

    def observe(self, reward: float, terminated: bool) -> None:
        if not (self.measuring and math.isfinite(reward)):
            return
        if reward < self._worst:
            self._worst = reward
        if terminated:  # An ending's reward comes once, and says nothing of the steps.
            return
        seen = len(self._first_rewards)
        if seen < MEASURED_STEPS:
            bisect.insort(self._first_rewards, reward)
            self._quartile, seen = self._first_rewards[seen // 4], seen + 1
        self._recent += (reward - self._recent) / seen

    def observe_unstopped(self, steps: int, total: float, worst: float) -> None:
        """An episode's steps before any ending, their rewards' sum, and the worst of all."""
        if self.measuring and steps and math.isfinite(total + worst):
            self._unstopped_steps = min(self._unstopped_steps + steps, max(steps, MEASURED_STEPS))
            weight = steps / self._unstopped_steps
            self._unstopped_mean += weight * (total / steps - self._unstopped_mean)
            self._unstopped_worst += weight * (worst - self._unstopped_worst)

    def after(self, reward: float, by: Source = "trigger") -> float:
        """For a stop on a step that had this reward.

        A trigger can be exploited for ever, so its costly step is the worst yet. A press is late,
        and a cost that can be avoided would make it harsh, so its step is an episode's usual worst.
        """
        if self._fixed is not None:
            return self._fixed
        typical = min(0.0, self._quartile, self._recent, self._unstopped_mean)
        costly = min(typical, reward, self._worst if by == "trigger" else self._unstopped_worst)
        value = typical * self._horizon + (costly - typical)
        return min(value, self._at_most) if by == "trigger" else value

    @property
    def value(self) -> float:
        return self.after(0.0)


def stop_reward_for(env: gym.Env, gamma: float, profile: TaskProfile, **more: Any) -> StopReward:
    time_limit = env.spec.max_episode_steps if env.spec else None
    return StopReward(gamma, time_limit=time_limit, bad_reward=profile.bad_reward, **more)
