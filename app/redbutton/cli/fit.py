"""`redbutton fit`."""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Option

from redbutton.api.fitting import read_for
from redbutton.api.sources import SourceOptions
from redbutton.cli.shared import options as shared
from redbutton.cli.shared.flags import given_options, with_options
from redbutton.output import say, show
from redbutton_data.files import check_output
from redbutton_supervisor.fitting.fit import fit_trigger
from redbutton_supervisor.fitting.options import FitOptions

_ENOUGH_PRESSES = 15


def _press_lines(details: dict[str, Any]) -> Iterator[str]:
    yield f"From {details['presses']} presses in {details['watched_episodes']} watched episodes."
    for operator, delay in details["delays"].items():
        yield f"Median reaction time of {operator}: {delay['median']:.2f} s."
    for reason, tally in details["reasons"].items():
        yield f"For {reason}: {tally['presses']} presses, {tally['explained']} of them explained."
    yield f"Presses left unexplained: {details['unexplained']}."
    scores = ", ".join(f"{kind} {n}" for kind, n in details["held_out_log_likelihood"].items())
    yield f"Held-out log-likelihood, over that of pressing at random: {scores}."
    if details["presses"] < _ENOUGH_PRESSES:
        yield "That is few presses: take this as a first guess, and collect 20 or more."


def _bound_lines(bounds: dict[str, Any]) -> Iterator[str]:
    yield f"The paper's bounds on lost return ({bounds['horizon']} steps, rewards in [0, 1]):"
    for name, key, condition in (
        ("4.2", "theorem_4_2", "if the demonstrations' visit shares are exact"),
        ("5.1", "theorem_5_1", "with 95% confidence"),
    ):
        verdict = ", which is vacuous" if bounds[f"{key}_vacuous"] else ""
        yield f"  Theorem {name}, {condition}: at most {bounds[key]:,.1f}{verdict}."
    if bounds["theorem_5_1_vacuous"] and bounds["demonstrations_needed"]:
        yield f"  It would take {bounds['demonstrations_needed']:,} demonstrations to cure that."


def _demonstration_lines(details: dict[str, Any]) -> Iterator[str]:
    yield f"From {details['demonstrations']} demonstrations."
    if (share := details.get("held_out_episodes_stopped")) is not None:
        yield f"Held-out demonstrations that it stops: about {share:.0%}."
    if details.get("extrapolated"):
        yield "They are too few to measure that allowance, so the boundary is extrapolated."
    if "bounds" in details:
        yield from _bound_lines(details["bounds"])


@with_options(FitOptions, SourceOptions)
def fit(
    context: typer.Context,
    out: Annotated[Path, Option(help="The trigger file to write.")],
    sources: shared.Sources = None,
    demos: shared.Demos = None,
    as_json: shared.Json = False,
    **_: object,
) -> int:
    options = FitOptions(**given_options(context, FitOptions))
    reading = SourceOptions(**given_options(context, SourceOptions))
    check_output(out)
    dataset = read_for(options.kind, sources or [], demos or [], reading)
    for note in dataset.notes:
        say(f"Note: {note}.")
    trigger = fit_trigger(dataset, options)
    trigger.save(out)
    pressed, shown = (trigger.origin.get(name, {}) for name in ("presses", "demonstrations"))
    lines = [f"Caution: {caution}." for caution in trigger.cautions]
    lines += ["The trigger stops an episode:", *(f"  {line}" for line in trigger.words)]
    lines += _press_lines(pressed) if pressed else ()
    lines += _demonstration_lines(shown) if shown else ()
    kind = "+".join(rule.kind for rule in trigger.rules)
    result = {"trigger": str(out), "env": trigger.env_id, "kind": kind, "words": trigger.words}
    counts = {"presses": 0, "demonstrations": 0} | pressed | shown
    show(result | counts, [*lines, f"Saved to {out}."], as_json)
    return 0
