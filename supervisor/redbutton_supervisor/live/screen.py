"""The latest frame of the environment in front, for the link thread to send."""

import statistics
import time
from collections import deque
from collections.abc import Callable

import numpy as np

from redbutton_data import scenes
from redbutton_supervisor.link.protocol import Frame
from redbutton_supervisor.live.machine.episodes import Episode
from redbutton_supervisor.live.machine.supervision import Supervision
from redbutton_supervisor.live.shadow import Shadow
from redbutton_supervisor.stops.transition import Transition
from redbutton_supervisor.triggers.trigger import Trigger

_GLIMPSE_SECONDS = 1 / 15
_GLIMPSES_COUNTED = 150


class Screen:
    """Every watched step is a frame. Training at full speed is shown in glimpses."""

    def __init__(self, machine: Supervision, shadow: Shadow, wake: Callable[[], None]) -> None:
        self.shadow = shadow
        self.frame: Frame | None = None
        self.wanted = False
        """Whether the link thread is waiting to be woken for a frame."""
        self.glimpse_at = 0.0
        self._machine, self._wake = machine, wake
        self._unfamiliar: deque[bool] = deque(maxlen=_GLIMPSES_COUNTED)
        self._judged_by: tuple[Trigger, ...] = ()

    def show(self, episode: Episode, transition: Transition, snapshot: scenes.Snapshot) -> None:
        machine, now = self._machine, time.monotonic()
        paced, shadow, unfamiliar = machine.mode != "automatic", None, False
        if machine.evaluation is None:
            shadow = self.shadow.see(episode, transition)
            unfamiliar = not paced and self._is_unfamiliar(transition.next_state)
        self.glimpse_at = now + _GLIMPSE_SECONDS
        where = machine.attendance.frame_captured(now), episode.number, episode.steps
        ended = episode.ending, episode.stop.source if episode.stop else None
        self.frame = Frame(*where, now, paced, snapshot, *ended, shadow, unfamiliar)
        if self.wanted:
            self.wanted = False
            self._wake()

    def _is_unfamiliar(self, state: np.ndarray) -> bool:
        triggers = self._machine.autopilot.in_force
        if triggers is not self._judged_by:
            self._judged_by = triggers
            self._unfamiliar.clear()
        self._unfamiliar.append(any(trigger.unfamiliar(state[None])[0] for trigger in triggers))
        return self._unfamiliar[-1]

    @property
    def unfamiliar_share(self) -> float:
        """Of the latest glimpses under the triggers now in force."""
        current = self._unfamiliar and self._judged_by is self._machine.autopilot.in_force
        return statistics.fmean(self._unfamiliar) if current else 0.0
