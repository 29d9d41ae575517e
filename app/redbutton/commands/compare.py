"""`redbutton compare`."""

from collections.abc import Iterator
from pathlib import Path

import msgspec

from redbutton.commands.sweeping import sweeping
from redbutton.output import show, table_lines
from redbutton.plots import form_of, save_panels
from redbutton.sources import demonstrations_for
from redbutton_data.files import check_output
from redbutton_supervisor.triggers.trigger import load_trigger
from redbutton_trainer.experiments import comparison
from redbutton_trainer.experiments.figure import learning_panel
from redbutton_trainer.experiments.summary import Summary
from redbutton_trainer.experiments.sweep import Sweep
from redbutton_trainer.settings import TrainSettings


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
        }
        for name, arm in _arms(result).items()
    }
    yield from table_lines(
        [
            {"": row, **{name: cells[row] for name, cells in columns.items()}}
            for row in columns["with the trigger"]
        ]
    )
    yield ""
    if result.speed_up != "unknown":
        yield f"Speed-up in steps: {result.speed_up}."
    yield f"Final gap: {result.final_gap.text('+,.3g')}."


def compare(
    settings: TrainSettings,
    sweep: Sweep,
    seeds: int | None,
    target: float | None,
    plot: Path | None,
    as_json: bool,
) -> int:
    file = Path(str(settings.trigger))
    trigger = load_trigger(file)
    plot = plot or file.with_suffix(".comparison.png")
    form_of(plot)
    check_output(plot)
    with sweeping(sweep, "runs"):
        demonstrations = demonstrations_for(settings)
        result = comparison.compare(settings, trigger, sweep, seeds, target, demonstrations)
    verdict = f"Verdict: {result.verdict}; {result.reason}."
    measure = f"{result.measure}, without stops"
    panel = learning_panel(verdict, measure, _arms(result), {"target": result.target})
    save_panels(plot, f"{result.env}, {result.algo}, {result.seeds} seeds", [panel])
    fields = msgspec.structs.asdict(result) | {"plot": str(plot), "reused_runs": sweep.reused}
    show(fields, [*_lines(result), f"Plot: {plot}", verdict], as_json)
    return 0
