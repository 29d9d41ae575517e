"""The experiments that `redbutton reproduce` offers."""

from collections.abc import Callable

from redbutton_trainer.compare.figure import Figure, Scale
from redbutton_trainer.papers import control, exploration, lake

EXPERIMENTS: dict[str, Callable[[Scale], Figure]] = {
    "figure2": lake.figure_2,
    "figure3": lake.figure_3,
    "kinds": lake.kinds,
    "presses": lake.presses,
    "figure4": control.figure_4,
    "cheetah": control.cheetah,
    "hopper": control.hopper,
    "room": control.room,
    "r2d3": exploration.table,
    "demo-ratio": exploration.demo_ratio,
    "exploration": exploration.exploration,
    "few-demos": exploration.few_demos,
    "r2d3-estop": exploration.with_e_stop,
}
