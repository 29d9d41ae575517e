"""Which of an environment's steps are logged, and with what snapshot."""

from collections import deque
from typing import Any

import numpy as np

from redbutton_data.errors import RedbuttonError
from redbutton_data.log.rows import SessionInfo, StepRow
from redbutton_data.scenes import Snapshot, encode
from redbutton_supervisor.link.protocol import MOST_FRAME_BYTES
from redbutton_supervisor.live.machine.episodes import Episode
from redbutton_supervisor.live.machine.supervision import Supervision
from redbutton_supervisor.live.recorder import Recorder
from redbutton_supervisor.signals.capture import Capture
from redbutton_supervisor.stops.transition import Transition

_LEAD_UP_SECONDS = 2.0
_SIMULATED_PICTURE_SECONDS = 60.0
"""A simulated operator needs no pictures, and rendering them all would slow it many times."""


class StepLog:
    """Watched steps are all kept. Of the others, it holds the latest in case a stop follows."""

    def __init__(self, machine: Supervision, capture: Capture, recorder: Recorder) -> None:
        self._machine, self._capture, self._recorder = machine, capture, recorder
        self._keep_all = machine.options.keep_all
        lead_up = int(_LEAD_UP_SECONDS / machine.info.step_seconds) + 2
        self._lead_up: deque[tuple[int, int, Transition, Snapshot]] = deque(maxlen=lead_up)

    def snapshots(self, state: np.ndarray, shown: bool) -> tuple[Snapshot, Snapshot]:
        """One for the log, and the best that was taken. A picture is slow, so hold no lock."""
        plain, picture = self._capture.snapshot(state), self._capture.picture
        machine = self._machine
        if picture is None:
            return plain, plain
        early = machine.attendance.watched_seconds < _SIMULATED_PICTURE_SECONDS
        kept = self._keep_all or (machine.mode != "automatic" and (machine.attended or early))
        best = picture() if kept or shown else plain
        return best if kept else plain, best

    def add(self, episode: Episode, transition: Transition, snapshot: Snapshot) -> None:
        step = (episode.number, episode.steps, transition, snapshot)
        evaluation = self._machine.evaluation
        if not episode.steps:
            self._lead_up.clear()
        if self._machine.mode != "automatic" or self._keep_all or episode.stop:
            self._store(*step)
        elif evaluation is not None and evaluation.stores_steps:
            evaluation.stored_bytes += self._store(*step)
        else:
            self._lead_up.append(step)

    def keep_lead_up(self) -> None:
        while self._lead_up:
            self._store(*self._lead_up.popleft())

    def _store(self, episode: int, step: int, taken: Transition, snapshot: Snapshot) -> int:
        """Returns its size in bytes."""
        parts = (taken.next_state, taken.action, taken.reward, snapshot)
        row = step_row(self._machine.info, episode, step, *parts)
        if (size := len(row.snapshot)) > MOST_FRAME_BYTES:
            raise RedbuttonError(f"a frame of {size:,} bytes is over the limit of 4 MB")
        self._recorder.add(row)
        return size + len(row.observation)


def step_row(
    info: SessionInfo, episode: int, step: int, state: Any, action: Any, reward: float, seen: Any
) -> StepRow:
    """`seen` is its snapshot. A reset has no action, and so no reward."""
    observed = state.astype(info.observation_space.dtype).tobytes()
    taken = None if action is None else action.astype(info.action_space.dtype).tobytes()
    return StepRow(episode, step, observed, taken, reward if taken else None, encode(seen))
