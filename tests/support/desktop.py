"""A virtual X display, driven as a person would drive it."""

import contextlib
import ctypes
import ctypes.util
import os
import subprocess

import numpy as np
from PIL import ImageGrab

from tests.support.system import wait_for


@contextlib.contextmanager
def xvfb():
    """Yields the name of a new display."""
    read, write = os.pipe()
    options = ["-displayfd", str(write), "-screen", "0", "1600x1000x24", "-noreset"]
    server = subprocess.Popen(
        ["Xvfb", *options, "-nolisten", "tcp"], pass_fds=[write], stderr=subprocess.DEVNULL
    )
    os.close(write)
    try:
        with os.fdopen(read) as pipe:
            yield f":{pipe.readline().strip()}"
    finally:
        server.terminate()
        server.wait()


def xdotool(*arguments):
    done = subprocess.run(["xdotool", *map(str, arguments)], capture_output=True, timeout=20)
    return done.stdout.decode()


class _ClientMessage(ctypes.Structure):
    _fields_ = (
        ("type", ctypes.c_int),
        ("serial", ctypes.c_ulong),
        ("send_event", ctypes.c_int),
        ("display", ctypes.c_void_p),
        ("window", ctypes.c_ulong),
        ("message_type", ctypes.c_ulong),
        ("format", ctypes.c_int),
        ("data", ctypes.c_long * 24),
    )


@contextlib.contextmanager
def xlib():
    """Xlib, and a connection to the display."""
    x11 = ctypes.CDLL(ctypes.util.find_library("X11"))
    x11.XOpenDisplay.restype = ctypes.c_void_p
    display = ctypes.c_void_p(x11.XOpenDisplay(None))
    try:
        yield x11, display
    finally:
        x11.XCloseDisplay(display)


class Window:
    """The window whose title starts with "redbutton", focused."""

    def __init__(self):
        found = wait_for(
            lambda: xdotool("search", "--onlyvisible", "--name", "^redbutton"), "window"
        )
        self.id = int(found.split()[-1])
        self.focus()

    def focus(self):
        xdotool("windowfocus", "--sync", self.id)

    def blur(self):
        xdotool("mousemove", 0, 0)
        with xlib() as (x11, display):
            x11.XSetInputFocus(display, ctypes.c_ulong(0), 0, ctypes.c_ulong(0))

    def key(self, *keys):
        xdotool("key", *keys)

    def click(self, x, y):
        xdotool("mousemove", "--window", self.id, x, y, "click", 1)

    def close(self):
        """Send what a window manager sends when the close button is clicked."""
        with xlib() as (x11, display):
            protocols = x11.XInternAtom(display, b"WM_PROTOCOLS", 0)
            message = _ClientMessage(type=33, window=self.id, message_type=protocols, format=32)
            message.data[0] = x11.XInternAtom(display, b"WM_DELETE_WINDOW", 0)
            x11.XSendEvent(
                display, ctypes.c_ulong(self.id), 0, ctypes.c_long(0), ctypes.byref(message)
            )

    def pixels(self, rect=None):
        """The window, or the (left, top, width, height) of it, as (rows, columns, 3)."""
        lines = xdotool("getwindowgeometry", "--shell", self.id).split()
        place = {name: int(number) for name, number in (line.split("=") for line in lines)}
        left, top, width, height = rect or (0, 0, place["WIDTH"], place["HEIGHT"])
        left, top = left + place["X"], top + place["Y"]
        box = (left, top, left + width, top + height)
        return np.asarray(ImageGrab.grab(box, xdisplay=os.environ["DISPLAY"]).convert("RGB"))

    def shows(self, colour, rect=None, at_least=30):
        return int((self.pixels(rect) == colour).all(axis=2).sum()) >= at_least
