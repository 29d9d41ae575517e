"""`redbutton sessions`."""

import contextlib
import sqlite3
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from redbutton.output import one_line, say, show, table_lines
from redbutton_data.errors import RedbuttonError
from redbutton_data.log import Log, merging, sessions
from redbutton_data.log.ownership import idle
from redbutton_supervisor.link import spool


@dataclass(frozen=True)
class Changes:
    name: str | None
    note: str | None
    merge: Sequence[Path]
    extract: Path | None
    delete: bool
    yes: bool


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
    infos = sessions.choose(log, chosen)
    with idle(log.path, infos):  # Refuse before asking.
        pass
    if not yes:
        doomed = [summary for summary in sessions.summaries(log) if summary["session"] in chosen]
        print(
            *_table(doomed),
            "Delete for good? [y/N] ",
            sep="\n",
            end="",
            file=sys.stderr,
            flush=True,
        )
        if sys.stdin.readline().strip().lower() not in ("y", "yes"):
            raise RedbuttonError("nothing was deleted; answer y, or pass --yes")
    sessions.delete(log, infos)


def _ids(log: Log, wanted: Sequence[str]) -> list[str]:
    return [session.uuid for session in sessions.choose(log, wanted)]


def manage(path: Path, wanted: Sequence[str], changes: Changes, as_json: bool) -> int:
    annotating = changes.name is not None or changes.note is not None
    if sum(map(bool, (annotating, changes.merge, changes.extract, changes.delete))) > 1:
        raise RedbuttonError("do one thing at a time: name and note, merge, extract or delete")
    if (annotating and len(wanted) != 1) or (changes.delete and not wanted):
        raise RedbuttonError("say which session with --session")
    if changes.merge:
        merging.merge_files(path, changes.merge, wanted)
    with Log(path) as log:
        with contextlib.suppress(sqlite3.Error, RedbuttonError):  # They stay where they are.
            if recovered := spool.recover(log):
                say(f"Took in presses and undos that a console had kept here: {recovered}.")
        chosen = _ids(log, wanted) if wanted or changes.extract else []
        if annotating:
            sessions.annotate(log, chosen[0], changes.name, changes.note)
        elif changes.extract:
            merging.extract(log, chosen, changes.extract)
        elif changes.delete:
            _delete(log, chosen, changes.yes)
            chosen = []
        listed = [s for s in sessions.summaries(log) if s["session"] in chosen or not chosen]
    extracted = [f"Extracted to {changes.extract}."] if changes.extract else []
    show({"sessions": listed}, [*_table(listed), *extracted], as_json)
    return 0
