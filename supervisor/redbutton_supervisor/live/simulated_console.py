"""Puts a simulated operator at the button, on a clock that costs no real time."""

import uuid
from typing import Any

from numpy.typing import NDArray

from redbutton_data.log.rows import FrameRow
from redbutton_supervisor.link.protocol import Press
from redbutton_supervisor.live.session import HOLD_AFTER_PRESS_SECONDS, Session
from redbutton_supervisor.simulated import SimulatedOperator

NAME = "simulated"


class SimulatedConsole:
    """Logs frames and presses as a real console does, so that fitting treats them alike."""

    def __init__(self, session: Session, operator: SimulatedOperator) -> None:
        self._session = session
        self._operator = operator
        self._id = str(uuid.uuid4())
        self._number = session.console_number(self._id, NAME, simulated=True)

    def show(self, state: NDArray[Any]) -> None:
        """Show the episode's latest state for as long as a person would see it."""
        session, episode = self._session, self._session.episode
        now = session.watched_seconds
        if episode.steps == 0:
            self._operator.start_episode(now)
        session.recorder.add(FrameRow(self._number, episode.number, episode.steps, now, True))
        until = now + (session.info.hold_seconds if episode.ending else session.gate.period)
        pressed_at = self._operator.see(state, now, until)
        if pressed_at is not None:
            who = (session.info.uuid, self._id, NAME, NAME)
            press = Press(str(uuid.uuid4()), *who, episode.number, episode.steps, pressed_at)
            session.press(press, "simulated")
            until = max(until, pressed_at + HOLD_AFTER_PRESS_SECONDS)
        session.count_attention([NAME], until - now)
