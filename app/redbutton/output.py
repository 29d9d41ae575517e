"""What commands print: results on stdout, and everything else on stderr."""

import contextlib
import os
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TextIO

import msgspec

from redbutton_data.errors import RedbuttonError, whereabouts

FAULT, STALLED, _PIPE_CLOSED = 2, 3, 141

_results: TextIO | None = None


def reserve_stdout() -> None:
    """From here on, whatever a task, a C library or a child process prints goes to stderr."""
    global _results
    if _results is None and sys.stdout is not None and sys.stderr is not None:
        sys.stdout.flush()
        _results = os.fdopen(os.dup(1), "w", encoding=sys.stdout.encoding, errors="replace")
        os.dup2(2, 1)
        sys.stdout = sys.stderr


def one_line(text: str | None) -> str:
    """Someone's text with nothing in it that a terminal would act on."""
    return "".join(char if char.isprintable() else " " for char in text or "")


def say(text: str) -> None:
    print(one_line(text), file=sys.stderr, flush=True)


def show(result: object, lines: Iterable[str], as_json: bool) -> None:
    out = _results or sys.stdout
    try:
        if as_json:  # JSON is UTF-8, whatever the terminal takes.
            out.buffer.write(msgspec.json.encode(result) + b"\n")
        else:
            print(*map(one_line, lines), sep="\n", file=out)
        out.flush()
    except BrokenPipeError:  # As after `| head`.
        os.dup2(os.open(os.devnull, os.O_WRONLY), out.fileno())  # Or it fails again at exit.
        sys.exit(_PIPE_CLOSED)


def table_lines(rows: Sequence[dict[str, str]]) -> Iterator[str]:
    """Aligned columns, under the first row's keys."""
    table = [list(rows[0]), *(list(row.values()) for row in rows)]
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    for cells in table:
        yield "  ".join(map(str.ljust, cells, widths, strict=False)).rstrip()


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


def _cause(error: Exception) -> str:
    if isinstance(error, RedbuttonError):
        return str(error)
    if isinstance(error, UnicodeEncodeError):
        text = error.object.encode(errors="replace").decode()[:80]
        return f"{text!r} holds bytes that are not UTF-8; retype it, or rename the file or folder"
    if isinstance(error, MemoryError):
        return "there is not enough memory; close other programs, or work on less at a time"
    if isinstance(error, OSError) and error.filename:
        return f"cannot use {error.filename}: {error.strerror}"
    return f"unexpected {whereabouts(error)}; REDBUTTON_TRACEBACK=1 shows more, for a bug report"


@contextlib.contextmanager
def faults_exit() -> Iterator[None]:
    """Whatever goes wrong is one line, and a code that says so."""
    try:
        yield
    except Exception as error:
        if os.environ.get("REDBUTTON_TRACEBACK"):
            raise
        say(f"redbutton: {_cause(error)}")
        sys.exit(FAULT)
