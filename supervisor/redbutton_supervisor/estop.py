"""An automatic e-stop on any environment."""

import logging
import warnings
from pathlib import Path
from typing import Any

import gymnasium as gym

from redbutton_supervisor.profile import TaskProfile
from redbutton_supervisor.spaces import describe_space
from redbutton_supervisor.stop_reward import StopReward
from redbutton_supervisor.stop_wrapper import InForce, StepResult, StopWrapper, ending_of, env_id_of
from redbutton_supervisor.triggers.guard import Guard, Schedule, first_reason
from redbutton_supervisor.triggers.judging import flatten
from redbutton_supervisor.triggers.trigger import Trigger, load_trigger, parse_trigger
from redbutton_supervisor.triggers.watchdog import Watchdog, cuts_off_goal


def _log_loosening(share: float, why: str) -> None:
    logging.getLogger("redbutton").info("the trigger is loosened to %.0f%%, %s", 100 * share, why)


class EStop(StopWrapper, gym.utils.RecordConstructorArgs):
    """Ends an episode, as `terminated`, wherever a trigger says so.

    The stopping step pays the stop's reward, and its `info` has `stopped_by`, `stop_reason` and
    `task_reward`. It warns if the trigger seems to have made the task unsolvable.

    Args:
        env: One environment. To vectorise, wrap each.
        trigger: A trigger, or the path of its file.
        gamma: Your learner's discount, from which the stop's reward is worked out.
        stop_reward: What a stop pays, in place of the value that would be worked out.
        grow_over: Widen the set until nothing is stopped, over this many of this env's steps.
        lift_at: Stop nothing after this many of this env's steps.
    """

    def __init__(
        self,
        env: gym.Env[Any, Any],
        trigger: Trigger | str | Path,
        gamma: float = 0.99,
        *,
        stop_reward: float | None = None,
        grow_over: int | None = None,
        lift_at: int | None = None,
    ) -> None:
        if isinstance(trigger, str) and trigger.startswith('{"format"'):
            trigger = parse_trigger(trigger.encode(), "the trigger in the environment's spec")
        elif not isinstance(trigger, Trigger):
            trigger = load_trigger(trigger)
        gym.utils.RecordConstructorArgs.__init__(
            self,
            trigger=trigger.to_json().decode(),  # Plain, so that the spec can be stored and remade.
            gamma=gamma,
            stop_reward=stop_reward,
            grow_over=grow_over,
            lift_at=lift_at,
        )
        StopWrapper.__init__(self, env, gamma, stop_reward, self._profile_of(env))
        spaces = describe_space(env.observation_space), describe_space(env.action_space)
        trigger.check_fits(env_id_of(env), *spaces)
        self._guard = Guard(trigger, Schedule(grow_over, lift_at), _log_loosening)
        self._watchdog = Watchdog()
        self._state: Any = None
        if not (grow_over or lift_at) and cuts_off_goal(env, [trigger]):
            warnings.warn("the trigger cuts off every way to the goal", stacklevel=2)

    @staticmethod
    def _profile_of(env: gym.Env[Any, Any]) -> TaskProfile:
        return TaskProfile()

    def _guards(self) -> list[Guard]:
        return [self._guard]

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        observation, info = self.env.reset(seed=seed, options=options)
        self._state = flatten(observation).copy()
        self._guard.start_episode()
        return observation, info

    def step(self, action: Any) -> StepResult:
        result = observation, reward, terminated, truncated, info = self.env.step(action)
        self.stop_reward.observe(float(reward))
        reason = self._guard.reason(self._state, action, observation)
        ending = "stopped" if reason else ending_of(terminated, truncated)
        if alarm := self._watchdog.observe(float(reward), ending):
            warnings.warn(alarm, stacklevel=2)
        return (
            self._stopped(observation, float(reward), info, "trigger", reason) if reason else result
        )


class FollowingStop(StopWrapper):
    """One of a learner's further environments, stopped by whatever is in force in its first."""

    def __init__(self, env: gym.Env[Any, Any]) -> None:
        super().__init__(env, 0.0, 0.0, TaskProfile())
        self._in_force = InForce()
        self._following: list[Guard] = []
        self._observation: Any = None

    def follow(self, in_force: InForce) -> None:
        if in_force.triggers != self._in_force.triggers:
            triggers = (parse_trigger(file, "the trigger") for file in in_force.triggers)
            self._following = [Guard(trigger, Schedule()) for trigger in triggers]
        self._in_force, self.stop_reward = in_force, StopReward(0.0, fixed=in_force.stop_reward)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        observation, info = self.env.reset(seed=seed, options=options)
        self._observation = flatten(observation).copy()
        for guard in self._following:
            guard.start_episode()
        return observation, info

    def step(self, action: Any) -> StepResult:
        before, result = self._observation, self.env.step(action)
        self._observation, reward, *_, info = result
        if reason := first_reason(self._following, before, action, self._observation):
            return self._stopped(self._observation, float(reward), info, "trigger", reason)
        return result
