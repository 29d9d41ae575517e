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
    from redbutton.api.comparing import compare as compare
    from redbutton.api.fitting import fit as fit
    from redbutton.api.supervised import Supervised as Supervised
    from redbutton_data.errors import RedbuttonError as RedbuttonError
    from redbutton_supervisor.live.machine.supervision import TriggerStalled as TriggerStalled
    from redbutton_supervisor.simulated import SimulatedOperator as SimulatedOperator
    from redbutton_supervisor.triggers.trigger import Trigger as Trigger
    from redbutton_supervisor.triggers.trigger import load_trigger as load_trigger
    from redbutton_trainer.tasks.estop import EStop as EStop

os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")  # It would go to stdout.

# Loaded on first use, so that the command line starts quickly.
_HOMES = {
    "EStop": "redbutton_trainer.tasks.estop",
    "compare": "redbutton.api.comparing",
    "fit": "redbutton.api.fitting",
    "TriggerStalled": "redbutton_supervisor.live.machine.supervision",
    "RedbuttonError": "redbutton_data.errors",
    "SimulatedOperator": "redbutton_supervisor.simulated",
    "Supervised": "redbutton.api.supervised",
    "Trigger": "redbutton_supervisor.triggers.trigger",
    "load_trigger": "redbutton_supervisor.triggers.trigger",
}
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'redbutton' has no attribute {name!r}")
    return getattr(importlib.import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return __all__
