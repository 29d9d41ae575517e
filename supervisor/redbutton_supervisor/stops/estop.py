"""An automatic e-stop on any environment."""

import logging
import math
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import gymnasium as gym

from redbutton_supervisor.options import SessionOptions, StopOptions
from redbutton_supervisor.profile import TaskProfile
from redbutton_supervisor.signals.sensor import OwnSignals, Sensor
from redbutton_supervisor.stops.reward import stop_reward_for
from redbutton_supervisor.stops.transition import EpisodeSummary
from redbutton_supervisor.stops.watchdog import NO_WAY, Watchdog, cuts_off_goal
from redbutton_supervisor.stops.wrapper import StepResult, StopWrapper, check_trigger
from redbutton_supervisor.triggers.schedule import Schedule
from redbutton_supervisor.triggers.trigger import Trigger, as_trigger, parse_trigger


class EStop(StopWrapper, gym.utils.RecordConstructorArgs):
    """Ends an episode, as `terminated`, wherever a trigger says so.

    The stopping step pays the stop's reward, and its `info` has `stopped_by`, `stop_reason` and
    `task_reward`. It warns if the trigger seems to have made the task unsolvable.

    Args:
        env: One environment. To vectorise, wrap each.
        trigger: A trigger, or the path of its file.
        gamma: Your learner's discount, from which the stop's reward is worked out.
        signals: The functions that `Supervised` was given, if the trigger reads any of them.
        options: `stop_reward`, `grow_over` and `lift_at`, which count this environment's steps.
    """

    def __init__(
        self,
        env: gym.Env,
        trigger: Trigger | str | Path,
        gamma: float = 0.99,
        *,
        signals: OwnSignals | None = None,
        **options: Any,
    ) -> None:
        if isinstance(trigger, str) and trigger.startswith('{"format"'):
            trigger = parse_trigger(trigger.encode(), "the trigger in the environment's spec")
        self._trigger, chosen = as_trigger(trigger), StopOptions.of(**options)
        plain = self._trigger.to_json().decode()  # So that the spec can be stored and remade.
        options |= {"signals": signals} if signals else {}
        gym.utils.RecordConstructorArgs.__init__(
            self, trigger=plain, gamma=gamma, _disable_deepcopy=True, **options
        )
        stop_reward = stop_reward_for(env, gamma, self._profile_of(env), fixed=chosen.stop_reward)
        StopWrapper.__init__(self, env, stop_reward, sensor=Sensor(env, signals))
        check_trigger(self._trigger, env)
        self.sensor.only_for(self._trigger.inputs)
        self.monitor.follow((self._trigger,))
        self._schedule, self._watchdog = Schedule.of(chosen), Watchdog(SessionOptions.patience)
        self._steps, self._loosen_at = 0, self._schedule.next_change(0)
        if self._loosen_at == math.inf and cuts_off_goal(env, self.monitor.triggers):
            warnings.warn(NO_WAY, stacklevel=2)

    @staticmethod
    def _profile_of(env: gym.Env) -> TaskProfile:
        return TaskProfile()

    def step(self, action: Any) -> StepResult:
        if self._steps >= self._loosen_at:
            share = self._schedule.share(self._steps)
            self._loosen_at = self._schedule.next_change(self._steps)
            self.monitor.follow((self._trigger.loosened(share),))
            logging.getLogger("redbutton").info("the trigger is loosened to %.0f%%", 100 * share)
        self._steps += 1
        result, step = super().step(action), self.transition
        if alarm := self._watchdog.observe(step.reward, step.ending, self.monitor.steps):
            warnings.warn(alarm, stacklevel=2)
        return result

    def count_other_envs(self, steps: int, episodes: Sequence[EpisodeSummary]) -> None:
        self._steps += steps
