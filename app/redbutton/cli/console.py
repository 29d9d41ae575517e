"""`redbutton console`."""

from redbutton.cli.shared import options as shared
from redbutton.cli.shared.targets import target_of
from redbutton.console.live import LiveConsole, operator_name
from redbutton.interrupts import INTERRUPTED
from redbutton.output import show
from redbutton.ui.window import open_window
from redbutton_supervisor.link import invitations


def console(
    trainer: shared.Trainer = None, name: shared.Name = None, as_json: shared.Json = False
) -> int:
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
