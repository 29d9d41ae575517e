"""Putting the report together."""

import base64
import functools
from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import jinja2
import numpy as np
from matplotlib.figure import Figure

from redbutton.report.figures import draw_learning, draw_reactions
from redbutton.report.findings import Findings
from redbutton.report.plots import picture_of
from redbutton.report.set_plot import SET_PLOT_INCHES, draw_set
from redbutton_data.log import Log, sessions
from redbutton_data.log.reading import SessionReader
from redbutton_data.log.results import latest_results
from redbutton_data.log.rows import SessionInfo
from redbutton_supervisor.triggers.trigger import Trigger
from redbutton_trainer.tasks.referee import CLEAN_ENOUGH

_MOST_CURVES = 24


def _image(draw: Callable[[Figure], None], inches: tuple[float, float]) -> str:
    return "data:image/png;base64," + base64.b64encode(picture_of(draw, inches, "png")).decode()


def _task(readers: list[SessionReader], trigger: Trigger | None) -> dict[str, Any]:
    findings, info = Findings(readers, trigger), readers[0].info
    trained = (r for r in readers if any(not row.evaluation for row in r.episodes.values()))
    drawn = list(trained)[-_MOST_CURVES:]
    task: dict[str, Any] = {
        "env_id": info.env_id,
        "findings": findings,
        "left_out": max(0, len(readers) - _MOST_CURVES),
        "curves": {
            reader.info.uuid: _image(functools.partial(draw_learning, reader=reader), (10, 3))
            for reader in drawn
        },
    }
    states = replace(findings.dataset, demonstrations=findings.automatic)
    if states.watches or states.demonstrations:
        shown = findings.trigger or Trigger(info.env_id, info.observation_space, [], {})
        task["where"] = _image(lambda figure: draw_set(figure, shown, states), SET_PLOT_INCHES)
    if any(operator.reactions for operator in findings.operators.values()):
        task["reactions"] = _image(lambda f: draw_reactions(f, findings.operators), (7, 2.8))
    return task


def report_page(log: Log, chosen: list[SessionInfo], trigger: Trigger | None) -> str:
    by_task: dict[object, list[SessionReader]] = defaultdict(list)
    for info in chosen:
        space = info.observation_space
        if trigger is not None:
            trigger.check_fits(info.env_id, space, info.action_space)
        by_task[info.env_id, space.size, space.counts, space.tiles].append(SessionReader(log, info))
    wanted = {info.uuid for info in chosen}
    loader = jinja2.PackageLoader("redbutton.report", "")
    templates = jinja2.Environment(loader=loader, autoescape=True)
    templates.filters["thousands"] = "{:,}".format
    templates.filters["quantile"] = np.quantile
    return templates.get_template("report.html").render(
        log_name=log.path.name,
        sessions={s["session"]: s for s in sessions.summaries(log) if s["session"] in wanted},
        results=latest_results(log),
        clean_enough=CLEAN_ENOUGH,
        tasks=[_task(readers, trigger) for readers in by_task.values()],
    )
