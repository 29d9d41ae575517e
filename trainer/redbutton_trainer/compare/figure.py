"""An experiment's result as plain data: what to draw, and the numbers to quote."""

from dataclasses import dataclass
from typing import Any

import msgspec

from redbutton_trainer.compare.summary import Curve, Summary, speed_up
from redbutton_trainer.compare.sweep import Sweep


class Panel(msgspec.Struct, frozen=True, omit_defaults=True):
    title: str
    x_label: str = ""
    y_label: str = ""
    curves: dict[str, Curve] = {}
    levels: dict[str, float] = {}
    """Horizontal lines."""
    log_x: bool = False
    ordered: bool = False
    """Whether the curves are steps along one scale, and not rivals."""
    scattered: bool = False
    heat: list[list[float]] | None = None


class Figure(msgspec.Struct, frozen=True):
    title: str
    method: str
    panels: list[Panel]
    table: list[dict[str, str]]
    numbers: dict[str, Any]


@dataclass(frozen=True)
class Scale:
    """How much to run. None leaves the choice to the experiment."""

    sweep: Sweep
    seeds: int | None = None
    steps: int | None = None
    full: bool = False
    """The papers' own seeds and steps, where the default is less."""

    def seed_range(self, usual: int, full: int | None = None) -> range:
        return range(self.seeds or (self.full and full) or usual)

    def step_count(self, usual: int, full: int | None = None) -> int:
        return self.steps or (self.full and full) or usual


def learning_panel(
    title: str, measure: str, arms: dict[str, Summary], levels: dict[str, float], **style: Any
) -> Panel:
    curves = {name: arm.curve for name, arm in arms.items()}
    return Panel(title, "steps", measure, curves, levels, **style)


def rows_of(arms: dict[str, Summary], form: str, group: str = "") -> list[dict[str, str]]:
    """Each arm beside the first."""
    plain = next(iter(arms.values()))
    return [
        {
            "": f"{group}, {name}" if group else name,
            "Steps to the target": arm.steps_to_target.text(",.0f"),
            "Fewer by": "" if arm is plain else speed_up(plain, arm),
            "Seeds there": f"{arm.reached} of {arm.seeds}",
            "At the end": arm.final.text(form),
        }
        for name, arm in arms.items()
    ]
