"""Choosing MuJoCo's OpenGL back end, which must happen before MuJoCo is imported."""

import ctypes.util
import os
import sys

from redbutton_data.errors import RedbuttonError

if sys.platform == "linux" and not os.environ.get("MUJOCO_GL"):
    if ctypes.util.find_library("EGL"):
        os.environ["MUJOCO_GL"] = "egl"
    elif ctypes.util.find_library("OSMesa"):
        os.environ["MUJOCO_GL"] = "osmesa"


def unavailable(error: Exception) -> RedbuttonError:
    chosen = os.environ.get("MUJOCO_GL")
    other = f", or unset MUJOCO_GL, which is {chosen}" if chosen not in (None, "egl") else ""
    return RedbuttonError(
        f"OpenGL is not available ({' '.join(str(error).split())}); on Debian or Ubuntu, install "
        f"libegl1, libegl-mesa0 and libgl1-mesa-dri{other}"
    )


def load() -> None:
    """Import MuJoCo, which fails if the back end's library is missing."""
    try:
        import mujoco  # noqa: F401
    except Exception as error:  # Each back end fails in its own way.
        raise unavailable(error) from error
