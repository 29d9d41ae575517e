"""R2D3's experiments, on MiniGrid tasks that stand in for the paper's own."""

import functools
from collections.abc import Callable
from contextlib import closing
from dataclasses import replace
from typing import Any, NamedTuple

import msgspec
import numpy as np

from redbutton_data.episodes import Dataset
from redbutton_supervisor.fitting.fit import fit_trigger
from redbutton_supervisor.fitting.options import FitOptions
from redbutton_trainer.compare.figure import Figure, Panel, Scale, learning_panel
from redbutton_trainer.compare.intervals import estimate
from redbutton_trainer.compare.summary import Summary, summarise
from redbutton_trainer.compare.trial import Trial, TrialResult, trained_policy
from redbutton_trainer.learners.base import Learner
from redbutton_trainer.learners.r2d3.settings import Settings
from redbutton_trainer.learners.registry import LEARNERS
from redbutton_trainer.tasks.experts import expert_plays
from redbutton_trainer.tasks.play import Play, dataset_of
from redbutton_trainer.tasks.recipe import make_env


class _Task(NamedTuple):
    env_id: str
    env_args: dict[str, Any]
    steps: int = LEARNERS["r2d3"].steps


TASKS = {
    "MultiRoom": _Task("MiniGrid-MultiRoom-N4-S5-v1", {}),
    "UnlockPickup": _Task("BabyAI-UnlockPickup-v1", {"max_steps": 72}),
    "DoorKey": _Task("MiniGrid-DoorKey-8x8-v0", {"max_steps": 60}),
    "KeyCorridor": _Task("MiniGrid-KeyCorridorS3R3-v0", {}, 250_000),
}
_ALGOS = {"R2D3": "r2d3", "R2D2": "r2d2", "DQfD": "dqfd", "BC": "bc", "PPO": "ppo"}
_DEMONSTRATIONS, _LAYOUTS, _SUCCESS = 100, 200, 0.9
_EXPLORING_EPSILON, _REACH = 0.1, 6
_MEASURE = "success on unseen layouts"
Arm = Callable[[int], Trial]
"""Makes a seed's trial."""


@functools.cache
def _demonstrations(task: str, seed: int, count: int, sloppiness: float) -> Dataset:
    with closing(make_env(*TASKS[task][:2])) as env:
        return dataset_of(expert_plays(env, count, seed, sloppiness), env)


def _arm(
    scale: Scale,
    task: str,
    algo: str = "r2d3",
    *,
    count: int = _DEMONSTRATIONS,
    sloppiness: float = 0.0,
    trigger_kind: str | None = None,
    **hyperparameters: Any,
) -> Arm:
    env_id, env_args, steps = TASKS[task]
    steps = LEARNERS["bc"].steps if algo == "bc" else steps
    layouts = min(_LAYOUTS, max(1, scale.step_count(steps) // 100))
    trial = Trial(
        env_id=env_id,
        env_args=env_args,
        algo=algo,
        hyperparameters=hyperparameters,
        steps=scale.step_count(steps, steps if algo == "bc" else 10 * steps),
        evaluations=6,
        eval_episodes=min(20, layouts),
        final_episodes=layouts,
        score="success",
        keep_policy=task == "DoorKey",
    )

    def for_seed(seed: int) -> Trial:
        if algo in ("r2d2", "ppo"):
            return replace(trial, seed=seed)
        dataset = _demonstrations(task, seed, count, sloppiness)
        trigger = fit_trigger(dataset, FitOptions(trigger_kind)) if trigger_kind else None
        return replace(trial, seed=seed, demonstrations=dataset.demonstrations, trigger=trigger)

    return for_seed


def _run(scale: Scale, arms: dict[str, Arm]) -> dict[str, list[TrialResult]]:
    return scale.sweep.arms(arms, scale.seed_range(3, 5))


def _successes(results: list[TrialResult]) -> str:
    """The mean over seeds, and each seed's own."""
    finals = [result.scores[-1] for result in results]
    return f"{np.mean(finals):.0%} ({', '.join(f'{100 * final:.0f}' for final in finals)})"


def _method(results: list[TrialResult]) -> str:
    return (
        f"{len(results)} seeds, each with its own demonstrations from the built-in planner. "
        f"Success is the final greedy policy's on {_LAYOUTS} fresh layouts: mean (each seed)."
    )


def _summaries(results: dict[str, list[TrialResult]]) -> dict[str, Summary]:
    return {name: summarise(arm, _SUCCESS) for name, arm in results.items()}


def _numbers(results: dict[str, list[TrialResult]]) -> dict[str, Any]:
    return {
        name: {
            "steps": arm[0].steps[-1],
            "success": [result.scores[-1] for result in arm],
            "train_seconds": [result.seconds[-1] for result in arm],
            "stopped_for_share": [result.stopped_for_share for result in arm],
        }
        for name, arm in results.items()
    }


def table(scale: Scale) -> Figure:
    panels, rows, numbers = [], [], {}
    for task in TASKS:
        results = _run(scale, {name: _arm(scale, task, algo) for name, algo in _ALGOS.items()})
        arms, ours = _summaries(results), results["R2D3"]
        cloned = {"BC": arms.pop("BC").curve.mean[-1]}
        panels.append(learning_panel(task, _MEASURE, arms, cloned))
        rows.append(
            {"": task, "Steps": f"{ours[0].steps[-1]:,}"}
            | {name: _successes(arm) for name, arm in results.items()}
            | {"R2D3's seconds": f"{max(result.seconds[-1] for result in ours):.0f}"}
        )
        numbers[task] = _numbers(results)
    method = f"{_method(ours)} BC takes no steps. Seconds are of training, for the slowest seed."
    title = f"R2D3 and its baselines, from {_DEMONSTRATIONS} demonstrations"
    return Figure(title, method, panels, rows, numbers)


def _on_one_task(
    scale: Scale, title: str, task: str, arms: dict[str, Arm], **style: bool
) -> Figure:
    results = _run(scale, arms)
    summaries = _summaries(results)
    averages = {name: f"{arm.average.value:.0%}" for name, arm in summaries.items()}
    rows = [{"": n, "Success": _successes(results[n]), "Over training": averages[n]} for n in arms]
    panel = learning_panel(task, _MEASURE, summaries, {}, **style)
    method = f"{task}, {_method(next(iter(results.values())))}"
    return Figure(title, method, [panel], rows, _numbers(results))


def demo_ratio(scale: Scale) -> Figure:
    arms = {}
    for divisor in sorted({256, 64, 16, 4, round(1 / Settings().demo_ratio)}, reverse=True):
        default = 1 / divisor == Settings().demo_ratio
        changes: dict[str, Any] = {} if default else {"demo_ratio": 1 / divisor}
        name = f"1/{divisor} (default)" if default else f"1/{divisor}"
        arms[name] = _arm(scale, "MultiRoom", **changes)
    return _on_one_task(scale, "The demo ratio", "MultiRoom", arms, ordered=True)


def few_demos(scale: Scale) -> Figure:
    cases: dict[str, dict[str, Any]] = {
        "100": {},
        "10": {"count": 10},
        "1": {"count": 1},
        "100, with 40% random moves": {"sloppiness": 0.4},
    }
    arms = {
        f"{name}, {case}": _arm(scale, "MultiRoom", _ALGOS[name], **settings)
        for name in ("R2D3", "BC")
        for case, settings in cases.items()
    }
    figure = _on_one_task(scale, "Few or sloppy demonstrations", "MultiRoom", arms)
    (both,) = figure.panels
    panels = []
    units = {"R2D3": "steps", "BC": "updates, as the steps that would bring them"}
    for title, unit in units.items():
        curves = {name: curve for name, curve in both.curves.items() if name.startswith(title)}
        panels.append(msgspec.structs.replace(both, title=title, x_label=unit, curves=curves))
    return msgspec.structs.replace(figure, panels=panels)


def with_e_stop(scale: Scale) -> Figure:
    arms = {
        "no stops": _arm(scale, "MultiRoom"),
        "a box on the view (the default)": _arm(scale, "MultiRoom", trigger_kind="auto"),
        "nearest demonstrated view": _arm(scale, "MultiRoom", trigger_kind="neighbours"),
    }
    title = "R2D3 under an e-stop from the same demonstrations"
    figure = _on_one_task(scale, title, "MultiRoom", arms)
    shares = (np.mean(arm["stopped_for_share"]) for arm in figure.numbers.values())
    rows = [
        row | {"Steps stopped": f"{share:.1%}"}
        for row, share in zip(figure.table, shares, strict=True)
    ]
    return msgspec.structs.replace(figure, table=rows)


def _explore(learner: Learner, env: Any, seed: int, visits: np.ndarray) -> list[bool]:
    """One exploring episode on DoorKey. Counts its cells from the door; gives its milestones."""
    play, core, random = Play(env, seed), env.unwrapped, np.random.default_rng(seed)
    place, door = next((i, t) for i, t in enumerate(core.grid.grid) if t and t.type == "door")
    door_row, door_column = divmod(place, core.width)
    held = False
    learner.start_episode()
    while play.ending is None:
        action = learner.act(play.observation)
        explores = random.random() < _EXPLORING_EPSILON
        play.step(random.integers(env.action_space.n) if explores else action)
        column, row = core.agent_pos
        visits[row - door_row + _REACH, column - door_column + _REACH] += 1
        held |= core.carrying is not None
    return [held, not door.is_locked, play.task_return > 0]


def exploration(scale: Scale) -> Figure:
    arms = {name: _arm(scale, "DoorKey", _ALGOS[name]) for name in ("R2D3", "R2D2")}
    results, panels, rows, numbers = _run(scale, arms), [], [], {}
    milestones = ("Took the key", "Unlocked the door", "Reached the goal")
    with make_env(*TASKS["DoorKey"][:2]) as env:
        for name, arm in arms.items():
            visits, reached = np.zeros((2 * _REACH + 1,) * 2), []
            for seed, result in enumerate(results[name]):
                learner = trained_policy(arm(seed), result, env)
                layouts = range(2**31, 2**31 + (arm(seed).final_episodes or 1))
                plays = [_explore(learner, env, at, visits) for at in layouts]
                reached.append(np.mean(plays, axis=0))
            heat = (visits / visits.sum()).tolist()
            panels.append(Panel(name, "time in each cell, with the door at the centre", heat=heat))
            numbers[name] = dict(zip(milestones, map(estimate, np.transpose(reached)), strict=True))
            shares = {n: f"{share.value:.0%}" for n, share in numbers[name].items()}
            rows.append({"": name} | shares)
    method = (
        f"DoorKey, {len(reached)} seeds. Each agent plays {len(layouts)} fresh layouts with "
        f"{_EXPLORING_EPSILON:.0%} random actions."
    )
    return Figure("Where R2D3 and R2D2 explore", method, panels, rows, numbers)
