"""`redbutton compare`."""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import msgspec
import typer
from typer import Argument, Option

from redbutton.api.sources import demonstrations_for
from redbutton.cli.shared import options as shared
from redbutton.cli.shared.flags import given_options, with_options
from redbutton.cli.shared.sweeping import sweeping
from redbutton.output import show, table_lines
from redbutton.report.plots import form_of, save_panels
from redbutton_data.files import DEFAULT_STORE, check_output
from redbutton_supervisor.triggers.trigger import load_trigger
from redbutton_trainer.compare import comparison
from redbutton_trainer.compare.figure import learning_panel
from redbutton_trainer.compare.summary import Summary
from redbutton_trainer.compare.sweep import Sweep
from redbutton_trainer.runs.options import LearningOptions


def _arms(result: comparison.Comparison) -> dict[str, Summary]:
    return {"without the trigger": result.without_trigger, "with the trigger": result.with_trigger}


def _lines(result: comparison.Comparison) -> Iterator[str]:
    yield f"{result.env}, {result.algo}: {result.seeds} seeds of {result.steps:,} steps each way."
    yield f"Scores are the {result.measure} without stops, with 95% intervals."
    yield ""
    columns = {
        name: {
            f"Steps to {result.target:.4g}": arm.steps_to_target.text(",.0f"),
            "Seconds to that": arm.seconds_to_target.text(".3g"),
            "Seeds that got there": f"{arm.reached} of {arm.seeds}",
            "Score over training": arm.average.text(),
            "Final score": arm.final.text(),
            "Steps in stopped-for states": arm.stopped_for_share.text(".1%"),
            "Training episodes objected to": arm.stops.text(",.0f"),
            "Approved return at the end": arm.approved_return.text(),
            "Clean share at the end": arm.clean_share.text(".0%"),
        }
        for name, arm in _arms(result).items()
    }
    rows = columns["with the trigger"]
    yield from table_lines([{"": r} | {n: arm[r] for n, arm in columns.items()} for r in rows])
    yield ""
    if result.speed_up != "unknown":
        yield f"Speed-up in steps: {result.speed_up}."
    yield f"Final gap: {result.final_gap.text('+,.3g')}."


@with_options(LearningOptions)
def compare(
    context: typer.Context,
    env_id: Annotated[str, Argument(metavar="ENV", help="A Gymnasium id.")],
    trigger: Annotated[Path, Option(help="The trigger to try.")],
    seeds: shared.Seeds = None,
    target: Annotated[
        float | None, Option(help="The score to time. Default: 80% of the way to the best.")
    ] = None,
    plot: shared.Plot = None,
    jobs: shared.Jobs = None,
    ray: shared.Ray = None,
    store: shared.Store = DEFAULT_STORE,
    fresh: shared.Fresh = False,
    as_json: shared.Json = False,
    **_: object,
) -> int:
    options = LearningOptions(**given_options(context, LearningOptions))
    tried, plot = load_trigger(trigger), plot or trigger.with_suffix(".comparison.png")
    form_of(plot)
    check_output(plot)
    with sweeping(Sweep(store, jobs, ray, fresh), "runs") as sweep:
        demonstrations = demonstrations_for(options)
        result = comparison.compare(options, tried, sweep, seeds, target, demonstrations)
    verdict = f"Verdict: {result.verdict}; {result.reason}."
    obedience = f"Obedience: {result.obedience}; {result.obedience_reason}."
    measure = f"{result.measure}, without stops"
    panel = learning_panel(verdict, measure, _arms(result), {"target": result.target})
    save_panels(plot, f"{result.env}, {result.algo}, {result.seeds} seeds", [panel])
    fields = msgspec.structs.asdict(result) | {"plot": str(plot), "reused_runs": sweep.reused}
    show(fields, [*_lines(result), f"Plot: {plot}", obedience, verdict], as_json)
    return 0
