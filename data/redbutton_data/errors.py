"""The error that a user can cause and cure."""

import traceback


class RedbuttonError(ValueError):
    """Bad input or a bad set-up. The message is one line that names the cause."""


def whereabouts(error: BaseException) -> str:
    """What was raised, and on which line."""
    frame = traceback.extract_tb(error.__traceback__)[-1]
    words = " ".join(str(error).split())
    return f"{type(error).__name__}: {words} ({frame.filename}, line {frame.lineno})"
