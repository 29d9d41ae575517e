"""`redbutton run` and `redbutton console`."""

import contextlib
import re
import uuid

import msgspec
from msgspec.structs import replace

from redbutton.children import Child
from redbutton.commands.train import show_result, train
from redbutton.console.live import LiveConsole, operator_name
from redbutton.console.picker import pick_task
from redbutton.console.window import has_display, open_window
from redbutton.output import INTERRUPTED, say, show
from redbutton_data.errors import RedbuttonError
from redbutton_supervisor.link import invitations
from redbutton_trainer.making import make_env
from redbutton_trainer.settings import TrainSettings
from redbutton_trainer.tasks import TASKS, profile_for
from redbutton_trainer.training import Result

_SIMULATED_PRESSES = 50


def _run_without_display(settings: TrainSettings, as_json: bool) -> int:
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
        settings = replace(settings, operator="console", session_id=str(uuid.uuid4()))
        live = LiveConsole(window, settings.session_id, operator)
        trainer = Child("redbutton.commands.train", msgspec.json.encode(settings).decode())

        def watch_trainer() -> None:
            if code := trainer.process.poll():
                window.closing |= live.state.frame is None
                live.state.failure = (
                    f"The trainer ended with code {code}; the terminal may say why. "
                    "Every press that was shown as saved is in the log."
                )

        try:
            live.run(watch_trainer)
        finally:
            stack.close()
            printed = trainer.end()
            invitations.withdraw(str(settings.session_id))
    if code := trainer.process.returncode:
        if code < 0:
            say(f"redbutton: the trainer was killed by signal {-code}")
        return 2 if code == 2 else 1
    result = msgspec.json.decode(printed.rpartition(b"\n")[2], type=Result)
    return show_result(result, as_json) or (INTERRUPTED if window.interrupted else 0)


def console(address: str | None, name: str | None, as_json: bool) -> int:
    operator = operator_name(name)
    if address and not re.fullmatch(r"(tcp://)?(127\.0\.0\.1|localhost):\d+", address):
        raise RedbuttonError(f"{address!r} is not an address on this machine, like 127.0.0.1:5555")
    invitations.find(address)  # Refuses an unclear choice before a window opens.
    with open_window() as window:
        live = LiveConsole(window, address, operator)
        live.run()
    welcome, kept = live.state.welcome, len(live.state.button.unsaved)
    lines = [f"Presses saved: {live.presses_saved}."]
    if kept:
        lines.append(f"Not acknowledged by the trainer, and kept for its log: {kept}.")
    result = {"session": welcome and welcome.session, "presses": live.presses_saved, "kept": kept}
    show(result, lines, as_json)
    return INTERRUPTED if window.interrupted else 0
