"""`redbutton run` and `redbutton console`."""

import contextlib
import uuid

import msgspec
from msgspec.structs import replace

from redbutton.children import Child
from redbutton.commands.train import show_result, train
from redbutton.console.live import LiveConsole, operator_name
from redbutton.console.picker import pick_task
from redbutton.console.window import has_display, open_window
from redbutton.interrupts import INTERRUPTED
from redbutton.output import FAULT, say, show
from redbutton.targets import target_of
from redbutton_data.errors import RedbuttonError
from redbutton_supervisor.link import invitations
from redbutton_trainer.making import make_env
from redbutton_trainer.result import Result
from redbutton_trainer.settings import TrainSettings
from redbutton_trainer.tasks import TASKS, profile_for

_SIMULATED_PRESSES = 50


def _run_without_display(settings: TrainSettings, as_json: bool) -> int:
    if settings.listen or settings.resume:  # It has an operator of its own.
        return train(settings, as_json)
    with make_env(settings.env_id, settings.env_args) as env:
        if profile_for(env).rule is None:
            raise RedbuttonError(
                "there is no display, and the simulated operator has no rule for "
                f"{settings.env_id}; `redbutton train` trains with no operator"
            )
    say("There is no display, so a simulated operator will press the button.")
    if settings.presses is None and settings.minutes is None:
        settings = replace(settings, presses=_SIMULATED_PRESSES)
    return train(replace(settings, operator="simulated"), as_json)


def run(settings: TrainSettings, pick: bool, name: str | None, as_json: bool) -> int:
    """The console runs in this process, and the trainer in a child."""
    operator = operator_name(name)
    if not has_display():
        return _run_without_display(settings, as_json)
    with contextlib.ExitStack() as stack:
        window = stack.enter_context(open_window())
        if pick:
            env_id = pick_task(window)
            if env_id is None:
                show({"completed": False}, ["No task was chosen."], as_json)
                return INTERRUPTED if window.interrupted else 0
            env_args = TASKS[env_id].picker_args | settings.env_args
            settings = replace(settings, env_id=env_id, env_args=env_args)
        session = settings.session_id or str(uuid.uuid4())
        settings = replace(settings, operator="console", session_id=session)
        live = LiveConsole(window, session, operator)
        trainer = Child("redbutton.commands.train", msgspec.json.encode(settings).decode())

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


def console(trainer: str | None, name: str | None, as_json: bool) -> int:
    operator, target = operator_name(name), target_of(trainer)
    if not isinstance(target, invitations.Invitation):
        invitations.find(target)  # Refuses an unclear choice before a window opens.
    with open_window() as window:
        live = LiveConsole(window, target, operator)
        live.run()
    welcome, saved = live.state.welcome, live.connection.presses_saved
    lines, kept = [f"Presses saved: {saved}."], len(live.state.button.unsaved)
    if kept:
        lines.append(f"Not acknowledged by the trainer, and kept for its log: {kept}.")
    show({"session": welcome and welcome.session, "presses": saved, "kept": kept}, lines, as_json)
    return INTERRUPTED if window.interrupted else 0
