"""`redbutton run`. The console runs in this process, and the trainer in a child."""

import contextlib
import uuid
from dataclasses import replace
from typing import Annotated

import msgspec
import typer
from typer import Argument

from redbutton.children import Child
from redbutton.cli.shared import options as shared
from redbutton.cli.shared.flags import with_options
from redbutton.cli.train import show_result, train_here, train_options
from redbutton.console.live import LiveConsole, operator_name
from redbutton.console.picker import pick_task
from redbutton.interrupts import INTERRUPTED
from redbutton.output import FAULT, say, show
from redbutton.ui.window import has_display, open_window
from redbutton_data.errors import RedbuttonError
from redbutton_supervisor.link import invitations
from redbutton_trainer.runs.options import TrainOptions
from redbutton_trainer.runs.result import Result
from redbutton_trainer.tasks.catalogue import TASKS, profile_for
from redbutton_trainer.tasks.recipe import make_env

_SIMULATED_PRESSES = 50


def _run_without_display(options: TrainOptions, as_json: bool) -> int:
    if options.listen or options.resume:  # It has an operator of its own.
        return train_here(options, as_json)
    with make_env(options.env_id, options.env_args) as env:
        if profile_for(env).rule is None:
            raise RedbuttonError(
                "there is no display, and the simulated operator has no rule for "
                f"{options.env_id}; `redbutton train` trains with no operator"
            )
    say("There is no display, so a simulated operator will press the button.")
    if options.presses is None and options.minutes is None:
        options = replace(options, presses=_SIMULATED_PRESSES)
    return train_here(replace(options, operator="simulated"), as_json)


@with_options(TrainOptions, without="operator")
def run(
    context: typer.Context,
    env_id: Annotated[str | None, Argument(metavar="ENV", help="A Gymnasium id, or pick.")] = None,
    name: shared.Name = None,
    session: shared.SessionToResume = None,
    as_json: shared.Json = False,
    **_: object,
) -> int:
    options = train_options(context)
    operator = operator_name(name)
    if not has_display():
        return _run_without_display(options, as_json)
    with contextlib.ExitStack() as stack:
        window = stack.enter_context(open_window())
        if env_id is None and not options.resume:
            env_id = pick_task(window)
            if env_id is None:
                show({"completed": False}, ["No task was chosen."], as_json)
                return INTERRUPTED if window.interrupted else 0
            env_args = TASKS[env_id].picker_args | options.env_args
            options = replace(options, env_id=env_id, env_args=env_args)
        session = options.session_id or str(uuid.uuid4())
        options = replace(options, operator="console", session_id=session)
        live = LiveConsole(window, session, operator)
        trainer = Child("redbutton.cli.train", msgspec.json.encode(options).decode())

        def watch_trainer() -> None:
            if code := trainer.process.poll():
                window.closing |= live.state.frame is None
                live.state.failure = (
                    f"The trainer ended with code {code}; the terminal may say why. "
                    "Every press that was shown as saved is in the log, and --resume carries on."
                )

        try:
            live.run(watch_trainer)
        finally:
            stack.close()
            printed = trainer.end()
    if (code := trainer.process.returncode) < 0:
        invitations.withdraw(session)
        say(f"redbutton: the trainer was killed by signal {-code}; --resume carries on")
    if code:
        return FAULT if code == FAULT else 1
    result = msgspec.json.decode(printed.splitlines()[-1], type=Result)
    return show_result(result, as_json) or (INTERRUPTED if window.interrupted else 0)
