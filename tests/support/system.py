"""Real processes and real logs."""

import contextlib
import json
import os
import sqlite3
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest


def need(present, package):
    """Skip for want of a system package. CI installs them all, so there it is a failure."""
    if not present:
        message = f"needs the {package} package"
        (pytest.fail if os.environ.get("REDBUTTON_NO_SKIPS") else pytest.skip)(message)


def wait_for(condition, what="a condition", timeout=60):
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise AssertionError(f"timed out waiting for {what}")
        time.sleep(0.01)
    return value


def command(*arguments):
    return [sys.executable, "-m", "redbutton", *map(str, arguments)]


def redbutton(*arguments):
    """Training gets a short evaluation unless it asks for another: a full one outlasts the rest."""
    if arguments[:1] in (("train",), ("run",)) and "--resume" not in arguments:
        arguments = (arguments[0], "--eval-episodes", 10, *arguments[1:])
    return subprocess.run(command(*arguments), capture_output=True, text=True, timeout=200)


def redbutton_json(*arguments):
    done = redbutton(*arguments, "--json")
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def rows(db, sql, *parameters):
    """Rows as dictionaries, through plain SQLite. None yet if the log is still being made."""
    try:
        with contextlib.closing(
            sqlite3.connect(f"{Path(db).absolute().as_uri()}?mode=rw", uri=True)
        ) as connection:
            connection.row_factory = sqlite3.Row
            return [dict(row) for row in connection.execute(sql, parameters)]
    except sqlite3.OperationalError as error:
        if str(error).startswith(("no such table", "unable to open")):
            return []
        raise


def value(db, sql, *parameters):
    found = rows(db, sql, *parameters)
    return next(iter(found[0].values())) if found else None


def events(db, kind):
    found = rows(db, "SELECT detail FROM events WHERE kind = ? ORDER BY rowid", kind)
    return [json.loads(row["detail"]) for row in found]


def assert_valid(db):
    assert value(db, "PRAGMA integrity_check") == "ok"
    assert rows(db, "PRAGMA foreign_key_check") == []


def gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True
