"""Puts a simulated operator at the button, on a clock that costs no real time."""

import uuid

import gymnasium as gym
import numpy as np

from redbutton_data.log.rows import FrameRow
from redbutton_supervisor.link.protocol import Press
from redbutton_supervisor.live.machine.episodes import Episode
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
        machine.effects.append(FrameRow(self._number, episode.number, episode.steps, now, True))
        until = now + (machine.info.hold_seconds if episode.ending else machine.pace.period)
        pressed_at = self._operator.see(state, now, until, self._env)
        if pressed_at is not None:
            who = (machine.info.uuid, self.id, NAME, NAME)
            seen = (episode.number, episode.steps, pressed_at)
            press = Press(str(uuid.uuid4()), *who, *seen, reason=self._operator.reason)
            machine.press(press, pressed_at, "simulated")
            until = max(until, pressed_at + HOLD_AFTER_PRESS_SECONDS)
        machine.attendance.count([NAME], until - now)
