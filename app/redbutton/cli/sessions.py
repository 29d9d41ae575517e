"""`redbutton sessions`."""

import contextlib
import sqlite3
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from redbutton.cli.shared import options as shared
from redbutton.output import one_line, say, show, table_lines
from redbutton_data.errors import RedbuttonError
from redbutton_data.files import DEFAULT_LOG
from redbutton_data.log import Log, merging
from redbutton_data.log import sessions as stored
from redbutton_data.log.ownership import check_idle
from redbutton_supervisor.link import spool


def _table(summaries: list[dict[str, Any]]) -> Iterator[str]:
    forms = {
        "session": "{session:.8}",
        "started (UTC)": "{started_at:.16}",
        "task": "{env_id}",
        "steps": "{steps:,}",
        "episodes": "{episodes:,}",
        "presses": "{presses:,}",
        "automatic": "{automatic_stops:,}",
        "minutes": "{minutes_watched:.1f}",
        "operators": "{operators}",
        "name": "{name}",
    }
    blanked = [{key: "" if value is None else value for key, value in s.items()} for s in summaries]
    rows = [{name: one_line(form.format(**s)) for name, form in forms.items()} for s in blanked]
    lines = table_lines(rows) if rows else ["  ".join(forms)]
    for line, note in zip(lines, ["", *(summary["note"] for summary in blanked)], strict=True):
        yield line
        if note:
            yield f"    {one_line(note)}"


def _delete(log: Log, chosen: list[str], yes: bool) -> None:
    infos = stored.choose(log, chosen)
    check_idle(log.path, infos)  # Refuse before asking.
    if not yes:
        doomed = [summary for summary in stored.summaries(log) if summary["session"] in chosen]
        question = "\n".join([*_table(doomed), "Delete for good? [y/N] "])
        print(question, end="", file=sys.stderr, flush=True)
        if sys.stdin.readline().strip().lower() not in ("y", "yes"):
            raise RedbuttonError("nothing was deleted; answer y, or pass --yes")
    stored.delete(log, infos)


def _ids(log: Log, wanted: Sequence[str]) -> list[str]:
    return [session.uuid for session in stored.choose(log, wanted)]


def sessions(
    path: shared.LogFile = DEFAULT_LOG,
    wanted: shared.Sessions = None,
    name: Annotated[str | None, Option(help="Name the session.")] = None,
    note: Annotated[str | None, Option(help="Set the session's note.")] = None,
    merge: Annotated[list[Path] | None, Option(help="Copy another log's sessions in.")] = None,
    extract: Annotated[Path | None, Option(help="Copy sessions to one new file.")] = None,
    delete: Annotated[bool, Option("--delete", help="Delete sessions, after asking.")] = False,
    yes: Annotated[bool, Option("--yes", help="Do not ask.")] = False,
    as_json: shared.Json = False,
) -> int:
    wanted = wanted or []
    annotating = name is not None or note is not None
    if sum(map(bool, (annotating, merge, extract, delete))) > 1:
        raise RedbuttonError("do one thing at a time: name and note, merge, extract or delete")
    if (annotating and len(wanted) != 1) or (delete and not wanted):
        raise RedbuttonError("say which session with --session")
    if merge:
        merging.merge_files(path, merge, wanted)
    with Log(path) as log:
        with contextlib.suppress(sqlite3.Error, RedbuttonError):  # They stay where they are.
            if recovered := spool.recover(log):
                say(f"Took in presses and undos that a console had kept here: {recovered}.")
        chosen = _ids(log, wanted) if wanted or extract else []
        if annotating:
            stored.annotate(log, chosen[0], name, note)
        elif extract:
            merging.extract(log, chosen, extract)
        elif delete:
            _delete(log, chosen, yes)
            chosen = []
        listed = [s for s in stored.summaries(log) if s["session"] in chosen or not chosen]
    extracted = [f"Extracted to {extract}."] if extract else []
    show({"sessions": listed}, [*_table(listed), *extracted], as_json)
    return 0
