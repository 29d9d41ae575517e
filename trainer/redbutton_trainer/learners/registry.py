"""The learners by name, with their defaults. None is imported until it is made."""

import pkgutil
from typing import Any, NamedTuple

import gymnasium as gym

from redbutton_data.errors import RedbuttonError
from redbutton_supervisor.signals.spaces import describe_space
from redbutton_trainer.learners.base import Learner, Setup
from redbutton_trainer.tasks.model import Model, model_of


class Entry(NamedTuple):
    where: str
    """The module and the class, within this package."""
    steps: int
    eval_episodes: int = 100
    own_length: bool = False
    """Whether `steps` stands even on a task that has a length of its own."""
    compiled_steps: int | None = None
    """For a comparison, if it can run compiled on a known model."""
    takes_demos: bool = False
    """Whether it takes --demos, --demo-ratio and --ray."""
    acts: bool = True


_TABULAR = "tabular.learner:TabularLearner"
_SB3 = Entry("sb3.learner:Sb3Learner", 100_000, eval_episodes=10)
_R2D3 = Entry("r2d3.learner:R2d3Learner", 140_000, own_length=True, takes_demos=True)

LEARNERS = {
    "q-learning": Entry(_TABULAR, 500_000, compiled_steps=1_000_000),
    "actor-critic": Entry(_TABULAR, 2_000_000, own_length=True, compiled_steps=5_000_000),
    **dict.fromkeys(("dqn", "ddpg", "td3", "sac", "ppo"), _SB3),
    **dict.fromkeys(("r2d3", "r2d2", "dqfd"), _R2D3),
    "bc": _R2D3._replace(steps=40_000, acts=False),
}


def entry_of(algo: str) -> Entry:
    if algo not in LEARNERS:
        raise RedbuttonError(f"unknown algorithm {algo!r}; choose from {', '.join(LEARNERS)}")
    return LEARNERS[algo]


def default_algo(env: gym.Env) -> str:
    if isinstance(env.action_space, gym.spaces.Box):
        return "sac"
    tabular = isinstance(env.action_space, gym.spaces.Discrete)
    return "q-learning" if tabular and describe_space(env.observation_space).discrete else "ppo"


def learner_class(algo: str) -> Any:
    return pkgutil.resolve_name(f"{__package__}.{entry_of(algo).where}")


def make_learner(
    algo: str, env: gym.Env, hyperparameters: dict[str, Any], seed: int, **more: Any
) -> Learner:
    """`more` is the rest of a `Setup`."""
    setup = Setup(algo, env, hyperparameters, seed, **more)
    if (setup.demonstrations or setup.ray) and not entry_of(algo).takes_demos:
        takers = ", ".join(name for name, entry in LEARNERS.items() if entry.takes_demos)
        raise RedbuttonError(f"--demos and --ray are for {takers}, not {algo}")
    learner: Learner = learner_class(algo)(setup)
    return learner


def compiled_model(algo: str, hyperparameters: dict[str, Any], env: gym.Env) -> Model | None:
    """The model on which this learner can run compiled and be evaluated exactly, if any."""
    compiles = entry_of(algo).compiled_steps and hyperparameters.get("gamma") != 1
    return model_of(env) if compiles else None
