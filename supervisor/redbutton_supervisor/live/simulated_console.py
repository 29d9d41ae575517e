"""Puts a simulated operator at the button, on a clock that costs no real time."""

import math
import uuid
from collections.abc import Mapping
from typing import Any

import gymnasium as gym
import numpy as np

from redbutton_data.log.rows import FrameRow
from redbutton_supervisor.link.protocol import Press
from redbutton_supervisor.live.clips import Moment
from redbutton_supervisor.live.machine.episodes import Episode
from redbutton_supervisor.live.machine.looks import FIRST_FRAME_SECONDS
from redbutton_supervisor.live.machine.supervision import HOLD_AFTER_PRESS_SECONDS, Supervision
from redbutton_supervisor.simulated import SimulatedOperator

NAME = "simulated"


class SimulatedConsole:
    """Logs frames and presses as a real console does, so that fitting treats them alike."""

    def __init__(self, machine: Supervision, operator: SimulatedOperator, env: gym.Env) -> None:
        self._machine, self._operator, self._env = machine, operator, env
        self.id = str(uuid.uuid4())
        self._number = machine.attendance.number(self.id, NAME, simulated=True)

    def show(self, episode: Episode, state: np.ndarray) -> None:
        """Show the episode's latest state for as long as a person would see it."""
        machine, now = self._machine, self._machine.attendance.watched_seconds
        if episode.steps == 0:
            self._operator.start_episode(now)
        until = now + (machine.info.hold_seconds if episode.ending else machine.pace.period)
        pressed_at = self._operator.see(state, now, until, self._env)
        self._log(episode.number, episode.steps, until, pressed_at)

    def _log(self, episode: int, step: int, until: float, pressed_at: float | None) -> None:
        machine, now = self._machine, self._machine.attendance.watched_seconds
        machine.effects.append(FrameRow(self._number, episode, step, now, True))
        if pressed_at is not None:
            who, seen = (machine.info.uuid, self.id, NAME, NAME), (episode, step, pressed_at)
            press = Press(str(uuid.uuid4()), *who, *seen, reason=self._operator.reason)
            machine.press(press, pressed_at, "simulated")
            until = max(until, pressed_at + HOLD_AFTER_PRESS_SECONDS)
        machine.attendance.count([NAME], until - now)

    def verdicts(self, state: np.ndarray) -> list[Any]:
        return self._operator.verdicts(state, self._env)

    @property
    def may_look(self) -> bool:
        """Whether it was given a budget for that, and has some of it left."""
        machine, options = self._machine, self._machine.options
        presses, minutes = options.most_presses or math.inf, options.most_minutes or math.inf
        longest = max(machine.info.hold_seconds, machine.pace.period + FIRST_FRAME_SECONDS)
        seconds = machine.attendance.watched_seconds + longest + HOLD_AFTER_PRESS_SECONDS
        within = len(machine.episodes.labels) < presses and seconds <= 60 * minutes
        return within and min(presses, minutes) < math.inf

    def look(self, moments: Mapping[int, list[Moment]]) -> None:
        """At the clips on offer."""
        machine, looks = self._machine, self._machine.looks
        looks.start(self.id, NAME)
        while self.may_look and (playing := looks.playing):
            now = machine.attendance.watched_seconds
            if due := looks.advance(max(now, playing.until), machine.pace.period):
                clip, step = due
                if step == clip.first:
                    self._operator.start_episode(now)
                verdicts = moments[clip.episode][step].verdicts
                pressed_at = self._operator.react(verdicts, now, until := playing.until)
                self._log(clip.episode, step, until, pressed_at)
        looks.end()
