"""Child processes that end when their parent does, however it ends."""

import os
import subprocess
import sys
import tempfile
import threading
import time
import uuid
from collections.abc import Callable
from pathlib import Path

from redbutton_supervisor.processes import liveness, start_module

_GRACE_SECONDS = 30
_LOOK_SECONDS = 0.1


class Child:
    """Runs a module of redbutton, and asks it to finish by making a temporary file.

    A signal could come before the child is ready for it. With a pipe, a thread of the child would
    sit in a read, which on Windows can hang its imports.
    """

    def __init__(self, module: str, *arguments: str) -> None:
        self._request = Path(tempfile.gettempdir(), f"redbutton-{uuid.uuid4().hex}")
        arguments = (str(os.getpid()), str(self._request), *arguments)
        self.process = start_module(module, *arguments, stdout=subprocess.PIPE)

    def end(self) -> bytes:
        """Ask it to finish, wait for that, and return what it printed."""
        try:
            self._request.touch()
            return self.process.communicate(timeout=_GRACE_SECONDS)[0]
        except OSError, subprocess.TimeoutExpired, KeyboardInterrupt:
            self.process.kill()
            self.process.wait()
            return b""
        finally:
            self._request.unlink(missing_ok=True)


def arguments() -> list[str]:
    """In a `Child`: those that it was started with."""
    return sys.argv[3:]


def when_parent_leaves(leave: Callable[[], None]) -> None:
    """In a `Child`: call `leave` once the parent asks or dies, and exit if that hangs."""
    alive, request = liveness(int(sys.argv[1])), Path(sys.argv[2])

    def watch() -> None:
        while alive() and not request.exists():
            time.sleep(_LOOK_SECONDS)
        leave()
        time.sleep(_GRACE_SECONDS)
        os._exit(1)

    threading.Thread(target=watch, name="redbutton parent", daemon=True).start()
