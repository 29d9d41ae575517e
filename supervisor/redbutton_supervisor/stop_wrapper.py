"""The one path by which any stop ends an episode."""

from collections.abc import Sequence
from typing import Any, NamedTuple, SupportsFloat

import gymnasium as gym
import msgspec

from redbutton_data.log.rows import Ending, Source
from redbutton_data.spaces import Space
from redbutton_supervisor.capture import fixed_tiles
from redbutton_supervisor.profile import TaskProfile
from redbutton_supervisor.spaces import describe_space, value_names
from redbutton_supervisor.stop_reward import StopReward
from redbutton_supervisor.triggers.guard import Guard

StepResult = tuple[Any, SupportsFloat, bool, bool, dict[str, Any]]


class InForce(NamedTuple):
    """What stops one environment, for the learner's other environments to follow."""

    triggers: tuple[bytes, ...] = ()
    """The contents of their files."""
    stop_reward: float = 0.0


class OtherEpisode(NamedTuple):
    """An episode in one of those other environments."""

    actor: int
    steps: int
    task_return: float
    ending: Ending
    reason: str | None


def env_id_of(env: gym.Env[Any, Any]) -> str:
    spec = env.unwrapped.spec
    return spec.id if spec else type(env.unwrapped).__name__


def ending_of(terminated: bool, truncated: bool) -> Ending | None:
    return "terminated" if terminated else "truncated" if truncated else None


def state_space_of(env: gym.Env[Any, Any], profile: TaskProfile) -> Space:
    """The observation space, with the task's names and its grid if it has one."""
    space = describe_space(env.observation_space)
    names = profile.state_names or (value_names(env.observation_space) if space.low else ())
    space = msgspec.structs.replace(space, names=tuple(names))
    tiles = fixed_tiles(env.unwrapped)
    if tiles is None or space.counts != (tiles.size,):
        return space
    return msgspec.structs.replace(space, grid=tiles.shape, tiles=tuple(tiles.ravel().tolist()))


def stop_reward_for(
    env: gym.Env[Any, Any], gamma: float, fixed: float | None, profile: TaskProfile
) -> StopReward:
    time_limit = env.spec.max_episode_steps if env.spec else None
    return StopReward(gamma, time_limit=time_limit, bad_reward=profile.bad_reward, fixed=fixed)


class StopWrapper(gym.Wrapper[Any, Any, Any, Any]):
    """Turns a step into a stop: `terminated`, at the stop's reward, with who and why in `info`."""

    def __init__(
        self, env: gym.Env[Any, Any], gamma: float, stop_reward: float | None, profile: TaskProfile
    ) -> None:
        if isinstance(env, gym.vector.VectorEnv):
            raise TypeError("wrap each environment, not the vector: only then does a stop reset it")
        gym.Wrapper.__init__(self, env)
        self.stop_reward = stop_reward_for(env, gamma, stop_reward, profile)

    def _guards(self) -> list[Guard]:
        raise NotImplementedError

    def in_force(self) -> InForce:
        triggers = tuple(guard.trigger.to_json() for guard in self._guards())
        return InForce(triggers, self.stop_reward.value)

    def hear_of(self, steps: int, episodes: Sequence[OtherEpisode]) -> None:
        """Count what the learner did in its other environments."""
        for guard in self._guards():
            guard.steps += steps

    def _stopped(
        self, observation: Any, reward: float, info: dict[str, Any], by: Source, reason: str
    ) -> StepResult:
        # Never `truncated`: a learner bootstraps through that, and so learns nothing from it.
        stop = {"stopped_by": by, "stop_reason": reason, "task_reward": reward}
        return observation, self.stop_reward.value, True, False, info | stop
