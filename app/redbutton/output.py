"""What commands print: results on stdout, and everything else on stderr."""

import contextlib
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence

import msgspec

from redbutton_data.errors import RedbuttonError

STALLED, INTERRUPTED = 3, 130


def one_line(text: str | None) -> str:
    """Someone's text with nothing in it that a terminal would act on."""
    return "".join(char if char.isprintable() else " " for char in text or "")


def say(text: str) -> None:
    print(one_line(text), file=sys.stderr, flush=True)


def show(result: object, lines: Iterable[str], as_json: bool) -> None:
    text = msgspec.json.encode(result).decode() if as_json else "\n".join(map(one_line, lines))
    print(text, flush=True)


def table_lines(rows: Sequence[dict[str, str]]) -> Iterator[str]:
    """Aligned columns, under the first row's keys."""
    table = [list(rows[0]), *(list(row.values()) for row in rows)]
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    for cells in table:
        yield "  ".join(map(str.ljust, cells, widths)).rstrip()


@contextlib.contextmanager
def progress_bar(*, transient: bool = False) -> Iterator[Callable[[str, int, int], None]]:
    """Yields a function that takes the bar's text, the work done and the whole of it."""
    from rich import progress
    from rich.console import Console

    with progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TimeRemainingColumn(elapsed_when_finished=True),
        console=Console(stderr=True),
        refresh_per_second=2,
        speed_estimate_period=600,
        transient=transient,
    ) as bar:
        task = bar.add_task("", total=None)
        yield lambda text, done, total: bar.update(
            task, description=text, completed=done, total=total
        )


@contextlib.contextmanager
def bad_input_exits() -> Iterator[None]:
    try:
        yield
    except RedbuttonError as error:
        say(f"redbutton: {error}")
        sys.exit(2)
