"""What holds for every command: its inputs are never replaced, and stdout has only its result."""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any

from redbutton import interrupts
from redbutton.output import reserve_stdout, say
from redbutton_data.files import protecting

_OUTPUTS = {"out", "plot", "save", "extract", "tensorboard"}
"""Any other option or argument that takes a path is an input."""


def guarded(command: Callable[..., int]) -> Callable[..., int]:
    @functools.wraps(command)
    def run(**arguments: Any) -> int:
        inputs = []
        for name, given in arguments.items():
            for value in given if isinstance(given, list) else [given]:
                if isinstance(value, str):
                    value.encode()  # Refuses bytes that are not UTF-8 before any work is done.
                elif isinstance(value, Path) and name not in _OUTPUTS:
                    inputs.append(value)
        reserve_stdout()
        try:
            with protecting(inputs):
                return command(**arguments)
        except KeyboardInterrupt:  # typer would exit without a word.
            say(interrupts.MESSAGE)
            return interrupts.INTERRUPTED

    return run
