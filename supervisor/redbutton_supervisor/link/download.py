"""Fetching the scene in parts, so that a large model never holds up a heartbeat."""

import math
from collections import deque

import msgspec

from redbutton_data import scenes
from redbutton_supervisor.link.protocol import SCENE_PART_BYTES, ProtocolError, ScenePart, WantScene

_FEWEST_UNDER_WAY, _MOST_UNDER_WAY = 2, 500
_QUEUE_SECONDS = 0.2
_LOST_SECONDS = 2.0


class SceneDownload:
    """Keeps a round trip's worth of parts under way and a little more, at the rate they arrive.

    Times are seconds by the console's clock.
    """

    def __init__(self) -> None:
        self.scene: scenes.Scene | None = None
        self.size = 1
        """In bytes, once the first part has told it."""
        self._digest = b""
        self._data = bytearray()
        self._asked = 0
        self._arrivals: deque[float] = deque(maxlen=_MOST_UNDER_WAY)
        self._heard_at, self._timeout = -math.inf, _LOST_SECONDS
        self._round_trip = 0.0
        """The shortest ever. Later ones include our own queue, and would feed it."""

    @property
    def received(self) -> int:
        return len(self._data)

    def requests(self, now: float, round_trip: float) -> list[WantScene]:
        if self.scene is not None:
            return []
        if self._asked > self.received and now > self._heard_at + self._timeout:
            # They went down with a connection, or else the link is slow and must not be filled.
            self._asked, self._timeout = self.received, min(2 * self._timeout, 8 * _LOST_SECONDS)
        self._round_trip = min(self._round_trip or round_trip, round_trip)
        while self._arrivals and self._arrivals[0] < now - self._round_trip - _QUEUE_SECONDS:
            self._arrivals.popleft()
        window = min(_FEWEST_UNDER_WAY + 3 * len(self._arrivals) // 2, _MOST_UNDER_WAY)
        end = min(self.size, self.received + window * SCENE_PART_BYTES)
        return [WantScene(offset) for offset in range(self._asked, end, SCENE_PART_BYTES)]

    def sent(self, request: WantScene, now: float) -> None:
        if self._asked == self.received:
            self._heard_at = now
        self._asked = request.offset + SCENE_PART_BYTES

    def take(self, part: ScenePart, now: float) -> None:
        if self.scene is not None:
            return
        if part.digest != self._digest:
            self._digest, self.size, self._data = part.digest, part.size, bytearray()
            self._asked = 0
        if part.offset != self.received:
            return
        self._data += part.data
        self._asked = max(self._asked, self.received)
        self._arrivals.append(now)
        self._heard_at, self._timeout = now, _LOST_SECONDS
        if self.received >= self.size:
            try:
                self.scene, self._data = scenes.decode_scene(self._data), bytearray()
            except msgspec.DecodeError as error:
                raise ProtocolError(f"the trainer's scene is malformed: {error}") from error
