"""The docs' commands, code and queries run, and every command and option is documented."""

import json
import re
import shlex
import subprocess
import sys
from pathlib import Path

import typer.main

from redbutton.cli import COMMANDS, make_app
from redbutton.ui import theme
from tests.support.desktop import Window
from tests.support.system import command, rows, value, wait_for

DOCS = Path(__file__).parents[2] / "docs"


def blocks(page, languages):
    return re.findall(rf"^```({languages})\n(.*?)^```", (DOCS / page).read_text(), re.S | re.M)


def python(code):
    return subprocess.check_output([sys.executable, "-c", code], text=True)


def test_the_walk_through_and_the_queries(display, spawn, monkeypatch):
    for language, text in blocks("walkthrough.md", "sh|python"):
        if language == "python":
            assert python(text).endswith("[False False  True]\n")
        for line in text.splitlines() if language == "sh" else ():
            _, *arguments = shlex.split(line)
            with monkeypatch.context() as patch:
                if arguments[0] == "run":  # The simulated operator stands in for the reader.
                    patch.delenv("DISPLAY")
                process = spawn(command(*arguments))
            if arguments[0] == "replay" and "--save" not in arguments:
                window = Window()
                wait_for(lambda window=window: window.shows(theme.WATCHED), "the timeline")
                window.close()
            _, errors = process.communicate(timeout=120)
            assert process.returncode == 0, (line, errors)
    assert value("runs/redbutton.db", "SELECT count(*) FROM sessions") == 3
    for made in ("report.html", "first-stops.gif", "episodes.parquet", "lake.evaluation.png"):
        assert Path(made).stat().st_size > 1000

    for _, query in blocks("formats.md", "sql"):
        tool = [sys.executable, "-m", "sqlite_utils", "query", "runs/redbutton.db", query]
        assert json.loads(subprocess.check_output(tool)) == rows("runs/redbutton.db", query)
    formats = (DOCS / "formats.md").read_text()
    for view in rows("runs/redbutton.db", "SELECT name FROM sqlite_master WHERE type = 'view'"):
        columns = rows("runs/redbutton.db", "SELECT name FROM pragma_table_info(?)", view["name"])
        assert [part for part in (view, *columns) if f"`{part['name']}`" not in formats] == []


def test_the_python_page():
    assert python("\n".join(code for _, code in blocks("python.md", "python"))).endswith(
        "[False  True]\n"
    )


def test_every_command_and_option_is_documented():
    text = "".join(page.read_text() for page in DOCS.glob("*.md"))
    for name, subcommand in typer.main.get_command(make_app(COMMANDS)).commands.items():
        options = [flag for param in subcommand.params for flag in param.opts if flag[:2] == "--"]
        assert [word for word in (f"redbutton {name}", *options) if word not in text] == []
