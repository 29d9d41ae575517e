"""Rendering scenes beside the window's loop, so that a slow frame never delays a press."""

import sys
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import NamedTuple

import pygame

from redbutton.scenes.view import Orbit, Size
from redbutton.scenes.views import view_for
from redbutton_data.scenes import Scene, Snapshot


class Order(NamedTuple):
    snapshot: Snapshot
    size: Size
    shaded: tuple[int, ...] = ()
    orbit: Orbit = Orbit()
    still: bool = False
    """Whether it will stay up, and so is worth the full resolution."""


class Painter:
    """Paints one picture at a time, in the one thread that owns the OpenGL context."""

    def __init__(self, scene: Scene) -> None:
        self._thread = ThreadPoolExecutor(1, "redbutton painter")
        self._view = self._submit(lambda: view_for(scene))
        self._painting: Future[pygame.Surface] | None = None
        self.picture: pygame.Surface | None = None

    def _submit[T](self, work: Callable[[], T]) -> Future[T]:
        if sys.platform != "darwin":
            return self._thread.submit(work)
        done: Future[T] = Future()  # On macOS, OpenGL needs the main thread.
        done.set_result(work())
        return done

    @property
    def idle(self) -> bool:
        """Whether it can take an order. Raises whatever kept the scene from loading."""
        return self._view.done() and self._view.result() is not None and self._painting is None

    def start(self, order: Order) -> None:
        view = self._view.result()
        view.orbit, view.steady = order.orbit, order.still
        self._painting = self._submit(lambda: view.draw(order.snapshot, order.size, order.shaded))

    def collect(self) -> bool:
        """Whether the order has just been finished, and is now in `picture`."""
        if self._painting is None or not self._painting.done():
            return False
        self.picture, self._painting = self._painting.result(), None
        return True

    def close(self) -> None:
        if self._view.exception() is None:
            self._submit(self._view.result().close)
        self._thread.shutdown()
