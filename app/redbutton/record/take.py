"""The rules of recording: when a step is taken, and what is kept. It knows no pygame."""

import math
from collections.abc import Sequence
from typing import Any

import gymnasium as gym

from redbutton.record import controls
from redbutton_data.errors import RedbuttonError
from redbutton_data.scenes import GridScene
from redbutton_trainer.tasks.demonstrations import DemonstrationLog
from redbutton_trainer.tasks.play import Play


class Take:
    """A grid moves one step for each press. Anything else runs from the first, at `speed`."""

    def __init__(
        self, env: gym.Env, log: DemonstrationLog, seed: int, speed: float, repeat: int
    ) -> None:
        self.log, self.controls = log, controls.controls_for(env)
        on_a_grid = isinstance(log.capture.scene, GridScene)
        self.by_turns = on_a_grid or log.info.observation_space.discrete
        self.play = Play(env, seed, log.capture)
        self.discarded = 0
        self.message: str | None = None
        self.problem: str | None = None
        self._env, self._repeat = env, repeat
        self._period = repeat * log.capture.step_seconds / speed
        self._held: list[str] = []
        self._tapped: list[str] = []
        """Since the last step, so that a tap between two steps still counts."""
        self._due = math.inf

    @property
    def running(self) -> bool:
        return self._due < math.inf

    def down(self, control: str, now: float) -> None:
        if decided := controls.decision(control):
            self.decide(decided == controls.KEEP)
        elif self.controls.uses(control):
            self._held.append(control)
            if self.by_turns:
                self._step(self.controls.action([control], ()))
            elif self.play.ending is None:
                self._tapped.append(control)
                self._due = min(self._due, now)

    def up(self, control: str) -> None:
        self._held = [held for held in self._held if held != control]

    def pause(self) -> None:
        self._due, self._held, self._tapped = math.inf, [], []

    def advance(self, now: float, axes: Sequence[float]) -> None:
        if now >= self._due:
            self._due = max(self._due + self._period, now)
            action, self._tapped = self.controls.action([*self._tapped, *self._held], axes), []
            self._step(action)

    def _step(self, action: Any) -> None:
        for _ in range(self._repeat):
            if self.play.ending is None:
                self.play.step(action)
                self.message = None
        if self.play.ending:
            self.pause()

    def decide(self, keep: bool) -> None:
        """Keep or discard the episode, and set up the next."""
        self.pause()
        if keep and not self.play.actions:
            return
        try:
            if keep:
                self.log.keep(self.play)
        except RedbuttonError as error:
            self.problem = str(error)
            return
        self.discarded += not keep and bool(self.play.actions)
        self.message, self.problem = "Kept, saved" if keep else "Discarded", None
        self.play = Play(self._env, None, self.log.capture)
