"""Ctrl-C in the command, from its first import on. This module must import nothing slow."""

import os
import signal
import sys
from types import FrameType

INTERRUPTED = 130
MESSAGE = "redbutton: interrupted"


def _leave() -> None:
    os.write(2, f"{MESSAGE}\n".encode())
    os._exit(INTERRUPTED)


def _interrupt(_signal: int, frame: FrameType | None) -> None:
    """Raises KeyboardInterrupt, but not into an import: libraries garble it there, or crash."""
    while frame is not None:
        if frame.f_code.co_filename.startswith("<frozen importlib"):
            _leave()
        frame = frame.f_back
    raise KeyboardInterrupt


def _report(kind: type[BaseException], error: BaseException, _trace: object) -> None:
    if kind is KeyboardInterrupt:
        _leave()
    sys.__excepthook__(kind, error, error.__traceback__)


def install_if_command() -> None:
    """In the `redbutton` script or `-m redbutton`. A program that imports us is left alone."""
    program = "".join(sys.orig_argv[-len(sys.argv) :][:1]).replace("\\", "/").rpartition("/")[2]
    if program in ("redbutton", "redbutton.exe"):
        sys.excepthook = _report
        if signal.getsignal(signal.SIGINT) is signal.default_int_handler:  # Unless it is ignored.
            signal.signal(signal.SIGINT, _interrupt)
