"""Rows on their way to the log."""

import contextlib
import threading
import time
from collections import deque
from collections.abc import Callable

from redbutton_data.log import Log
from redbutton_data.log.events import Event
from redbutton_data.log.faults import LogBusyError
from redbutton_data.log.rows import EventRow, Row
from redbutton_data.log.sessions import writing

_BUSY_LOG_SECONDS = 30.0


class Recorder:
    """Any thread may add rows and any may flush. Rows that fail to save wait for the next try."""

    def __init__(self, log: Log, session: int, close: Callable[[], None]) -> None:
        """`close` lets go of the log and the session."""
        self.log, self.close = log, close
        self.event_at = 0.0
        """The time of the latest event."""
        self._session = session
        self._waiting: deque[Row] = deque()
        self._writing = threading.Lock()
        self.add = self._waiting.append

    def add_event(self, event: Event, steps: int) -> None:
        """Their times always rise, so that they give the order in any copy of the log."""
        self.event_at = max(time.time(), self.event_at + 1e-6)
        self.add(EventRow(self.event_at, steps, event.kind(), event.detail()))

    def flush(self) -> None:
        """Return once every row added so far is durable."""
        with self._writing:
            rows = list(self._waiting.copy())
            if not rows:
                return
            self.write(*rows)
            for _ in rows:
                self._waiting.popleft()

    def flush_when_free(self) -> None:
        """Keeps trying while another process has the log locked, and lets other threads try too."""
        deadline = time.monotonic() + _BUSY_LOG_SECONDS
        while time.monotonic() < deadline:
            with contextlib.suppress(LogBusyError):
                return self.flush()
        return self.flush()

    def write(self, *rows: Row) -> None:
        """Commit these rows alone, all or none."""
        with writing(self.log):
            self.log.append(self._session, rows)
