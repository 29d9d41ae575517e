"""Choosing MuJoCo's OpenGL back end, which must happen before MuJoCo is imported."""

import ctypes.util
import os
import sys

if sys.platform == "linux" and not os.environ.get("MUJOCO_GL"):
    if ctypes.util.find_library("EGL"):
        os.environ["MUJOCO_GL"] = "egl"
    elif ctypes.util.find_library("OSMesa"):
        os.environ["MUJOCO_GL"] = "osmesa"
