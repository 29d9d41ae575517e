"""Keyboards, the mouse and gamepads, turned into one kind of event."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Literal

import pygame

MOUSE = "mouse/left"
_AXIS_DOWN, _AXIS_UP = 0.6, 0.4
_HAT_DIRECTIONS = {"left": (0, -1), "right": (0, 1), "down": (1, -1), "up": (1, 1)}


@dataclass(frozen=True)
class Input:
    kind: Literal["down", "up", "drag", "unplugged", "focus", "blur", "redraw", "quit"]
    control: str = ""
    """Such as "key/space" or "pad/<guid>/button 0". For "unplugged", the pad's prefix."""
    device: str = ""
    position: tuple[int, int] = (0, 0)
    moved: tuple[int, int] = (0, 0)


@dataclass
class _Pad:
    joystick: pygame.joystick.JoystickType
    """Held because dropping it closes the device."""
    name: str
    prefix: str
    rest: list[float] | None = None
    """Where each axis lies untouched: a pedal rests at one end."""
    down: set[str] = field(default_factory=set)

    def change(self, part: str, down: bool) -> Iterator[Input]:
        if down != (part in self.down):
            self.down ^= {part}
            yield Input("down" if down else "up", self.prefix + part, self.name)


class Inputs:
    """Works from events, never from polled state, which would lose a quick tap."""

    def __init__(self) -> None:
        self._pads: dict[int, _Pad] = {}

    @property
    def pad_names(self) -> list[str]:
        return [pad.name for pad in self._pads.values()]

    @property
    def axes(self) -> list[float]:
        """Where the pads' sticks are. An axis that rests at one end is no stick's."""
        return [
            pad.joystick.get_axis(index)
            for pad in self._pads.values()
            for index, rest in enumerate(pad.rest or ())
            if abs(rest) < _AXIS_DOWN
        ]

    def poll(self) -> Iterator[Input]:
        events = pygame.event.get()
        for pad in self._pads.values():
            if pad.rest is None:
                pad.rest = [pad.joystick.get_axis(i) for i in range(pad.joystick.get_numaxes())]
        for event in events:
            if event.type == pygame.JOYDEVICEADDED:
                self._plug_in(event.device_index)
            elif getattr(event, "instance_id", None) in self._pads:
                yield from self._from_pad(event)
            else:
                yield from self._from_window(event)

    def _plug_in(self, index: int) -> None:
        with contextlib.suppress(pygame.error):  # Unplugged again already.
            joystick = pygame.joystick.Joystick(index)
            pad = _Pad(joystick, joystick.get_name() or "gamepad", f"pad/{joystick.get_guid()}/")
            self._pads.setdefault(joystick.get_instance_id(), pad)

    def _from_pad(self, event: pygame.event.Event) -> Iterator[Input]:
        pad = self._pads[event.instance_id]
        if event.type in (pygame.JOYBUTTONDOWN, pygame.JOYBUTTONUP):
            yield from pad.change(f"button {event.button}", event.type == pygame.JOYBUTTONDOWN)
        elif event.type == pygame.JOYHATMOTION:
            for name, (axis, sign) in _HAT_DIRECTIONS.items():
                yield from pad.change(f"hat {event.hat} {name}", event.value[axis] == sign)
        elif event.type == pygame.JOYAXISMOTION and pad.rest:
            for name, sign in (("+", 1), ("-", -1)):
                part = f"axis {event.axis}{name}"
                travel = sign * (event.value - pad.rest[event.axis])
                yield from pad.change(part, travel > (_AXIS_UP if part in pad.down else _AXIS_DOWN))
        elif event.type == pygame.JOYDEVICEREMOVED:
            del self._pads[event.instance_id]
            for part in list(pad.down):
                yield from pad.change(part, False)
            yield Input("unplugged", pad.prefix, pad.name)

    @staticmethod
    def _from_window(event: pygame.event.Event) -> Iterator[Input]:
        match event.type:
            case pygame.KEYDOWN if event.key == pygame.K_q and event.mod & pygame.KMOD_CTRL:
                yield Input("quit")
            case pygame.KEYDOWN | pygame.KEYUP:
                name = pygame.key.name(event.key) or f"key {event.scancode}"
                kind: Literal["down", "up"] = "down" if event.type == pygame.KEYDOWN else "up"
                yield Input(kind, f"key/{name}", "keyboard")
            case pygame.MOUSEBUTTONDOWN if event.button == pygame.BUTTON_LEFT:
                yield Input("down", MOUSE, "mouse", event.pos)
            case pygame.MOUSEBUTTONUP if event.button == pygame.BUTTON_LEFT:
                yield Input("up", MOUSE, "mouse", event.pos)
            case pygame.MOUSEMOTION if event.buttons[0]:
                yield Input("drag", MOUSE, "mouse", event.pos, event.rel)
            case pygame.MOUSEWHEEL if event.y:
                way = "up" if event.y > 0 else "down"
                yield Input("down", f"wheel/{way}", "mouse", pygame.mouse.get_pos())
            case pygame.WINDOWFOCUSGAINED | pygame.WINDOWRESTORED if pygame.key.get_focused():
                yield Input("focus")
            case pygame.WINDOWFOCUSLOST | pygame.WINDOWMINIMIZED:
                yield Input("blur")
            case pygame.WINDOWEXPOSED | pygame.WINDOWSIZECHANGED:
                yield Input("redraw")
            case pygame.QUIT | pygame.WINDOWCLOSE:
                yield Input("quit")
