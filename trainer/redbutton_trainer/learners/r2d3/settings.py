"""The agent's hyperparameters."""

from typing import Annotated, Any, Literal

import msgspec
import numpy as np

from redbutton_data.errors import RedbuttonError
from redbutton_trainer.learners.base import settings_of

Share = Annotated[float, msgspec.Meta(ge=0, le=1)]
Size = Annotated[int, msgspec.Meta(ge=1, le=4096)]
Count = Annotated[int, msgspec.Meta(ge=0, le=10**9)]


class Settings(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """The defaults suit one CPU. Steps are the environments', over all actors."""

    preset: Literal["cpu", "paper"] = "cpu"
    demo_ratio: Share = 1 / 8
    recurrent: bool = True
    cloning: bool = False
    """Whether to copy the demonstrations' actions in place of learning values."""
    width: Size = 128
    core: Size = 64
    actors: Size = 16
    """Environments. With Ray, they are shared out among `ray_actors` processes."""
    ray_actors: Size = 2
    epsilon: Share = 0.4
    epsilon_exponent: Annotated[float, msgspec.Meta(ge=1, le=100)] = 8
    action_repeat: Size = 1
    sequence: Size = 16
    burn_in: Count = 4
    """The first steps of a sequence, which are also its overlap with the one before."""
    n_steps: Size = 5
    gamma: Share = 0.97
    batch_size: Size = 32
    learning_rate: Share = 1e-3
    anneal: Share = 0.5
    """The last share of the run, over which the learning rate falls to 0."""
    steps_per_update: Annotated[float, msgspec.Meta(ge=0.01, le=1e9)] = 32
    learning_starts: Count = 1000
    target_period: Annotated[int, msgspec.Meta(ge=1)] = 50
    """In updates."""
    buffer_size: Count = 200_000
    priority_exponent: Share = 0.9
    importance_exponent: Share = 0.6
    eta: Share = 1.0
    device: str = "auto"

    def __post_init__(self) -> None:
        if 2 * self.burn_in > self.sequence:
            raise ValueError("burn_in must be at most half of sequence")

    @property
    def trained_steps(self) -> int:
        """Of a sequence."""
        return self.sequence - self.burn_in

    def epsilons(self) -> list[float]:
        """One for each actor, evenly spaced in the exponent."""
        exponents = np.linspace(1, self.epsilon_exponent, self.actors)
        return [self.epsilon**exponent for exponent in exponents.tolist()]


_PAPER = {
    "demo_ratio": 1 / 256,
    "width": 256,
    "core": 512,
    "actors": 256,
    "ray_actors": 256,
    "action_repeat": 2,
    "sequence": 80,
    "burn_in": 40,
    "n_steps": 5,
    "gamma": 0.997,
    "learning_rate": 2e-4,
    "anneal": 0,
    "steps_per_update": 2560,
    "learning_starts": 50_000,
    "target_period": 400,
    "buffer_size": 4_000_000,
}
_VARIANTS: dict[str, dict[str, Any]] = {
    "r2d3": {},
    "r2d2": {"demo_ratio": 0},
    "dqfd": {"recurrent": False},
    "bc": {"cloning": True, "demo_ratio": 1},
}


def settings_for(algo: str, hyperparameters: dict[str, Any]) -> Settings:
    for name, value in _VARIANTS[algo].items():
        if hyperparameters.get(name, value) != value:
            raise RedbuttonError(f"{algo} is r2d3 with {name} at {value}; use r2d3 to change that")
    preset = _PAPER if hyperparameters.get("preset") == "paper" else {}
    return settings_of(algo, preset | hyperparameters | _VARIANTS[algo], Settings)
