"""Rows on their way to the log."""

import threading
from collections import deque
from collections.abc import Callable

from redbutton_data.log import Log
from redbutton_data.log.rows import Row
from redbutton_data.log.sessions import writing


class Recorder:
    """Any thread may add rows and any may flush. Rows that fail to save wait for the next try."""

    def __init__(self, log: Log, session: int, close: Callable[[], None]) -> None:
        """`close` lets go of the log and the session."""
        self.log, self.close = log, close
        self._session = session
        self._waiting: deque[Row] = deque()
        self._writing = threading.Lock()
        self.add = self._waiting.append
        self.extend = self._waiting.extend

    def flush(self) -> None:
        """Return once every row added so far is durable."""
        with self._writing:
            rows = list(self._waiting.copy())
            if not rows:
                return
            self.write(*rows)
            for _ in rows:
                self._waiting.popleft()

    def write(self, *rows: Row) -> None:
        """Commit these rows alone, all or none."""
        with writing(self.log):
            self.log.append(self._session, rows)
