"""Turning an environment's faults into plain errors, before a learner is harmed by them."""

import math
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.wrappers import OrderEnforcing, PassiveEnvChecker, TimeLimit

from redbutton_data.errors import RedbuttonError, whereabouts
from redbutton_supervisor.signals.spaces import describe_space, env_id_of
from redbutton_supervisor.stops.wrapper import StepResult
from redbutton_supervisor.triggers.judging import flatten


class Diverged(RedbuttonError):
    pass


def _finite(value: Any) -> bool:
    values = flatten(value)
    return bool(np.count_nonzero(np.isfinite(values)) == values.size)


class Checked(gym.Wrapper, gym.utils.RecordConstructorArgs):
    """One number that is not finite would turn every weight of a network into NaN."""

    def __init__(self, env: gym.Env) -> None:
        gym.utils.RecordConstructorArgs.__init__(self)
        gym.Wrapper.__init__(self, env)
        self._real_states, self._real_actions = (
            np.dtype(describe_space(space).dtype).kind == "f"
            for space in (env.observation_space, env.action_space)
        )

    def _fault(self, what: str) -> RedbuttonError:
        return RedbuttonError(f"{env_id_of(self)} {what}; mend the environment")

    def _check(self, observation: Any) -> None:
        if self._real_states and not _finite(observation):
            values = flatten(observation)
            index = int(np.isfinite(values).argmin())
            raise self._fault(f"gave {values[index]} as value {index} of an observation")

    def reset(self, **kwargs: Any) -> tuple[Any, dict[str, Any]]:
        try:
            observation, info = self.env.reset(**kwargs)
        except Exception as error:
            raise self._fault(f"failed in reset() with {whereabouts(error)}") from error
        self._check(observation)
        return observation, info

    def step(self, action: Any) -> StepResult:
        if self._real_actions and not _finite(action):
            raise Diverged(
                "the learner has diverged, and its actions are not finite; "
                "try a lower learning_rate, or smaller rewards and observations"
            )
        try:
            observation, reward, _, _, _ = result = self.env.step(action)
            paid = math.isfinite(reward)
        except Exception as error:
            raise self._fault(f"failed in step() with {whereabouts(error)}") from error
        if not paid:
            raise self._fault(f"gave a reward of {reward}")
        self._check(observation)
        return result


PLAIN_WRAPPERS = (TimeLimit, OrderEnforcing, PassiveEnvChecker, Checked)
"""Those that change no observation, action or reward."""
