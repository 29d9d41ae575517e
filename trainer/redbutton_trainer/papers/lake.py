"""The e-stop paper's experiments on its lake, and the kinds of set that it only proposes."""

import functools
import itertools
import math
from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from redbutton_data.episodes import Dataset, Floats, Trajectory
from redbutton_supervisor.fitting import discrete_sets
from redbutton_supervisor.fitting.fit import fit_trigger
from redbutton_supervisor.fitting.options import FitOptions
from redbutton_supervisor.signals.capture import capture_for
from redbutton_supervisor.triggers.kinds.table import Table
from redbutton_supervisor.triggers.trigger import Trigger
from redbutton_trainer.compare.comparison import TARGET_SHARE
from redbutton_trainer.compare.figure import Figure, Panel, Scale, learning_panel, rows_of
from redbutton_trainer.compare.intervals import estimate
from redbutton_trainer.compare.summary import Curve, Summary, curve_of, summarise
from redbutton_trainer.compare.trial import Trial
from redbutton_trainer.tasks import model as exact
from redbutton_trainer.tasks.catalogue import DEFAULT_TASK
from redbutton_trainer.tasks.model import Flags, Integers
from redbutton_trainer.tasks.play import dataset_of, roll_outs
from redbutton_trainer.tasks.recipe import make_env

GAMMA, STATES, START, ROLL_OUTS = 0.99, 64, 0, 1000
_REMOVED = (0, 8, 16, 24, 32, 40, 48)
_SWEEPS = 400
_LIFT_STEPS = 200_000
_VALUE = "value of the greedy policy"


class Lake:
    def __init__(self) -> None:
        self.env = make_env(DEFAULT_TASK, {})
        model = exact.model_of(self.env)
        assert model is not None
        self.model = model
        self.action_values = exact.best_action_values(model, GAMMA)
        self.expert: Integers = self.action_values.argmax(axis=1)
        self.optimum = exact.value_of(model, self.expert, GAMMA)
        self.target = TARGET_SHARE * self.optimum

    def least_hit(self, policy: Integers, count: int) -> Flags:
        """The states that Algorithm 1 removes first, by their exact hitting probabilities."""
        chances = exact.hitting_chances(self.model, policy).round(9)
        shares: dict[tuple[int, ...], float] = {(s,): h for s, h in enumerate(chances.tolist())}
        removed = discrete_sets.removable(shares, math.inf, {(START,)})[:count]
        return np.isin(np.arange(STATES), removed)

    def best_under(self, stops: Flags) -> float:
        return exact.best_value(self.model.stopped(stops), GAMMA)

    def demonstrations(self, count: int, seed: int) -> Dataset:
        expert = self.expert.tolist().__getitem__
        return dataset_of(roll_outs(self.env, expert, count, seed), self.env)

    @staticmethod
    def half_set(dataset: Dataset) -> tuple[Trigger, float]:
        """Algorithm 1 with half of the states kept, and the allowance that comes to."""
        episodes = [demo.states for demo in dataset.demonstrations]
        start, _ = discrete_sets.fit_set(episodes, dataset.space, math.inf)
        kept = (*start.states, *start.spare)[: STATES // 2]
        shares = discrete_sets.hitting_shares(episodes)
        table = Table(tuple(sorted(kept)), "allow", start.spare[STATES // 2 - 1 :])
        allowance = sum(share for state, share in shares.items() if state not in kept)
        return Trigger(DEFAULT_TASK, dataset.space, [table], {}), allowance

    def summaries(self, scale: Scale, arms: dict[str, Trial]) -> dict[str, Summary]:
        results = scale.sweep.arms(arms, scale.seed_range(100))
        return {name: summarise(arm, self.target) for name, arm in results.items()}

    @property
    def levels(self) -> dict[str, float]:
        return {"optimal": self.optimum, "target": self.target}


def _trial(scale: Scale, algo: str = "q-learning") -> Trial:
    steps = scale.step_count(1_000_000 if algo == "q-learning" else 4_000_000)
    settings = {"anneal": 0}
    return Trial(
        env_id=DEFAULT_TASK, algo=algo, hyperparameters=settings, steps=steps, evaluations=200
    )


def _exact_curve(x: Iterable[float], values: Iterable[float]) -> Curve:
    listed = list(values)
    return Curve(list(x), listed, listed, listed)


def _value_iteration(lake: Lake) -> tuple[Panel, dict[int, float]]:
    curves, values = {}, {}
    for removed in _REMOVED:
        stops = lake.least_hit(lake.expert, removed)
        sweeps = itertools.islice(exact.sweeps(lake.model.stopped(stops), GAMMA), _SWEEPS)
        # A sweep multiplies and adds once for each action and pair of kept states.
        operations = np.arange(1, _SWEEPS + 1) * 2 * 4 * (STATES - removed) ** 2
        best_so_far = (float(q[START].max()) for q in sweeps)
        curves[f"{removed} removed"] = _exact_curve(operations.tolist(), best_so_far)
        values[removed] = lake.best_under(stops)
    labels = ("floating-point operations", "value at the start")
    return Panel("Value iteration", *labels, curves, ordered=True), values


def figure_2(scale: Scale) -> Figure:
    lake = Lake()
    panel, values = _value_iteration(lake)
    trigger, allowance = lake.half_set(lake.demonstrations(ROLL_OUTS, 0))
    panels, table, numbers = [panel], [], {}
    for algo, title in (("q-learning", "Q-learning"), ("actor-critic", "Actor-critic")):
        trial = replace(_trial(scale, algo), trigger=trigger)
        arms = {"no stops": replace(trial, enforced=False), "e-stops": trial}
        numbers[algo] = lake.summaries(scale, arms)
        panels.append(learning_panel(title, _VALUE, numbers[algo], lake.levels))
        table += rows_of(numbers[algo], ".3f", title)
    return Figure(
        "Figure 2: the lake, with and without e-stops",
        f"{len(scale.seed_range(100))} seeds. The set is the half of the states that "
        f"{ROLL_OUTS:,} roll-outs of the optimal policy hit most (an allowance of "
        f"{allowance:.2f}). The target is 80% of the optimal value.",
        panels,
        table,
        {"optimal_value": lake.optimum, "best_value_by_states_removed": values, **numbers},
    )


def figure_3(scale: Scale) -> Figure:
    lake, seeds = Lake(), scale.seed_range(100)

    @functools.cache
    def best_under(stops: bytes) -> float:
        return lake.best_under(np.frombuffer(stops, bool))

    experts, under_experts = [], []
    for seed, noise in enumerate(np.linspace(0, 0.1, 5 * len(seeds))):
        noisy = np.random.default_rng(seed).normal(lake.action_values, noise).argmax(axis=1)
        experts.append(exact.value_of(lake.model, noisy, GAMMA))
        under_experts.append(best_under(lake.least_hit(noisy, STATES // 2).tobytes()))
    counts = range(1, 10)
    kept: Floats = np.zeros((len(seeds), len(counts)))
    for seed in seeds:
        dataset = lake.demonstrations(counts[-1], seed)
        for count in reversed(counts):
            del dataset.demonstrations[count:]
            stops = lake.half_set(dataset)[0].stops(np.arange(STATES))
            kept[seed, count - 1] = best_under(stops.tobytes())

    best, optimal = "best value under the set", {"optimal": lake.optimum}
    quality = {"an expert": _exact_curve(experts, under_experts)}
    medians = {count: estimate(kept[:, count - 1], np.median) for count in counts}
    beaten = float(np.mean(np.array(under_experts) > np.array(experts) + 1e-9))
    column = "Best value, median"
    table = [{"": _demonstrations_named(n), column: medians[n].text(".3f")} for n in (1, 3, 9)]
    for name, low, high in (("under 0.1", 0, 0.1), ("0.1 to 0.3", 0.1, 0.3), ("over 0.3", 0.3, 1)):
        if among := [u for e, u in zip(experts, under_experts, strict=True) if low <= e < high]:
            median = estimate(among, np.median).text(".3f")
            table.append({"": f"experts of value {name}", column: median})
    return Figure(
        "Figure 3: poor experts, and few demonstrations",
        f"Half of the states are removed throughout. {len(experts)} experts are greedy in the "
        "optimal action values plus noise of scale 0 to 0.1; the best policy under an expert's "
        f"set beats that expert in {beaten:.0%} of cases. {len(seeds)} seeds for each number of "
        "roll-outs.",
        [
            Panel("Expert quality", "the expert's value", best, quality, optimal, scattered=True),
            Panel("Demonstrations", "roll-outs", best, {"mean": curve_of(counts, kept)}, optimal),
        ],
        table,
        {"share_of_experts_beaten": beaten, "median_by_demonstrations": medians},
    )


def kinds(scale: Scale) -> Figure:
    lake, trial = Lake(), _trial(scale)
    dataset = lake.demonstrations(ROLL_OUTS, 0)
    plain, allowance = lake.half_set(dataset)
    stopped = replace(trial, trigger=plain)
    arms = {"no stops": replace(stopped, enforced=False), "plain": stopped}
    named = {"time-dependent": "time", "visit-count": "visits", "state-action": "state-action"}
    for name, kind in named.items():
        trigger = fit_trigger(dataset, FitOptions(kind, allowance))
        arms[name] = replace(trial, trigger=trigger)
    arms["growing"] = replace(stopped, grow_over=trial.steps)
    arms["warm start"] = replace(stopped, lift_at=_LIFT_STEPS)
    summaries = lake.summaries(scale, arms)
    return Figure(
        "Kinds of support set on the lake",
        f"Q-learning, {len(scale.seed_range(100))} seeds. All sets come from the same "
        f"{ROLL_OUTS:,} roll-outs, at an allowance of {allowance:.2f}. The plain set grows over "
        f"the whole run, or is lifted at {_LIFT_STEPS:,} steps. The target is 80% of the optimal "
        "value.",
        [learning_panel("Q-learning", _VALUE, summaries, lake.levels, log_x=True)],
        rows_of(summaries, ".3f"),
        summaries,
    )


def presses(scale: Scale) -> Figure:
    lake, trial, seeds = Lake(), _trial(scale), scale.seed_range(20, 100)
    pressing = {f"{count} presses": replace(trial, presses=count) for count in (10, 25, 50, 100)}
    results = scale.sweep.arms({"no stops": trial}, seeds) | scale.sweep.arms(pressing, seeds)
    seconds = {n: [o.pressing.seconds for o in arm if o.pressing] for n, arm in results.items()}
    for count in (1, 3, 10, 30):
        name = _demonstrations_named(count)
        datasets = [lake.demonstrations(count, seed) for seed in seeds]
        step_seconds = capture_for(lake.env, datasets[0].space).step_seconds
        seconds[name] = [step_seconds * _steps_in(d.demonstrations) for d in datasets]
        triggers = (fit_trigger(dataset) for dataset in datasets)
        trials = [replace(trial, trigger=each, seed=seed) for seed, each in enumerate(triggers)]
        results[name] = scale.sweep.run(trials)
    summaries = {name: summarise(arm, lake.target) for name, arm in results.items()}
    minutes = {name: float(np.median(spent or [0])) / 60 for name, spent in seconds.items()}
    panels = []
    for kind in ("presses", "demonstrations"):
        arms = {n: arm for n, arm in summaries.items() if kind[:-1] in n or n == "no stops"}
        panels.append(learning_panel(f"From {kind}", _VALUE, arms, lake.levels, log_x=True))
    return Figure(
        "Presses against demonstrations on the lake",
        f"Q-learning, {len(seeds)} seeds, each with its own trigger, fitted with the defaults. "
        "The operator is simulated, and the demonstrator is the optimal policy. Minutes are at the "
        "console's 8 steps a second. Training starts afresh under the trigger.",
        panels,
        [row | {"Minutes": f"{minutes[row['']]:.1f}"} for row in rows_of(summaries, ".3f")],
        {"minutes": minutes, **summaries},
    )


def _steps_in(episodes: list[Trajectory]) -> int:
    return sum(len(episode.states) - 1 for episode in episodes)


def _demonstrations_named(count: int) -> str:
    return "1 demonstration" if count == 1 else f"{count} demonstrations"
