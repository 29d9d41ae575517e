"""Options and arguments that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

Json = Annotated[bool, Option("--json", help="Print one JSON object.")]
Name = Annotated[str | None, Option(help="Your name in the log. Default: the login name.")]
Db = Annotated[Path, Option(help="The log.")]
Judged = Annotated[Path | None, Option("--trigger", help="Default: the session's own.")]
Sources = Annotated[
    list[Path] | None,
    Argument(help="Logs; CSV, Parquet, npz or D4RL files; Minari folders; policies trained here."),
]
Demos = Annotated[list[Path] | None, Option(help="Read as demonstrations, even a log. Repeatable.")]
_SESSION = "A session's name, or the start of its id."
Sessions = Annotated[list[str] | None, Option("--session", help=f"{_SESSION} Repeatable.")]
Seeds = Annotated[int | None, Option(min=1, max=10_000, help="Runs of each setting.")]
Jobs = Annotated[int | None, Option(help="Runs at a time on this machine. Default: one a core.")]
Ray = Annotated[str | None, Option(metavar="[ADDRESS]", help="Use Ray: there, or on this machine.")]
Store = Annotated[Path, Option(help="Where finished runs are kept, so that a sweep resumes.")]
Fresh = Annotated[bool, Option("--fresh", help="Run again what is in the store.")]
Plot = Annotated[Path | None, Option(help="A .png, .svg or .pdf. Default: beside the trigger.")]
LogFile = Annotated[Path, Argument(metavar="[LOG]", help="A log.")]
TensorBoard = Annotated[Path | None, Option(help="Also write the curves to this folder.")]
SessionToResume = Annotated[str | None, Option(help=f"{_SESSION} Default: resume the latest.")]
Trainer = Annotated[
    str | None,
    Argument(
        help="An invitation, a file that holds one, - for standard input, or an address on this "
        "machine. Not needed for the only trainer that is running here."
    ),
]
