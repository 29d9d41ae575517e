"""Reading, at each step, what a trigger may need besides the observation."""

import functools
import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import gymnasium as gym
import numpy as np

from redbutton_data.errors import RedbuttonError, whereabouts
from redbutton_data.scenes import Snapshot
from redbutton_data.signals.scene import SceneSignals
from redbutton_data.signals.signal import REWARD, Signal, numbers_in
from redbutton_data.signals.stored import signals_of
from redbutton_supervisor.profile import TaskProfile
from redbutton_supervisor.signals.capture import (
    Capture,
    capture_for,
    state_space_of,
    step_seconds_of,
)
from redbutton_supervisor.signals.spaces import describe_space, env_id_of

OwnSignals = Mapping[str, Callable[[Any], Any]]
"""A user's, by name. Each takes the environment, and gives a number or a short array."""


def _check(own: OwnSignals) -> None:
    if not isinstance(own, Mapping) or not all(map(callable, own.values())):
        raise RedbuttonError("signals takes functions of the environment: {'name': lambda env: …}")
    for name in own:
        taken = str(name).startswith(("info.", "action[")) or name == REWARD.name
        if taken or not (isinstance(name, str) and 0 < len(name) <= 100):
            raise RedbuttonError(f"{name!r} cannot name a signal; choose a short name of your own")


class Sensor:
    """One environment's. A step's snapshot and numbers are kept, and signals worked out later."""

    def __init__(
        self, env: gym.Env, own: OwnSignals | None = None, profile: TaskProfile | None = None
    ) -> None:
        self._env, self._own, self._profile = env, {} if own is None else own, profile
        _check(self._own)
        self._takes_snapshots = self._takes_numbers = True
        self._reported: set[str] = set()

    def only_for(self, signals: Sequence[Signal]) -> None:
        """From now on, take nothing that these do not need."""
        sources = {signal.source for signal in signals}
        self._takes_snapshots = "scene" in sources
        self._takes_numbers = not sources.isdisjoint(("info", "user"))

    def __getstate__(self) -> dict[str, Any]:
        """A copy must read its own environment, and these two are bound to this one."""
        return {key: value for key, value in vars(self).items() if key not in ("capture", "scene")}

    @property
    def step_seconds(self) -> float:
        return step_seconds_of(self._env, describe_space(self._env.observation_space))

    @functools.cached_property
    def capture(self) -> Capture:
        return capture_for(self._env, state_space_of(self._env, self._profile or TaskProfile()))

    @functools.cached_property
    def scene(self) -> SceneSignals:
        """Only once the environment has been reset."""
        return signals_of(self.capture.scene, self.capture.snapshot(np.empty(0)))

    def take(
        self, state: np.ndarray, info: Mapping[str, Any] | None = None
    ) -> tuple[Snapshot | None, dict[str, float]]:
        """The snapshot and the numbers of the step just taken, or without `info`, of the reset."""
        snapshot = self.capture.snapshot(state) if self._takes_snapshots else None
        return snapshot, self._numbers(info) if self._takes_numbers and info is not None else {}

    def _numbers(self, info: Mapping[str, Any]) -> dict[str, float]:
        """Those in the step's `info`, and the user's own."""
        numbers = numbers_in(info, "info.")
        for name, read in self._own.items():
            try:
                value = read(self._env)
            except Exception as error:
                cause = whereabouts(error)
                raise RedbuttonError(f"the signal {name!r} failed with {cause}") from error
            if not (own := numbers_in({name: value})):
                raise RedbuttonError(f"the signal {name!r} gave {value!r:.60}, and not a number")
            numbers |= own
        return numbers

    def read(
        self,
        signals: Sequence[Signal],
        snapshot: Snapshot | None,
        numbers: Mapping[str, float],
        action: np.ndarray | None,
        reward: float,
    ) -> dict[str, float]:
        """The value of each, at one step. There is no action at a reset."""
        values, scene = {}, None
        for signal in signals:
            name, source = signal.name, signal.source
            if source == "scene":
                if scene is None:
                    (scene := self.scene).load(snapshot)
                if name not in scene.getters:
                    raise self._lacks(signal, "its scene has no such part")
                values[name] = scene.getters[name]()
            elif action is None:
                values[name] = 0.0
            elif source == "action":
                values[name] = action.item(signal.index)
            else:
                values[name] = reward if source == "reward" else self._number(signal, numbers)
        return values

    def _number(self, signal: Signal, numbers: Mapping[str, float]) -> float:
        name = signal.name
        if (value := numbers.get(name, numbers.get(f"info.{name}"))) is not None:
            self._reported.add(name)
            return value
        if name in self._reported or (signal.optional and signal.source == "info"):
            return math.nan
        if signal.source == "info":
            raise self._lacks(signal, "its info holds no such number")
        raise self._lacks(signal, f"pass signals={{{name!r}: …}}, or put that name in its info")

    def _lacks(self, signal: Signal, cure: str) -> RedbuttonError:
        task = env_id_of(self._env)
        return RedbuttonError(f"the trigger reads {signal.name!r}, which {task} lacks: {cure}")
