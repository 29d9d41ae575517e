"""Compiling with numba."""

import functools
import logging
from collections.abc import Callable
from typing import cast

from numba import njit


@functools.cache
def _warn_once() -> None:
    logging.getLogger("redbutton").warning(
        "redbutton: no folder can hold compiled code, so each run compiles it again; "
        "set NUMBA_CACHE_DIR to one that you can write to"
    )


def compiled[F: Callable[..., object]](function: F) -> F:
    """It lets go of the interpreter, and is cached on disk if there is anywhere to."""
    compile_it = functools.partial(njit, function, nogil=True, error_model="numpy")
    try:
        return cast(F, compile_it(cache=True))
    except RuntimeError:
        _warn_once()
        return cast(F, compile_it())
