"""The console that `redbutton.Supervised` opens, as a `Child`."""

from redbutton import children
from redbutton.console.live import LiveConsole, operator_name
from redbutton.output import faults_exit, say
from redbutton.ui.window import open_window
from redbutton_data.errors import RedbuttonError


def main(address: str, operator: str) -> None:
    orphaned = []
    children.when_parent_leaves(lambda: orphaned.append(True))
    try:
        with open_window() as window:

            def each_turn() -> None:
                window.closing |= bool(orphaned)

            console = LiveConsole(window, address, operator_name(operator or None))
            console.run(each_turn)
        waiting = console.state.mode == "watching" and not orphaned
        why = "the console was closed"
    except RedbuttonError as error:
        waiting, why = True, str(error)
    if waiting:
        say(f"redbutton: {why}; training waits for `redbutton console {address}`")


if __name__ == "__main__":
    with faults_exit():
        main(*children.arguments())
