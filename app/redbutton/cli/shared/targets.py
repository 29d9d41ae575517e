"""What a user typed to name a trainer."""

import os
import re
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from redbutton_data.errors import RedbuttonError

if TYPE_CHECKING:
    from redbutton_supervisor.link.invitations import Invitation

_SCHEME = "redbutton://"  # Not imported: every moment on the command line counts.
_VARIABLE = "REDBUTTON_INVITATION"
_FROM_VARIABLE = "$" + _VARIABLE
_MOST_BYTES = 10_000


def hide_invitation(arguments: list[str]) -> None:
    """Other users can read a command line but not an environment, so start again with it there."""
    for place, argument in enumerate(arguments):
        if _SCHEME in argument and os.name == "posix":
            hidden = [*arguments[:place], _FROM_VARIABLE, *arguments[place + 1 :]]
            interpreter = sys.orig_argv[1 : len(sys.orig_argv) - len(arguments)]
            command = [sys.executable, *interpreter, *hidden]
            os.execve(sys.executable, command, os.environ | {_VARIABLE: argument})


def target_of(typed: str | None) -> Invitation | str | None:
    """An address on this machine; or an invitation, as it is, in a file, or on standard input."""
    from redbutton_supervisor.link.invitations import parse

    if typed is None or re.fullmatch(r"(tcp://)?(127\.0\.0\.1|localhost):\d+", typed):
        return typed
    return parse(_invitation_text(typed))


def _invitation_text(typed: str) -> str:
    if typed == _FROM_VARIABLE:
        return os.environ.pop(_VARIABLE, "")
    if _SCHEME in typed:
        return typed
    try:
        with sys.stdin.buffer if typed == "-" else Path(typed).open("rb") as file:
            return file.read(_MOST_BYTES).decode(errors="replace")
    except OSError as error:
        raise RedbuttonError(
            f"{typed[:60]!r} is not an address on this machine, an invitation or a file that holds "
            "one; a trainer elsewhere prints its invitation when started with --listen"
        ) from error
