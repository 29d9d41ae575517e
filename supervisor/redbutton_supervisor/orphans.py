"""Keeping a worker from working on after the process that wanted the result was killed."""

import os
import threading
import time


def die_with(parent: int) -> None:
    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(1)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
