"""The options of `run` and `train`, which may be those of a session to resume."""

from pathlib import Path

import typer

from redbutton.cli.shared.flags import given_options
from redbutton_data.errors import RedbuttonError
from redbutton_trainer.runs.options import TrainOptions
from redbutton_trainer.runs.resuming import options_to_resume


def train_options(context: typer.Context) -> TrainOptions:
    given, session = given_options(context, TrainOptions), context.params["session"]
    if "listen" in given:
        given.setdefault("operator", "console")
    if given.pop("resume", False):
        return options_to_resume(Path(given.get("db", TrainOptions.db)), session, given)
    if session:
        raise RedbuttonError("--session picks the session for --resume")
    return TrainOptions(**given)
