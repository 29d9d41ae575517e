"""Starting a child process, and ending one whose parent was killed."""

import os
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from typing import Any

import psutil


def start_module(module: str, *arguments: str, **options: Any) -> subprocess.Popen[bytes]:
    """Ctrl-C in the terminal does not reach it, so that its parent can end things in order."""
    if sys.platform == "win32":
        options["creationflags"] = subprocess.CREATE_NEW_PROCESS_GROUP
    else:
        options["process_group"] = 0
    command = [sys.executable, "-P", "-m", module, *arguments]
    return subprocess.Popen(command, stdin=subprocess.DEVNULL, **options)


def liveness(pid: int) -> Callable[[], bool]:
    """Tells whether that process still runs. `getppid` would not: on Windows it never changes."""
    try:
        process = psutil.Process(pid)
    except psutil.NoSuchProcess:
        return lambda: False

    def alive() -> bool:
        try:
            return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    return alive


def die_with(parent: int) -> None:
    alive = liveness(parent)

    def watch() -> None:
        while alive():
            time.sleep(1)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
