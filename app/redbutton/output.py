"""What commands print: results on stdout, and everything else on stderr."""

import contextlib
import sys
from collections.abc import Iterable, Iterator

import msgspec

from redbutton_data.errors import RedbuttonError


def one_line(text: str | None) -> str:
    """Someone's text with nothing in it that a terminal would act on."""
    return "".join(char if char.isprintable() else " " for char in text or "")


def say(text: str) -> None:
    print(one_line(text), file=sys.stderr, flush=True)


def show(result: object, lines: Iterable[str], as_json: bool) -> None:
    text = msgspec.json.encode(result).decode() if as_json else "\n".join(map(one_line, lines))
    print(text, flush=True)


@contextlib.contextmanager
def bad_input_exits() -> Iterator[None]:
    try:
        yield
    except RedbuttonError as error:
        say(f"redbutton: {error}")
        sys.exit(2)
