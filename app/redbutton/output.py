"""What commands print: results on stdout, and everything else on stderr."""

import contextlib
import sys
from collections.abc import Iterable, Iterator

import msgspec

from redbutton_data.errors import RedbuttonError


def say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def show(result: object, lines: Iterable[str], as_json: bool) -> None:
    print(msgspec.json.encode(result).decode() if as_json else "\n".join(lines), flush=True)


@contextlib.contextmanager
def bad_input_exits() -> Iterator[None]:
    try:
        yield
    except RedbuttonError as error:
        say(f"redbutton: {' '.join(str(error).split())}")
        sys.exit(2)
