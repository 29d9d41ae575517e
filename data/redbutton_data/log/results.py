"""A run's result as the log keeps it."""

import json
from pathlib import PurePath, PurePosixPath, PureWindowsPath
from typing import Any

from redbutton_data.log import Log

_PATHS = ("db", "policy", "trigger")


def _relative(path: PurePath, folder: PurePath) -> str | None:
    if not path.is_absolute():
        return path.as_posix()
    for ups, shared in enumerate((folder, *folder.parents)):
        # From as high as /home, the way down to the file would name its user.
        if path.is_relative_to(shared) and (not ups or len(shared.parts) > 2):
            return "../" * ups + path.relative_to(shared).as_posix()
    return None


def portable(result: dict[str, Any]) -> dict[str, Any]:
    """With its paths relative to the log, so that they move with it and name nobody's home.

    A file that is nowhere near the log is left out, and so is the note, which can quote paths.
    """
    kind = PurePosixPath if str(result.get("db")).startswith("/") else PureWindowsPath
    folder = kind(str(result.get("db"))).parent
    named = [name for name in _PATHS if isinstance(result.get(name), str)]
    paths = {name: _relative(kind(result[name]), folder) for name in named}
    return {name: value for name, value in (result | paths).items() if name != "note"}


def latest_results(log: Log) -> dict[str, dict[str, Any]]:
    """By session, for those that have one."""
    sql = """SELECT uuid, detail FROM events JOIN sessions ON id = session
        WHERE kind = 'result' AND json_valid(detail) AND json_type(detail) = 'object'
        ORDER BY logged_at"""
    return {session: json.loads(detail) for session, detail in log.query(sql)}
