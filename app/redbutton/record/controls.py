"""Which key, button or stick makes which of a task's actions. It knows no pygame."""

from collections.abc import Sequence
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.envs import toy_text

from redbutton_data.errors import RedbuttonError
from redbutton_supervisor.signals.spaces import is_minigrid

KEEP, DISCARD = "keep", "discard"
_ARROWS = {"left": "←", "right": "→", "up": "↑", "down": "↓"}
_DECISIONS = {"return": KEEP, "enter": KEEP, "backspace": DISCARD}
_PAD_DECISIONS = {"button 7": KEEP, "button 6": DISCARD}
_STICK = {"axis 0-": "left", "axis 0+": "right", "axis 1-": "up", "axis 1+": "down"}
_PAIRS = (("left", "right"), ("down", "up"), *zip("asdfghjk", "qwertyui", strict=True))
_DEAD_ZONE = 0.1


def _moves(*names: str) -> dict[str, str]:
    return {name: name for name in names}


def _keys_for(env: gym.Env, count: int) -> dict[str, str]:
    """For each action in turn: its key, and what it does."""
    core = env.unwrapped
    if is_minigrid(core.observation_space) and count >= 6:
        turns = {"left": "turn left", "right": "turn right", "up": "forward"}
        return turns | {"p": "pick up", "d": "drop", "space": "open"}
    if isinstance(core, toy_text.FrozenLakeEnv):
        return _moves("left", "down", "right", "up")
    if isinstance(core, toy_text.CliffWalkingEnv):
        return _moves("up", "right", "down", "left")
    if isinstance(core, toy_text.TaxiEnv):
        return _moves("down", "up", "right", "left") | {"p": "pick up", "d": "drop"}
    keys = {2: ("left", "right"), 3: ("left", "down", "right"), 4: ("down", "left", "up", "right")}
    chosen = keys.get(count, "1234567890qwertyuiopasdfghjklzxcvbnm")
    if count > len(chosen):
        raise RedbuttonError(f"there are keys for {len(chosen)} actions, and this task has {count}")
    return {key: f"action {number}" for number, key in enumerate(chosen[:count])}


def key_name(key: str) -> str:
    return _ARROWS.get(key, key.capitalize())


def _part(control: str) -> str:
    return control.split("/", 2 if control.startswith("pad/") else 1)[-1]


def decision(control: str) -> str | None:
    return (_PAD_DECISIONS if control.startswith("pad/") else _DECISIONS).get(_part(control))


class Buttons:
    """For discrete actions. A pad's hat and stick are the arrows, and its buttons the others."""

    def __init__(self, env: gym.Env, space: gym.spaces.Discrete[Any]) -> None:
        keys = _keys_for(env, int(space.n))
        self._actions = {key: int(space.start) + number for number, key in enumerate(keys)}
        others = [key for key in keys if key not in _ARROWS][:6]
        self._pad = _STICK | {f"hat 0 {way}": way for way in _ARROWS}
        self._pad |= {f"button {number}": key for number, key in enumerate(others)}
        self.legend = [(key_name(key), job) for key, job in keys.items()]
        buttons = (f"Button {number}: {keys[key]}." for number, key in enumerate(others))
        self.pad_legend = " ".join(["Hat or stick: the arrows.", *buttons])
        self._idle = self._actions.get("down", int(space.start))

    def _key(self, control: str) -> str | None:
        return self._pad.get(_part(control)) if control.startswith("pad/") else _part(control)

    def uses(self, control: str) -> bool:
        return self._key(control) in self._actions

    def action(self, held: Sequence[str], axes: Sequence[float]) -> Any:
        """That of the latest control that is held."""
        keys = [key for key in map(self._key, held) if key is not None and key in self._actions]
        return self._actions[keys[-1]] if keys else self._idle


class Sticks:
    """For continuous actions: each value has an axis, and a pair of keys for its two ends."""

    def __init__(self, space: gym.spaces.Box) -> None:
        self._space, self._pairs = space, _PAIRS[: space.low.size]
        bounded = np.isfinite(space.low) & np.isfinite(space.high)
        self._low, self._high = np.where(bounded, space.low, -1), np.where(bounded, space.high, 1)
        self.legend = [
            (f"{key_name(less)} {key_name(more)}", f"action {number}")
            for number, (less, more) in enumerate(self._pairs)
        ]
        self.pad_legend = "The sticks' axes, in order."

    def uses(self, control: str) -> bool:
        return "/axis " in control or any(_part(control) in pair for pair in self._pairs)

    def action(self, held: Sequence[str], axes: Sequence[float]) -> Any:
        pushes = np.zeros(self._space.low.size)
        for index, value in enumerate(axes[: len(pushes)]):
            pushes[index] = (abs(value) > _DEAD_ZONE) * (-value if index % 2 else value)
        for index, (less, more) in enumerate(self._pairs):
            pushes[index] += (f"key/{more}" in held) - (f"key/{less}" in held)
        share = (pushes.clip(-1, 1).reshape(self._space.shape) + 1) / 2
        return (self._low + share * (self._high - self._low)).astype(self._space.dtype)


def controls_for(env: gym.Env) -> Buttons | Sticks:
    space = env.action_space
    if isinstance(space, gym.spaces.Discrete):
        return Buttons(env, space)
    if isinstance(space, gym.spaces.Box):
        return Sticks(space)
    raise RedbuttonError(f"a person can play discrete or continuous actions, not {space}")
