"""Mending a session's stops afterwards. Every change is a new row, so the original stays."""

import time
import uuid
from collections.abc import Sequence

from redbutton_data.errors import RedbuttonError
from redbutton_data.log import events
from redbutton_data.log.reading import SessionReader, Stop
from redbutton_data.log.rows import ConsoleRow, EventRow, FrameRow, RetractionRow, Row, StopRow
from redbutton_data.log.sessions import writing


class Relabeller:
    def __init__(self, reader: SessionReader, operator: str) -> None:
        self._reader = reader
        self._operator = operator

    def _append(self, *rows: Row) -> None:
        with writing(self._reader.log):
            self._reader.log.append(self._reader.key, rows)

    def _mark(self, episode: int, step: int, reason: str | None) -> StopRow:
        sql = "SELECT 1 FROM steps WHERE session = ? AND episode = ? AND step = ?"
        if not self._reader.log.query(sql, self._reader.key, episode, step):
            raise RedbuttonError(f"step {step} of episode {episode} is not in the log")
        row = StopRow(str(uuid.uuid4()), "relabelled", episode, step, is_label=True, reason=reason)
        return row._replace(operator=self._operator, device="replay", logged_at=time.time())

    def add(self, episode: int, step: int, reason: str | None = None) -> None:
        """Say that this is the episode's first bad state."""
        self._append(self._mark(episode, step, reason))

    def retract(self, stop: Stop) -> None:
        self._append(RetractionRow(stop.uuid, self._operator, time.time()))

    def move(self, stop: Stop, step: int) -> None:
        mark = self._mark(stop.episode, step, stop.reason)
        self._append(mark, RetractionRow(stop.uuid, self._operator, time.time(), mark.uuid))

    def watched(
        self,
        episode: int,
        frames: Sequence[tuple[int, float]],
        pressed_at: float | None,
        reason: str | None = None,
    ) -> None:
        """Record supervising afterwards: each step shown with its time, and any press."""
        console = uuid.uuid4()
        number = console.int >> 66  # Random, so that it is still unique once logs are merged.
        seconds = (frames[-1][1] if pressed_at is None else pressed_at) - frames[0][1]
        attention = events.Attention(self._operator, seconds)
        rows: list[Row] = [
            ConsoleRow(number, str(console), self._operator, simulated=False, afterwards=True),
            EventRow(time.time(), 0, attention.kind(), attention.detail()),
            *(FrameRow(number, episode, step, shown_at, True) for step, shown_at in frames),
        ]
        if pressed_at is not None:
            press = self._mark(episode, frames[-1][0], reason)
            rows.append(press._replace(console_uuid=str(console), pressed_at=pressed_at))
        self._append(*rows)
