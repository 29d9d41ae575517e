"""`redbutton reproduce`."""

import itertools
from pathlib import Path
from typing import Annotated

import msgspec
from typer import Argument, Option

from redbutton.cli.shared import options as shared
from redbutton.cli.shared.sweeping import sweeping
from redbutton.output import show, table_lines
from redbutton.report.plots import save_panels
from redbutton_data.errors import RedbuttonError
from redbutton_data.files import DEFAULT_STORE, check_output, write_atomically
from redbutton_trainer.compare.figure import Scale
from redbutton_trainer.compare.sweep import Sweep
from redbutton_trainer.papers.catalogue import EXPERIMENTS


def reproduce(
    names: Annotated[
        list[str] | None,
        Argument(help=f"{', '.join(EXPERIMENTS)}. Default: all, which takes hours."),
    ] = None,
    out: Annotated[Path, Option(help="The folder for plots and numbers.")] = Path("figures"),
    seeds: shared.Seeds = None,
    steps: Annotated[int | None, Option(min=1, help="Steps of each run.")] = None,
    full: Annotated[bool, Option("--full", help="At the papers' own scale.")] = False,
    jobs: shared.Jobs = None,
    ray: shared.Ray = None,
    store: shared.Store = DEFAULT_STORE,
    fresh: shared.Fresh = False,
    as_json: shared.Json = False,
) -> int:
    shared_sweep = Sweep(store, jobs, ray, fresh)
    for name in names or ():
        if name not in EXPERIMENTS:
            known = ", ".join(EXPERIMENTS)
            raise RedbuttonError(f"unknown experiment {name!r}; choose from {known}")
    for name, suffix in itertools.product(names or EXPERIMENTS, ("png", "json")):
        check_output(out / f"{name}.{suffix}")
    results = {}
    for name in dict.fromkeys(names or EXPERIMENTS):
        with sweeping(shared_sweep, name) as sweep:
            figure = EXPERIMENTS[name](Scale(sweep, seeds, steps, full))
        plot, numbers = out / f"{name}.png", out / f"{name}.json"
        write_atomically(numbers, msgspec.json.encode(figure))
        save_panels(plot, figure.title, figure.panels)
        results[name] = {"plot": str(plot), "file": str(numbers), "method": figure.method}
        results[name] |= {"numbers": msgspec.to_builtins(figure.numbers)}
        if not as_json:
            table = table_lines(figure.table)
            lines = [figure.title, figure.method, "", *table, "", f"{plot}, {numbers}", ""]
            show(None, lines, as_json=False)
    if as_json:
        show(results, [], True)
    return 0
