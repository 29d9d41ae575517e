"""Drawing text and panels at the window's own resolution."""

import functools
import importlib.util
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import pygame

from redbutton.ui import theme
from redbutton.ui.theme import Colour

Point = tuple[float, float]


@functools.lru_cache(maxsize=32)
def _font(pixels: int, bold: bool) -> pygame.font.Font:
    # Matplotlib ships DejaVu Sans on every platform. Importing it would cost a third of a second.
    spec = importlib.util.find_spec("matplotlib")
    assert spec is not None and spec.origin is not None
    name = "DejaVuSans-Bold.ttf" if bold else "DejaVuSans.ttf"
    return pygame.font.Font(Path(spec.origin).parent / "mpl-data/fonts/ttf" / name, pixels)


@functools.lru_cache(maxsize=512)
def render_text(
    text: str, pixels: int, colour: Colour, bold: bool = False, width: int = 0, wrap: bool = False
) -> pygame.Surface:
    """Text that is wider than `width` is wrapped, or else cut short."""
    font, text = _font(pixels, bold), text.replace("\0", " ")[:1000]
    while width and not wrap and len(text) > 1 and font.size(text)[0] > width:
        text = text[:-2] + "…"
    return font.render(text, True, colour, wraplength=width if wrap else 0)


def forget_fonts() -> None:
    """Fonts do not outlive `pygame.quit`."""
    _font.cache_clear()
    render_text.cache_clear()


class Canvas:
    """A surface, and the scale from the theme's sizes to its pixels."""

    def __init__(self, surface: pygame.Surface) -> None:
        self.surface = surface
        self.rect = surface.get_rect()
        self.scale = min(self.rect.width / theme.WINDOW[0], self.rect.height / theme.WINDOW[1])

    def px(self, size: float) -> int:
        return max(1, round(size * self.scale))

    def label(
        self, text: str, size: int = theme.BODY, colour: Colour = theme.TEXT, **style: Any
    ) -> pygame.Surface:
        """`style` is `bold`, `width` and `wrap`."""
        return render_text(text, max(10, self.px(size)), colour, **style)

    def put(self, image: pygame.Surface, **anchor: Point) -> pygame.Rect:
        """Draw `image` by a point of its rectangle, as in `midleft=(x, y)`."""
        rect = image.get_rect(**anchor)
        self.surface.blit(image, rect)
        return rect

    def text(
        self, text: str, size: int = theme.BODY, colour: Colour = theme.TEXT, **how: Any
    ) -> pygame.Rect:
        """A `label` that is `put` at once. `how` has the options of both."""
        style = {name: how.pop(name) for name in ("bold", "width", "wrap") if name in how}
        return self.put(self.label(text, size, colour, **style), **how)

    def picture(self, view: pygame.Rect, picture: pygame.Surface | None) -> None:
        self.surface.fill(theme.PANEL, view)
        if picture is not None:
            self.surface.set_clip(view)
            self.put(picture, center=view.center)
            self.surface.set_clip(None)

    def panel(self, rect: pygame.Rect, colour: Colour = theme.PANEL, *, outline: int = 0) -> None:
        radius = min(self.px(theme.RADIUS), rect.height // 2)
        pygame.draw.rect(self.surface, colour, rect, outline, border_radius=radius)

    def dot(self, centre: Point, radius: float, colour: Colour) -> None:
        pygame.draw.aacircle(self.surface, colour, centre, self.px(radius))

    def key_hint(self, key: str, text: str, x: int, y: int, *, live: bool = True) -> pygame.Rect:
        """A key cap and its job, centred on `y`. Returns the room that they take."""
        cap = self.label(key, theme.SMALL, theme.TEXT if live else theme.MUTED, bold=True)
        box = cap.get_rect().inflate(self.px(16), self.px(10))
        box.midleft = (x, y)
        pygame.draw.rect(self.surface, theme.RAISED, box, border_radius=self.px(5))
        self.put(cap, center=box.center)
        job = self.label(text, theme.SMALL, theme.TEXT if live else theme.MUTED)
        return box.union(self.put(job, midleft=(box.right + self.px(7), y)))

    def key_hints(self, hints: Iterable[tuple[str, str]], y: int | None = None) -> None:
        x = self.px(theme.MARGIN)
        for key, job in hints:
            x = self.key_hint(key, job, x, y or self.footer_y).right + self.px(20)

    def counts(self, rect: pygame.Rect, counts: dict[str, str]) -> int:
        """Named numbers, two to a row from the top of `rect`. Returns where they end."""
        for index, (name, value) in enumerate(counts.items()):
            x, y = rect.left + index % 2 * rect.width // 2, rect.top + index // 2 * self.px(52)
            y = self.text(name, theme.SMALL, theme.MUTED, topleft=(x, y)).bottom
            number = self.label(value, theme.HEADING + 1, bold=True, width=rect.width // 2)
            y = self.put(number, topleft=(x, y + self.px(2))).bottom
        return y

    def row(self, rect: pygame.Rect, selected: bool) -> None:
        self.panel(rect, theme.RAISED if selected else theme.PANEL)
        if selected:
            self.panel(rect, theme.RED, outline=self.px(2))

    def pill(self, text: str, colour: Colour) -> None:
        """The mode, at the right of the header."""
        label = self.label(text, theme.SMALL, theme.BACKGROUND, bold=True)
        box = label.get_rect().inflate(self.px(24), self.px(12))
        box.midright = (self.rect.right - self.px(theme.MARGIN), self.px(theme.HEADER / 2 + 2))
        self.panel(box, colour)
        self.put(label, center=box.center)

    def header(self, subtitle: str, room: int = 440) -> None:
        """Clear the window, and write the product's name at its top."""
        self.surface.fill(theme.BACKGROUND)
        x, y = self.px(theme.MARGIN), self.px(theme.HEADER / 2 + 2)
        self.dot((x + self.px(11), y), 11, theme.YELLOW)
        self.dot((x + self.px(11), y), 8, theme.RED)
        name = self.text("redbutton", theme.HEADING, bold=True, midleft=(x + self.px(30), y))
        text = self.label(subtitle, theme.BODY, theme.MUTED, width=self.px(room))
        self.put(text, midleft=(name.right + self.px(16), y))

    @property
    def footer_y(self) -> int:
        return self.rect.bottom - self.px(theme.FOOTER / 2)
