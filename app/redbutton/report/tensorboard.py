"""Training curves for TensorBoard, read from the log."""

import threading
import time
from pathlib import Path
from typing import Any, Self

from redbutton_data.errors import RedbuttonError
from redbutton_data.log import Log
from redbutton_data.log.rows import SessionInfo, reason_named

_EVERY_SECONDS = 5.0
_EPISODES = """
SELECT episode, first_step + steps, task_return, steps,
    EXISTS (SELECT 1 FROM stops WHERE (session, episode) = (e.session, e.episode) AND is_label),
    EXISTS (SELECT 1 FROM stops
        WHERE (session, episode) = (e.session, e.episode) AND source = 'trigger'),
    (SELECT reason FROM stops WHERE (session, episode) = (e.session, e.episode)
        AND (is_label OR source = 'trigger') ORDER BY NOT is_label)
FROM episodes AS e WHERE session = ? AND episode > ? AND ending != 'unfinished' AND NOT evaluation
ORDER BY episode
"""
_TAGS = ("episode/return", "episode/length", "stops/pressed", "stops/automatic")


def require_tensorboard() -> tuple[Any, Any]:
    try:
        from tensorboard.compat.proto.event_pb2 import Event
        from tensorboard.summary.writer.event_file_writer import EventFileWriter
    except ImportError as error:
        raise RedbuttonError("that needs a package: pip install tensorboard") from error
    return Event, EventFileWriter


class CurveWriter:
    """While open, it follows the session. On leaving, it writes whatever is left."""

    def __init__(self, folder: Path, log: Path, info: SessionInfo) -> None:
        self._event, writer = require_tensorboard()
        try:
            self._writer = writer(str(folder / info.folder_beside(log).name), max_queue_size=1000)
        except OSError as error:
            raise RedbuttonError(f"cannot write to {folder}: {error.strerror}") from error
        self._log, self._reasons = Log(log), info.reasons
        self._key, self._episode = self._log.key(info.uuid), -1
        self._done = threading.Event()
        self._thread = threading.Thread(target=self._follow, daemon=True)

    def _follow(self) -> None:
        while not self._done.wait(_EVERY_SECONDS):
            self._write_new()

    def _write_new(self) -> None:
        rows = self._log.query(_EPISODES, self._key, self._episode)
        for episode, step, *values, reason in rows:
            event, self._episode = self._event(wall_time=time.time(), step=step), episode
            for tag, value in zip(_TAGS, values, strict=True):
                event.summary.value.add(tag=tag, simple_value=value)
            for name in self._reasons:
                stopped = reason_named(reason, self._reasons) == name
                event.summary.value.add(tag=f"reasons/{name}", simple_value=stopped)
            self._writer.add_event(event)
        self._writer.flush()

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._done.set()
        self._thread.join()
        self._write_new()
        self._writer.close()
        self._log.close()
