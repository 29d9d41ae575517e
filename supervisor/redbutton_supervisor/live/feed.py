"""When a console gets a frame."""

import math
from collections import deque

from redbutton_supervisor.link.protocol import WantFrame

_LOST_SECONDS = 1.0


class Feed:
    """The latest frame for each request, and only a few under way, so that none ever queue."""

    def __init__(self) -> None:
        self.wanted = False
        self._window = 1
        self._under_way: deque[int] = deque()
        self._sent, self._sent_at = 0, -math.inf
        self._timeout = _LOST_SECONDS

    def ask(self, request: WantFrame, now: float) -> None:
        self.wanted, self._window = True, request.window
        while self._under_way and self._under_way[0] <= request.latest:
            self._under_way.popleft()
            self._timeout = _LOST_SECONDS
        if self._under_way and now > self._sent_at + self._timeout:
            # They went down with a connection, or else the link is slow and must not be filled.
            self._under_way.clear()
            self._sent, self._timeout = 0, 2 * self._timeout

    def takes(self, frame: int, now: float) -> bool:
        """Whether to send the frame of this number now. If so, it counts as sent."""
        if not self.wanted or frame == self._sent or len(self._under_way) >= self._window:
            return False
        self._under_way.append(frame)
        self.wanted, self._sent, self._sent_at = False, frame, now
        return True
