"""The command line: one module a command, of which only the one that is asked for is imported."""

import importlib
import re
import sys
from collections.abc import Collection

import typer

from redbutton.cli.shared.guard import guarded
from redbutton.cli.shared.targets import hide_invitation
from redbutton.output import faults_exit
from redbutton_data.errors import RedbuttonError

COMMANDS = {
    "run": "Train, and watch it in the console. With no display, a simulated operator presses.",
    "train": "Run the trainer alone.",
    "console": "Open the console on a trainer, here or on another machine.",
    "record": "Play demonstrations with the keyboard or a gamepad, or have a planner play them.",
    "fit": "Fit a trigger from presses, demonstrations or both.",
    "evaluate": "Judge a trigger on held-out episodes, and plot it.",
    "compare": "Train with and without a trigger over many seeds, and say whether it helps.",
    "reproduce": "Run the papers' experiments, and draw their figures.",
    "export": "Write a trigger, or a log's episodes, for use elsewhere.",
    "sessions": "List a log's sessions, or name, merge, extract or delete them.",
    "replay": "Watch a session again, mend its stops, or save a film of it.",
    "report": "Write one self-contained HTML page about a log.",
    "doctor": "Check the display, OpenGL, devices, the link and the log, and say what to install.",
}


def _only_listed() -> None:
    """Stands for a command that was not asked for."""


def make_app(loaded: Collection[str]) -> typer.Typer:
    app = typer.Typer(
        help="Supervise reinforcement learning with an emergency stop. "
        "With no command, pick a task and start watching.",
        add_completion=False,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    for name, summary in COMMANDS.items():
        module = importlib.import_module(f"{__name__}.{name}") if name in loaded else None
        app.command(name, help=summary)(guarded(getattr(module, name)) if module else _only_listed)
    return app


def main() -> None:
    arguments = sys.argv[1:]
    hide_invitation(arguments)
    if arguments[:1] == ["--version"]:
        from importlib.metadata import version

        print(f"redbutton {version('redbutton')}")
        return
    if not arguments or (arguments[0].startswith("--") and arguments[0] != "--help"):
        arguments.insert(0, "run")
    if "--ray" in arguments:  # Its value is optional, which typer cannot say.
        after = arguments.index("--ray") + 1
        if not re.fullmatch(r"auto|local|.+:\d+", "".join(arguments[after : after + 1])):
            arguments.insert(after, "local")
    with faults_exit():
        try:
            app = make_app(arguments[:1])
            sys.exit(app(arguments, prog_name="redbutton", standalone_mode=False))
        except typer.TyperException as error:
            raise RedbuttonError(error.format_message()) from error
