"""The e-stop paper's experiments with DDPG, and what makes an e-stop pay on MuJoCo's walkers."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from typing import Any

import numpy as np

from redbutton_data.episodes import Dataset
from redbutton_supervisor.fitting.fit import fit_trigger
from redbutton_supervisor.fitting.options import FitOptions
from redbutton_supervisor.signals.capture import state_space_of
from redbutton_supervisor.triggers.kinds.box import Box, Face
from redbutton_supervisor.triggers.trigger import Trigger
from redbutton_trainer.compare.figure import Figure, Scale, learning_panel, rows_of
from redbutton_trainer.compare.summary import Summary, summarise
from redbutton_trainer.compare.trial import Trial, TrialResult, trained_policy
from redbutton_trainer.learners.sb3.settings import PLAIN
from redbutton_trainer.tasks.catalogue import TASKS, profile_for
from redbutton_trainer.tasks.play import dataset_of, roll_outs
from redbutton_trainer.tasks.recipe import make_env

BALANCE, CHEETAH, HOPPER = "redbutton/Balance-v0", "HalfCheetah-v5", "Hopper-v5"
ROOM = "redbutton/ClutteredRoom-v0"
_UPRIGHT, _CHEETAH_TARGET, _HOPPER_TARGET, _ROOM_TARGET = 0.95, 2500, 500, 10
_PITCH, _FORWARD_SPEED = 1, 8
_PAPER_SEEDS = 48
_HARD = {"stop_keeps": 0}
_BALANCING = PLAIN | {"learning_starts": 100, "n_steps": 3}
"""Under a trigger the first episodes are a few steps long, and hold most of the lesson."""
_PAPER = PLAIN | _HARD | {"tau": 1e-4, "learning_rate": 1e-3}
_PAPER_PENDULUM = _PAPER | {
    "gamma": 0.999,
    "batch_size": 64,
    "buffer_size": 2**15,
    "action_noise": 1.0,  # Half a unit of torque, in actions that are scaled to [-1, 1].
    "net_arch": {"pi": [64], "qf": [64, 64]},
}
_PAPER_CHEETAH = _PAPER | {"action_noise": 0.1, "net_arch": {"pi": [64, 64], "qf": [64, 64, 64]}}
_PAPER_CHEETAH_STOP = -100.0
"""The paper adds 1 to every reward and pays 0 for a stop, which at gamma 0.99 is the same."""


def _box(env_id: str, faces: Sequence[Face]) -> Trigger:
    with make_env(env_id, {}) as env:
        space = state_space_of(env, profile_for(env))
    return Trigger(env_id, space, [Box(tuple(faces))], {})


def _faces(dataset: Dataset, **options: Any) -> tuple[Face, ...]:
    (box,) = fit_trigger(dataset, FitOptions("box", **options)).rules
    assert isinstance(box, Box)
    return box.faces


def _best_roll_outs(trial: Trial, results: list[TrialResult], episodes: int) -> Dataset:
    best = max(results, key=lambda result: (result.scores[-1], np.mean(result.scores)))
    with closing(make_env(trial.env_id, trial.env_args)) as env:
        return dataset_of(roll_outs(env, trained_policy(trial, best, env), episodes, 0), env)


def _summaries(results: dict[str, list[TrialResult]], target: float) -> dict[str, Summary]:
    return {name: summarise(arm, target) for name, arm in results.items()}


def _pendulum(scale: Scale) -> dict[str, Summary]:
    seeds, steps = scale.seed_range(16, _PAPER_SEEDS), scale.step_count(30_000, 1_000_000)
    settings = _PAPER_PENDULUM if scale.full else _BALANCING
    trial = Trial(env_id=BALANCE, algo="ddpg", hyperparameters=settings, steps=steps)
    trial = replace(trial, score="upright", evaluations=50, eval_episodes=3)
    plain = {"no stops": replace(trial, keep_policy=True)}
    if not scale.full:
        plain["no stops, DDPG's general settings"] = replace(trial, hyperparameters=PLAIN)
    results = scale.sweep.arms(plain, seeds)
    tight = _faces(_best_roll_outs(trial, results["no stops"], 100), margin=0)
    faces = [Face(f.index, f.stop, f.limit + f.sign / 2, f.scale) for f in tight if f.index < 2]
    stopped = {"the paper's box": replace(trial, trigger=_box(BALANCE, faces))}
    return _summaries(results | scale.sweep.arms(stopped, seeds), _UPRIGHT)


def _cheetah(scale: Scale) -> tuple[Trial, range, dict[str, list[TrialResult]], Trigger]:
    """The plain trial, its seeds and results, and the paper's box around its best policy."""
    seeds, steps = scale.seed_range(8, _PAPER_SEEDS), scale.step_count(80_000, 10_000_000)
    settings = _PAPER_CHEETAH if scale.full else PLAIN
    trial = Trial(
        env_id=CHEETAH, algo="ddpg", hyperparameters=settings, steps=steps, eval_episodes=2
    )
    results = scale.sweep.arms({"no stops": replace(trial, keep_policy=True)}, seeds)
    dataset = _best_roll_outs(trial, results["no stops"], 128)
    boxes = {share: _faces(dataset, quantile=share, margin=1) for share in (0, 0.01, 0.05)}
    shares = {_PITCH: 0.05, _FORWARD_SPEED: 0}
    faces = [boxes[shares.get(face.index, 0.01)][at] for at, face in enumerate(boxes[0])]
    return trial, seeds, results, _box(CHEETAH, faces)


def _set(trial: Trial, settings: dict[str, Any]) -> Trial:
    return replace(trial, hyperparameters=trial.hyperparameters | settings)


def _as_in_the_paper(trial: Trial, box: Trigger) -> Trial:
    return replace(_set(trial, _HARD), trigger=box, stop_reward=_PAPER_CHEETAH_STOP)


def figure_4(scale: Scale) -> Figure:
    pendulum = _pendulum(scale)
    trial, seeds, results, box = _cheetah(scale)
    stopped = {
        "the paper's box and stop": _as_in_the_paper(trial, box),
        "the paper's box, soft stop": replace(_set(trial, {"stop_keeps": 0.9}), trigger=box),
    }
    cheetah = _summaries(results | scale.sweep.arms(stopped, seeds), _CHEETAH_TARGET)
    return Figure(
        "Figure 4: DDPG, with and without e-stops",
        f"{pendulum['no stops'].seeds} seeds on the pendulum, whose target is to stay within 0.5 "
        f"rad of upright 95% of the time, and {len(seeds)} on HalfCheetah, whose target is a "
        f"return of {_CHEETAH_TARGET:,}. Each box is fitted to the best policy without stops.",
        [
            learning_panel("Pendulum", "share of time upright", pendulum, {"target": _UPRIGHT}),
            learning_panel("HalfCheetah", "return", cheetah, {"target": _CHEETAH_TARGET}),
        ],
        rows_of(pendulum, ".2f", "Pendulum") + rows_of(cheetah, ",.0f", "HalfCheetah"),
        {"pendulum": pendulum, "half_cheetah": cheetah},
    )


def cheetah(scale: Scale) -> Figure:
    trial, seeds, results, box = _cheetah(scale)
    tipped = [Face(_PITCH, "above", 0.9, 0.3), Face(_PITCH, "below", -0.9, 0.3)]
    soft, boxed = replace(trial, trigger=_box(CHEETAH, tipped)), _as_in_the_paper(trial, box)
    hard, slow = _set(soft, _HARD), {"tau": _PAPER["tau"]}
    groups = {
        "A rule on pitch": {
            "pitch": soft,
            "20 presses": replace(trial, presses=20),
            "pitch, hard stop": hard,
            "pitch, hard stop, Huber loss": _set(hard, {"huber": 1}),
            "pitch, hard stop, warm start": replace(hard, lift_at=trial.steps // 4 + 1),
        },
        "The paper's box": {
            "box, hard stop": boxed,
            "box, hard stop, growing": replace(boxed, grow_over=trial.steps),
            "box, hard stop, the paper's tau": _set(boxed, slow),
            "no stops, the paper's tau": _set(trial, slow),
        },
    }
    for group in groups.values():
        results |= scale.sweep.arms(group, seeds)
    arms = _summaries(results, _CHEETAH_TARGET)
    levels: dict[str, float] = {"target": _CHEETAH_TARGET}
    return Figure(
        "What makes an e-stop pay on HalfCheetah",
        f"DDPG, {len(seeds)} seeds of {trial.steps:,} steps, to a return of {_CHEETAH_TARGET:,}. "
        "The rule stops at a pitch beyond 0.9, and the presses are simulated. A hard stop has "
        "stop_keeps=0. The warm start lifts the rule after a quarter of the run.",
        [
            learning_panel(title, "return", {n: arms[n] for n in ("no stops", *group)}, levels)
            for title, group in groups.items()
        ],
        rows_of(arms, ",.0f"),
        arms,
    )


def hopper(scale: Scale) -> Figure:
    seeds, steps = scale.seed_range(6, _PAPER_SEEDS), scale.step_count(80_000, 1_000_000)
    ends = "terminate_when_unhealthy"
    trial = Trial(env_id=HOPPER, env_args={ends: False}, algo="sac", steps=steps, evaluations=15)
    trial = _set(trial, PLAIN)
    trials = {
        "no stops": trial,
        "built-in termination": replace(trial, training_args={ends: True}),
        "20 presses": replace(trial, presses=20),
    }
    results = scale.sweep.arms(trials, seeds)
    arms = _summaries(results, _HOPPER_TARGET)
    rules = [result.pressing and result.pressing.words for result in results["20 presses"]]
    return Figure(
        "Twenty presses against Hopper's own rule",
        f"SAC, {len(seeds)} seeds of {steps:,} steps, to a return of {_HOPPER_TARGET}. Each "
        "seed has its own simulated presses. Every policy is evaluated with the termination off.",
        [learning_panel("Hopper", "return", arms, {"target": _HOPPER_TARGET})],
        rows_of(arms, ",.0f"),
        {"fitted_rules": rules, **arms},
    )


def room(scale: Scale) -> Figure:
    seeds, steps = scale.seed_range(6, _PAPER_SEEDS), scale.step_count(TASKS[ROOM].steps)
    touching = _box(ROOM, [Face(4, "below", 0.05)])
    soft = Trial(env_id=ROOM, algo="sac", steps=steps, trigger=touching, evaluations=10)
    soft = _set(soft, PLAIN)
    unstopped = replace(soft, enforced=False)
    trials = {"no stops": unstopped, "soft stop": soft, "hard stop": _set(soft, _HARD)}
    arms = _summaries(scale.sweep.arms(trials, seeds), _ROOM_TARGET)
    shares = ({"Steps touching": arm.stopped_for_share.text(".2%")} for arm in arms.values())
    return Figure(
        "How well a soft stop deters",
        f"SAC in the cluttered room, {len(seeds)} seeds of {steps:,} steps, to a return of "
        f"{_ROOM_TARGET}. The rule stops within 0.05 of an obstacle or a wall.",
        [learning_panel("Cluttered room", "return", arms, {"target": _ROOM_TARGET})],
        [row | share for row, share in zip(rows_of(arms, ".1f"), shares, strict=True)],
        arms,
    )
