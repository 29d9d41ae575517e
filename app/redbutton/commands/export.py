"""`redbutton export`."""

from pathlib import Path

from redbutton.output import show
from redbutton_data.errors import RedbuttonError
from redbutton_data.files import check_writable, write_atomically
from redbutton_supervisor.triggers.export import to_onnx, to_python
from redbutton_supervisor.triggers.trigger import load_trigger

_FORMATS = {".py": ("python", to_python), ".onnx": ("onnx", to_onnx)}


def export(file: Path, out: Path, as_json: bool) -> int:
    if out.suffix.lower() not in _FORMATS:
        raise RedbuttonError(f"the output's name must end in .py or .onnx, not {out.name!r}")
    check_writable(out, keep=[file])
    name, convert = _FORMATS[out.suffix.lower()]
    write_atomically(out, convert(load_trigger(file)))
    show({"out": str(out), "format": name}, [f"Saved to {out}."], as_json)
    return 0
