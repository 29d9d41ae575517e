"""`redbutton report`."""

from collections.abc import Sequence
from pathlib import Path

from redbutton.output import show
from redbutton.report.page import report_page
from redbutton.tensorboard import CurveWriter
from redbutton_data.files import check_output, write_atomically
from redbutton_data.log import Log, sessions
from redbutton_supervisor.triggers.trigger import load_trigger


def report(
    path: Path,
    out: Path,
    wanted: Sequence[str],
    trigger_file: Path | None,
    tensorboard: Path | None,
    as_json: bool,
) -> int:
    check_output(out)
    trigger = load_trigger(trigger_file) if trigger_file else None
    with Log(path) as log:
        chosen = sessions.choose(log, wanted, trigger.env_id if trigger else None)
        for info in chosen if tensorboard else ():
            with CurveWriter(tensorboard or Path(), log.path, info):
                pass
        write_atomically(out, report_page(log, chosen, trigger).encode())
    show({"report": str(out), "sessions": len(chosen)}, [f"Saved to {out}."], as_json)
    return 0
