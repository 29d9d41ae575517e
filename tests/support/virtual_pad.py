"""Runs the command line with an SDL virtual gamepad, which lines on standard input work.

The lines are `plug`, `unplug`, `tap BUTTON` and `axis VALUE`. SDL makes real joystick events
from them.
"""

import ctypes
import queue
import sys
import threading

import psutil

import redbutton.cli

# isort: split
import pygame


def main():
    maps = [region.path for region in psutil.Process().memory_maps()]
    sdl = ctypes.CDLL(next(path for path in maps if "/libSDL2-2" in path))
    sdl.SDL_JoystickFromInstanceID.restype = ctypes.c_void_p
    lines, get_events, device = queue.SimpleQueue(), pygame.event.get, None
    threading.Thread(target=lambda: [lines.put(line) for line in sys.stdin], daemon=True).start()

    def get_events_after_working_the_pad():
        nonlocal device
        verb, *number = lines.get().split() if not lines.empty() else [None]
        if verb == "plug":
            device = sdl.SDL_JoystickAttachVirtual(0, 1, 8, 0)
        elif verb == "unplug":
            sdl.SDL_JoystickDetachVirtual(device)
        elif verb:
            instance = sdl.SDL_JoystickGetDeviceInstanceID(device)
            pad = ctypes.c_void_p(sdl.SDL_JoystickFromInstanceID(instance))
            if verb == "axis":
                sdl.SDL_JoystickSetVirtualAxis(pad, 0, int(number[0]))
            for down in (1, 0) if verb == "tap" else ():
                sdl.SDL_JoystickSetVirtualButton(pad, int(number[0]), down)
                pygame.event.pump()
        return get_events()

    pygame.event.get = get_events_after_working_the_pad
    redbutton.cli.main()


if __name__ == "__main__":
    main()
