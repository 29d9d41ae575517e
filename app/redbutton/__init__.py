"""Supervise reinforcement learning with an emergency stop.

Importing this package registers the built-in tasks with Gymnasium.
"""

# ruff: noqa: E402

from redbutton import interrupts

interrupts.install_if_command()  # Before the slow imports.

import importlib
import os
from typing import TYPE_CHECKING, Any

import redbutton_trainer  # noqa: F401

if TYPE_CHECKING:
    from redbutton.comparing import compare
    from redbutton.fitting import fit
    from redbutton.supervised import Supervised
    from redbutton_data.errors import RedbuttonError
    from redbutton_supervisor.live.autopilot import TriggerStalled
    from redbutton_supervisor.simulated import SimulatedOperator
    from redbutton_supervisor.triggers.trigger import Trigger, load_trigger
    from redbutton_trainer.estop import EStop

__all__ = [
    "EStop",
    "RedbuttonError",
    "SimulatedOperator",
    "Supervised",
    "Trigger",
    "TriggerStalled",
    "compare",
    "fit",
    "load_trigger",
]

os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")  # It would go to stdout.

# Loaded on first use, so that the command line starts quickly.
_HOMES = {
    "EStop": "redbutton_trainer.estop",
    "compare": "redbutton.comparing",
    "fit": "redbutton.fitting",
    "TriggerStalled": "redbutton_supervisor.live.autopilot",
    "RedbuttonError": "redbutton_data.errors",
    "SimulatedOperator": "redbutton_supervisor.simulated",
    "Supervised": "redbutton.supervised",
    "Trigger": "redbutton_supervisor.triggers.trigger",
    "load_trigger": "redbutton_supervisor.triggers.trigger",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'redbutton' has no attribute {name!r}")
    return getattr(importlib.import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return __all__
