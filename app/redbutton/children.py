"""Child processes that end when their parent does, however it ends."""

import os
import subprocess
import sys
import threading
from collections.abc import Callable

_GRACE_SECONDS = 30


class Child:
    """Runs a module of redbutton. Its standard input is a pipe that only the parent holds open."""

    def __init__(self, module: str, *arguments: str) -> None:
        self.process = subprocess.Popen(
            [sys.executable, "-P", "-m", module, *arguments],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            process_group=0,  # Ctrl-C goes to the parent, which ends things in order.
        )

    def end(self) -> bytes:
        """Ask it to finish, wait for that, and return what it printed."""
        try:
            return self.process.communicate(timeout=_GRACE_SECONDS)[0]
        except (subprocess.TimeoutExpired, KeyboardInterrupt):
            self.process.kill()
            self.process.wait()
            return b""


def when_parent_leaves(leave: Callable[[], None]) -> None:
    """In a `Child`: call `leave` once the parent asks or dies, and exit if that hangs."""

    def watch() -> None:
        while os.read(0, 1):
            pass
        leave()
        threading.Event().wait(_GRACE_SECONDS)
        os._exit(1)

    threading.Thread(target=watch, name="redbutton parent", daemon=True).start()
