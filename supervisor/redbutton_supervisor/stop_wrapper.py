"""The one path by which any stop ends an episode."""

from typing import Any, SupportsFloat

import gymnasium as gym
import msgspec

from redbutton_data.log.rows import Ending, Source
from redbutton_data.spaces import Space
from redbutton_supervisor.capture import fixed_tiles
from redbutton_supervisor.profile import TaskProfile
from redbutton_supervisor.spaces import describe_space
from redbutton_supervisor.stop_reward import StopReward

StepResult = tuple[Any, SupportsFloat, bool, bool, dict[str, Any]]


def env_id_of(env: gym.Env[Any, Any]) -> str:
    spec = env.unwrapped.spec
    return spec.id if spec else type(env.unwrapped).__name__


def ending_of(terminated: bool, truncated: bool) -> Ending | None:
    return "terminated" if terminated else "truncated" if truncated else None


def state_space_of(env: gym.Env[Any, Any], profile: TaskProfile) -> Space:
    """The observation space, with the task's names and its grid if it has one."""
    space = describe_space(env.observation_space)
    space = msgspec.structs.replace(space, names=profile.state_names)
    tiles = fixed_tiles(env.unwrapped)
    if tiles is None or space.counts != (tiles.size,):
        return space
    return msgspec.structs.replace(space, grid=tiles.shape, tiles=tuple(tiles.ravel().tolist()))


class StopWrapper(gym.Wrapper[Any, Any, Any, Any]):
    """Turns a step into a stop: `terminated`, at the stop's reward, with who and why in `info`."""

    def __init__(
        self, env: gym.Env[Any, Any], gamma: float, stop_reward: float | None, profile: TaskProfile
    ) -> None:
        if isinstance(env, gym.vector.VectorEnv):
            raise TypeError("wrap each environment, not the vector: only then does a stop reset it")
        gym.Wrapper.__init__(self, env)
        self.stop_reward = StopReward(
            gamma,
            time_limit=env.spec.max_episode_steps if env.spec else None,
            bad_reward=profile.bad_reward,
            fixed=stop_reward,
        )

    def _stopped(
        self, observation: Any, reward: float, info: dict[str, Any], by: Source, reason: str
    ) -> StepResult:
        # Never `truncated`: a learner bootstraps through that, and so learns nothing from it.
        stop = {"stopped_by": by, "stop_reason": reason, "task_reward": reward}
        return observation, self.stop_reward.value, True, False, info | stop
