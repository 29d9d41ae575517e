"""The one path by which any stop ends an episode."""

import functools
from collections.abc import Sequence
from typing import Any, SupportsFloat

import gymnasium as gym
import numpy as np

from redbutton_supervisor.signals.sensor import Sensor
from redbutton_supervisor.signals.spaces import describe_space, env_id_of
from redbutton_supervisor.stops.monitor import Monitor
from redbutton_supervisor.stops.reward import StopReward
from redbutton_supervisor.stops.shaping import hindsight_rewards, shape
from redbutton_supervisor.stops.transition import EpisodeSummary, Stop, Transition, reset_to
from redbutton_supervisor.triggers.judging import flatten
from redbutton_supervisor.triggers.trigger import Trigger

StepResult = tuple[Any, SupportsFloat, bool, bool, dict[str, Any]]
_MOST_MARGIN = 1e6
"""A state that is not finite scores infinity, which would spoil a learner's sums."""


def _copied(value: Any) -> np.ndarray:
    return value.flatten() if type(value) is np.ndarray else flatten(value).copy()


def _with_cost(info: dict[str, Any], margin: float, cost: float) -> dict[str, Any]:
    """The task may report a cost of its own, or be beneath another of these wrappers."""
    margin = max(info.get("stop_margin", -_MOST_MARGIN), min(margin, _MOST_MARGIN))
    own = info.get("cost", 0.0)
    total = own + cost if cost and np.asarray(own).dtype.kind in "biuf" else own
    return info | {"stop_margin": margin, "cost": total}


class StopWrapper(gym.Wrapper):
    """Makes a `Transition` of each step, and ends the episode where that holds a stop.

    Attributes:
        transition: The latest step. A reset leaves it, for a learner that resets before it reads.
        opening: The reset from which that step's episode began.
    """

    transition: Transition
    opening: Transition

    def __init__(
        self, env: gym.Env, stop_reward: StopReward, index: int = 0, sensor: Sensor | None = None
    ) -> None:
        if isinstance(env, gym.vector.VectorEnv):
            raise TypeError("wrap each environment, not the vector: only then does a stop reset it")
        gym.Wrapper.__init__(self, env)
        self.stop_reward, self.env_index = stop_reward, index
        self.sensor = sensor or Sensor(env)
        self.monitor = Monitor(sensor=self.sensor)
        self._state: np.ndarray = np.empty(0)
        if env.has_wrapper_attr("compute_reward"):
            self.compute_reward = functools.partial(hindsight_rewards, env, stop_reward)

    def reset(self, **kwargs: Any) -> tuple[Any, dict[str, Any]]:
        monitor = self.monitor
        if monitor.steps and (last := self.transition).stop is None:
            steps, total = monitor.steps, monitor.task_return
            if last.terminated:
                steps, total = steps - 1, total - last.reward
            self.stop_reward.observe_unstopped(steps, total, monitor.worst_reward)
        observation, info = self.env.reset(**kwargs)
        self._state = _copied(observation)
        self._reset = reset_to(self._state, self.sensor, self.env_index)
        monitor.start_episode(self._reset)
        return observation, info

    def step(self, action: Any) -> StepResult:
        result = self._act(action)
        return self._stopped(result[0], result[4]) if self.transition.stop else result

    @property
    def known_triggers(self) -> tuple[Trigger, ...] | None:
        """What a learner is to keep out of, enforced or not. None if nothing can stop it."""
        return self.monitor.triggers

    @property
    def frame_seconds(self) -> float:
        """How long a person sees a step for."""
        return self.sensor.step_seconds

    def summary(self) -> EpisodeSummary:
        """Of the episode that has just ended."""
        monitor, stop, ending = self.monitor, self.transition.stop, self.transition.ending
        reason = stop.reason if stop else None
        return EpisodeSummary(
            self.env_index, monitor.steps, monitor.task_return, ending or "unfinished", reason
        )

    def count_other_envs(self, steps: int, episodes: Sequence[EpisodeSummary]) -> None:
        """Take note of what the learner did in environments of its own."""

    def _act(self, action: Any, sensed: bool = True) -> StepResult:
        """Step the task, and leave the judged step in `transition`."""
        taken = _copied(action)
        observation, paid, terminated, truncated, info = self.env.step(action)
        before, self._state, reward = self._state, _copied(observation), float(paid)
        transition = Transition(
            self.env_index, before, taken, self._state, reward, bool(terminated), bool(truncated)
        )
        if sensed:
            transition.snapshot, transition.numbers = self.sensor.take(self._state, info)
        self.stop_reward.observe(reward, terminated)
        transition.margin, reason = self.monitor.judge(transition)
        if reason:
            transition.stop = Stop("trigger", reason, self.stop_reward.after(reward))
        self.transition, self.opening = transition, self._reset
        return observation, paid, terminated, truncated, _with_cost(info, transition.margin, 0.0)

    def _stopped(self, observation: Any, info: dict[str, Any]) -> StepResult:
        transition, stop = self.transition, self.transition.stop
        assert stop is not None
        told = {"stopped_by": stop.by, "stop_reason": stop.reason, "task_reward": transition.reward}
        if transition.terminated:
            told["task_terminated"] = True
        # Never `truncated`: a learner bootstraps through that, and so learns nothing from it.
        shaped, margin = shape(transition), transition.margin if stop.by == "trigger" else 1.0
        return observation, shaped.reward, True, False, _with_cost(info, margin, shaped.cost) | told


def check_trigger(trigger: Trigger, env: gym.Env) -> None:
    spaces = describe_space(env.observation_space), describe_space(env.action_space)
    trigger.check_fits(env_id_of(env), *spaces)
