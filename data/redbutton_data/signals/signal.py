"""What a signal is, and those that a task reports itself."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal

import msgspec
import numpy as np

MOST_REPORTED = 256
_LONGEST_ARRAY, _DEEPEST = 16, 4
_NUMBERS = (float, int, np.floating, np.integer, np.bool_)
_BOOKKEEPING = {
    *("episode", "final_info", "final_obs", "terminal_observation", "TimeLimit.truncated"),
    *("action_mask", "prob", "task_reward", "task_terminated"),
}
"""Keys of `info` that say nothing of what a person saw."""

Source = Literal["observation", "scene", "action", "reward", "info", "user"]


class Signal(msgspec.Struct, frozen=True, omit_defaults=True):
    name: str
    source: Source
    unit: str = ""
    index: Annotated[int, msgspec.Meta(ge=0)] = 0
    """Its place in the observation or the action."""
    optional: bool = False
    """Whether the task leaves it out at some steps, where it counts as 0."""

    @property
    def first_step(self) -> int:
        """A reset has no action or reward, and seldom an `info`."""
        return int(self.source not in ("observation", "scene"))


REWARD = Signal("reward", "reward")


def action_signal(index: int) -> Signal:
    return Signal(f"action[{index}]", "action", index=index)


def reported_signal(name: str) -> Signal:
    return Signal(name, "info" if name.startswith("info.") else "user")


def numbers_in(values: Mapping[Any, Any], prefix: str = "", depth: int = 0) -> dict[str, float]:
    """Every number in nested dictionaries and short arrays, by names such as "info.force[2]"."""
    numbers: dict[str, float] = {}
    for key, value in values.items():
        if key in _BOOKKEEPING:
            continue
        if isinstance(value, _NUMBERS):
            numbers[f"{prefix}{key}"] = float(value)
        elif isinstance(value, Mapping) and depth < _DEEPEST:
            numbers |= numbers_in(value, f"{prefix}{key}.", depth + 1)
        elif isinstance(value, np.ndarray) and value.ndim == 0:
            numbers |= numbers_in({key: value.item()}, prefix, depth)
        elif isinstance(value, np.ndarray | list | tuple) and depth < _DEEPEST:
            items = value.ravel() if isinstance(value, np.ndarray) else value
            short = enumerate(items if len(items) <= _LONGEST_ARRAY else ())
            numbers |= numbers_in({f"{key}[{at}]": item for at, item in short}, prefix, _DEEPEST)
    return numbers
