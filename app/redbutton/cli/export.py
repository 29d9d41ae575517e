"""`redbutton export`: a trigger, or a log's episodes."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from redbutton.cli.shared import options as shared
from redbutton.output import show
from redbutton_data.errors import RedbuttonError
from redbutton_data.files import check_output, is_database, write_atomically
from redbutton_data.log import Log, sessions
from redbutton_data.log.reading import SessionReader
from redbutton_supervisor.triggers.export import to_onnx, to_python
from redbutton_supervisor.triggers.trigger import load_trigger

_OUT = """For a trigger: .py (needs only numpy) or .onnx.
For a log: .csv, .parquet, .npz, or a Minari folder such as presses-v0."""
_FORMATS = {".py": ("python", to_python), ".onnx": ("onnx", to_onnx)}


def _export_log(
    file: Path, out: Path, wanted: list[str], env: str | None, signals: bool, as_json: bool
) -> None:
    from redbutton_data.datasets.exporting import Export
    from redbutton_data.datasets.writing import write_dataset

    with Log(file) as log:
        readers = [SessionReader(log, info) for info in sessions.choose(log, wanted, env)]
        episodes = Export(readers, signals=signals)
        name = write_dataset(episodes, out)
    counts = {"episodes": episodes.episodes, "steps": episodes.steps}
    line = "Saved {steps:,} steps of {episodes:,} episodes to {out}.".format(**counts, out=out)
    show({"out": str(out), "format": name, **counts}, [line], as_json)


def export(
    file: Annotated[Path, Argument(help="A trigger file, or a log.")],
    out: Annotated[Path, Option(help=_OUT)],
    wanted: shared.Sessions = None,
    env: Annotated[str | None, Option(help="The task to pick from a log.")] = None,
    signals: Annotated[bool, Option(help="With the watched steps' scene and info.")] = True,
    as_json: shared.Json = False,
) -> int:
    check_output(out)
    if is_database(file):
        _export_log(file, out, wanted or [], env, signals, as_json)
        return 0
    if out.suffix.lower() not in _FORMATS:
        raise RedbuttonError(f"a trigger's export must end in .py or .onnx, not {out.name!r}")
    name, convert = _FORMATS[out.suffix.lower()]
    write_atomically(out, convert(load_trigger(file)))
    show({"out": str(out), "format": name}, [f"Saved to {out}."], as_json)
    return 0
