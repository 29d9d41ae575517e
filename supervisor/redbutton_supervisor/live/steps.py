"""Which of an environment's steps are logged, and with what snapshot."""

import math
from collections import deque
from collections.abc import Mapping
from typing import Any

import numpy as np

from redbutton_data.errors import RedbuttonError
from redbutton_data.log import events
from redbutton_data.log.rows import SessionInfo, StepRow
from redbutton_data.scenes import Snapshot, encode
from redbutton_data.signals.signal import MOST_REPORTED
from redbutton_supervisor.link.protocol import MOST_FRAME_BYTES
from redbutton_supervisor.live.clips import Moment
from redbutton_supervisor.live.machine.episodes import Episode
from redbutton_supervisor.live.machine.supervision import Supervision
from redbutton_supervisor.live.recorder import Recorder
from redbutton_supervisor.signals.capture import Capture
from redbutton_supervisor.stops.transition import Transition
from redbutton_supervisor.triggers.trigger import Trigger

_LEAD_UP_SECONDS = 2.0
_SIMULATED_PICTURE_SECONDS = 60.0
"""A simulated operator needs no pictures, and rendering them all would slow it many times."""

_Step = tuple[int, int, Transition, Snapshot]


class StepLog:
    """Watched steps are all kept. Of the others, it holds the latest in case a stop follows."""

    def __init__(self, machine: Supervision, capture: Capture, recorder: Recorder) -> None:
        self._machine, self._capture, self._recorder = machine, capture, recorder
        self._keep_all = machine.options.keep_all
        self._opening: list[_Step] = []
        """The episode's first two steps, where a trigger measures from them."""
        self._lead_up: deque[_Step] = deque()
        self._follow(machine.autopilot.in_force)
        logged = recorder.log.events(recorder.log.key(machine.info.uuid), events.Signals)
        self._names = dict.fromkeys(name for _, event in logged for name in event.names)

    def _follow(self, triggers: tuple[Trigger, ...]) -> None:
        self._triggers, self._keeps_opening = triggers, any(t.reads_start for t in triggers)
        seconds = _LEAD_UP_SECONDS + max((trigger.window for trigger in triggers), default=0)
        self._lead_up = deque(self._lead_up, int(seconds / self._machine.info.step_seconds) + 2)

    def snapshots(self, plain: Snapshot | None, shown: bool) -> tuple[Snapshot, Snapshot]:
        """One for the log, and the best that was taken. A picture is slow, so hold no lock."""
        picture, machine = self._capture.picture, self._machine
        assert plain is not None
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
            self._opening.clear()
        if self._machine.autopilot.in_force is not self._triggers:
            self._follow(self._machine.autopilot.in_force)
        if self._machine.mode != "automatic" or self._keep_all or episode.stop:
            self._store(*step)
        elif evaluation is not None and evaluation.stores_steps:
            evaluation.stored_bytes += self._store(*step)
        elif episode.steps < 2 and self._keeps_opening:
            self._opening.append(step)
        else:
            self._lead_up.append(step)

    def keep_lead_up(self) -> None:
        for step in (*self._opening, *self._lead_up):
            self._store(*step)
        self._opening.clear()
        self._lead_up.clear()

    def keep_clips(self, episodes: Mapping[int, list[Moment]]) -> None:
        for episode, moments in episodes.items():
            for step, (transition, snapshot, _) in enumerate(moments):
                self._store(episode, step, transition, snapshot)

    def _packed(self, numbers: dict[str, float]) -> bytes | None:
        """In the order of the names that have been logged, with NaN for any that it lacks."""
        names = self._names
        if not numbers.keys() <= names.keys() and len(names) < MOST_REPORTED:
            own_first = sorted(numbers, key=lambda name: name.startswith("info."))
            known = [*dict.fromkeys([*names, *own_first])][:MOST_REPORTED]
            names = self._names = dict.fromkeys(known)
            self._recorder.add_event(events.Signals(tuple(names)), self._machine.episodes.steps)
        with np.errstate(over="ignore"):
            values = np.array([numbers.get(name, math.nan) for name in names], "<f4")
        return values.tobytes() if numbers else None

    def _store(self, episode: int, step: int, taken: Transition, snapshot: Snapshot) -> int:
        """Returns its size in bytes."""
        parts = (taken.next_state, taken.action, taken.reward, snapshot)
        row = step_row(self._machine.info, episode, step, *parts)
        row = row._replace(signals=self._packed(taken.numbers))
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
