"""`redbutton report`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from redbutton.cli.shared import options as shared
from redbutton.output import show
from redbutton.report.page import report_page
from redbutton.report.tensorboard import CurveWriter
from redbutton_data.files import DEFAULT_LOG, check_output, write_atomically
from redbutton_data.log import Log, sessions
from redbutton_supervisor.triggers.trigger import load_trigger


def report(
    path: shared.LogFile = DEFAULT_LOG,
    out: Annotated[Path, Option(help="The page to write.")] = Path("report.html"),
    wanted: shared.Sessions = None,
    trigger_file: shared.Judged = None,
    tensorboard: shared.TensorBoard = None,
    as_json: shared.Json = False,
) -> int:
    check_output(out)
    trigger = load_trigger(trigger_file) if trigger_file else None
    with Log(path) as log:
        chosen = sessions.choose(log, wanted or (), trigger.env_id if trigger else None)
        for info in chosen if tensorboard else ():
            with CurveWriter(tensorboard or Path(), log.path, info):
                pass
        write_atomically(out, report_page(log, chosen, trigger).encode())
    show({"report": str(out), "sessions": len(chosen)}, [f"Saved to {out}."], as_json)
    return 0
