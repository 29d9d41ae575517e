"""`redbutton evaluate`."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import msgspec
import typer
from typer import Argument

from redbutton.api.sources import SourceOptions, read_sources
from redbutton.cli.shared import options as shared
from redbutton.cli.shared.flags import given_options, with_options
from redbutton.output import say, show
from redbutton.report.set_plot import plot_set
from redbutton_data.files import check_output
from redbutton_supervisor.fitting import evaluation
from redbutton_supervisor.triggers.trigger import load_trigger


def _lines(result: evaluation.Evaluation) -> Iterator[str]:
    if result.method == "cross-validated":
        yield "It was fitted on these episodes, so each is judged by a refit that left it out."
    elif result.skipped:
        yield f"Left out: {result.skipped} episodes that it was fitted on."
    if result.caught.of or result.false_stops.of:
        if not result.enough_presses:
            yield f"Too few presses ({result.caught.of}) to tell whether it can be trusted."
        yield f"Presses caught:     {result.caught}"
        yield f"Stopped too early:  {result.early}"
        yield f"Presses missed:     {result.missed}"
        yield f"False stops:        {result.false_stops}"
    if lead := result.lead_seconds:
        spread = f"quartiles {lead['q1']:.2f} and {lead['q3']:.2f}"
        yield f"Lead over the press: {lead['median']:.2f} s (median; {spread})"
    if result.demonstrations_stopped.of:
        yield f"Demonstrations stopped: {result.demonstrations_stopped}"


@with_options(SourceOptions)
def evaluate(
    context: typer.Context,
    file: Annotated[Path, Argument(metavar="TRIGGER", help="A trigger file.")],
    sources: shared.Sources = None,
    plot: shared.Plot = None,
    demos: shared.Demos = None,
    as_json: shared.Json = False,
    **_: object,
) -> int:
    reading = SourceOptions(**given_options(context, SourceOptions))
    trigger = load_trigger(file)
    plot = plot or file.with_suffix(".evaluation.png")
    check_output(plot)
    if reading.env_id is None:
        reading = replace(reading, env_id=trigger.env_id, env_from_trigger=True)
    dataset = read_sources(sources or [], demos or [], reading)
    for note in dataset.notes:
        say(f"Note: {note}.")
    result = evaluation.evaluate(trigger, dataset)
    plot_set(trigger, dataset, plot)
    fields = msgspec.structs.asdict(result) | {"plot": str(plot)}
    show(fields, [*_lines(result), f"Plot: {plot}"], as_json)
    return 0
