"""Saving a stretch of a session as MP4 or GIF. It needs no display."""

import contextlib
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pygame

from redbutton.scenes.view import View
from redbutton.scenes.views import view_for
from redbutton.ui import theme
from redbutton.ui.canvas import render_text
from redbutton_data.errors import RedbuttonError
from redbutton_data.files import write_atomically
from redbutton_data.log.reading import SessionReader

SIZE = (640, 480)
_RATE = 25
_HOLD_SECONDS = 0.6
_MOST_SECONDS = {".mp4": 3600, ".gif": 120}
_Cells = tuple[int, ...]
_ENCODINGS: dict[str, dict[str, object]] = {
    ".mp4": {"output_params": ["-movflags", "+faststart"], "quality": 7},
    ".gif": {
        "codec": "gif",
        "pix_fmt_out": "pal8",
        "quality": None,
        "output_params": ["-vf", "split[a][b];[a]palettegen[p];[b][p]paletteuse=dither=none"],
    },
}

Place = tuple[int, int]
"""An episode and a step."""


def _places(
    reader: SessionReader, start: Place, end: Place, speed: float, most: int
) -> list[Place]:
    """One for each frame of the film."""
    places: list[Place] = []
    stride = speed / _RATE / reader.info.step_seconds
    sql = "SELECT step FROM steps WHERE session = ? AND episode = ?"
    for episode in (number for number in reader.episodes if start[0] <= number <= end[0]):
        stored = [(episode, step) for (step,) in reader.log.query(sql, reader.key, episode)]
        if wanted := [place for place in sorted(stored) if start <= place <= end]:
            places += [wanted[int(at)] for at in np.arange(0, len(wanted), stride)]
            places += wanted[-1:] * round(_HOLD_SECONDS * _RATE)
        if len(places) > most * _RATE:
            raise RedbuttonError(f"that stretch is longer than {most} s, the limit for this format")
    if not places:
        raise RedbuttonError("no steps are stored in that stretch")
    return places


def _frames(
    reader: SessionReader, view: View, places: list[Place], shaded: _Cells
) -> Iterator[bytes]:
    frame, previous, pixels = pygame.Surface(SIZE), None, b""
    for episode, step in places:
        if (episode, step) != previous:
            previous = (episode, step)
            picture = view.draw(reader.snapshot(episode, step), SIZE, shaded)
            frame.fill(theme.PANEL)
            frame.blit(picture, picture.get_rect(center=frame.get_rect().center))
            caption = f"episode {episode}, step {step}"
            for stop in reader.stops(episode):
                if not stop.retracted and step >= stop.shown_step:
                    colour = theme.BLUE if stop.source == "trigger" else theme.RED
                    pygame.draw.rect(frame, colour, frame.get_rect(), 8)
                    caption = f"episode {episode}: stopped by {stop.operator or 'the trigger'}"
            text = render_text(caption, 14, theme.TEXT, width=SIZE[0] - 40)
            box = text.get_rect(bottomleft=(20, SIZE[1] - 18))
            frame.fill(theme.BACKGROUND, box.inflate(12, 8))
            frame.blit(text, box)
            pixels = pygame.image.tobytes(frame, "RGB")
        yield pixels


def save_film(
    reader: SessionReader, path: Path, start: Place, end: Place, speed: float, shaded: _Cells
) -> float:
    """Returns its length in seconds."""
    import imageio_ffmpeg

    suffix = path.suffix.lower()
    if suffix not in _ENCODINGS:
        raise RedbuttonError(f"a film's name must end in .mp4 or .gif, not {path.name!r}")
    places = _places(reader, start, end, speed, _MOST_SECONDS[suffix])
    pygame.font.init()
    view = view_for(reader.log.scene(reader.info.uuid), steady=True)
    with contextlib.closing(view), tempfile.TemporaryDirectory() as folder:
        draft = Path(folder, f"film{suffix}")
        encoder = imageio_ffmpeg.write_frames(str(draft), SIZE, fps=_RATE, **_ENCODINGS[suffix])
        with contextlib.closing(encoder):
            encoder.send(None)
            for pixels in _frames(reader, view, places, shaded):
                encoder.send(pixels)
        write_atomically(path, draft.read_bytes())
    return len(places) / _RATE
