"""`redbutton reproduce`."""

import itertools
from collections.abc import Sequence
from pathlib import Path

import msgspec

from redbutton.commands.sweeping import sweeping
from redbutton.output import show, table_lines
from redbutton.plots import save_panels
from redbutton_data.errors import RedbuttonError
from redbutton_data.files import check_output, write_atomically
from redbutton_trainer.experiments.catalogue import EXPERIMENTS
from redbutton_trainer.experiments.figure import Scale


def reproduce(names: Sequence[str], out: Path, scale: Scale, as_json: bool) -> int:
    for name in names:
        if name not in EXPERIMENTS:
            raise RedbuttonError(
                f"unknown experiment {name!r}; choose from {', '.join(EXPERIMENTS)}"
            )
    for name, suffix in itertools.product(names or EXPERIMENTS, ("png", "json")):
        check_output(out / f"{name}.{suffix}")
    results = {}
    for name in dict.fromkeys(names or EXPERIMENTS):
        with sweeping(scale.sweep, name):
            figure = EXPERIMENTS[name](scale)
        plot, numbers = out / f"{name}.png", out / f"{name}.json"
        write_atomically(numbers, msgspec.json.encode(figure))
        save_panels(plot, figure.title, figure.panels)
        results[name] = {"plot": str(plot), "file": str(numbers), "method": figure.method}
        results[name] |= {"numbers": msgspec.to_builtins(figure.numbers)}
        if not as_json:
            table = table_lines(figure.table)
            show(
                None, [figure.title, figure.method, "", *table, "", f"{plot}, {numbers}", ""], False
            )
    if as_json:
        show(results, [], True)
    return 0
