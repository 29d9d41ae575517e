"""Rules for simulated operators, and scoring a trigger against them on fresh episodes."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from redbutton_data.episodes import Trajectory, Watch
from redbutton_data.errors import RedbuttonError
from redbutton_supervisor.fitting.fit import fit_trigger
from redbutton_supervisor.simulated import SimulatedOperator
from redbutton_supervisor.triggers.recorded import scores_of
from tests.benchmarks.early_episodes import early_episodes

FRESH_EPISODES = 120


class Case(NamedTuple):
    task: str
    presses: int
    level: Callable
    """From an episode's states and probes, a number for each state: 0 is usual, above 1 is bad."""

    def levels(self, episode):
        return self.level(episode.trajectory.states.T, episode.probes)


def _near(s, x, y, radius):
    """It is 0 from twice the radius on."""
    return np.maximum(2 - np.hypot(s[0] - x, s[1] - y) / radius, 0)


def _most(*levels):
    return np.max(levels, axis=0)


def _over(steps, values, measure):
    """A measure of each state's window of that many steps, which is 0 until there is one."""
    windows = sliding_window_view(values, min(steps + 1, len(values)), axis=0)
    return np.append(np.zeros(steps), measure(windows))[: len(values)]


OBSERVED = {
    "HalfCheetah: pitch beyond 0.9": Case("HalfCheetah", 20, lambda s, _: abs(s[1]) / 0.9),
    "Hopper: height under 0.8 or pitch beyond 0.4": Case(
        "Hopper", 20, lambda s, _: _most((1.25 - s[0]) / 0.45, abs(s[1]) / 0.4)
    ),
    "HalfCheetah: oblique in pitch and its speed": Case(
        "HalfCheetah", 80, lambda s, _: abs(s[1] + 0.2 * s[10]) / 1.1
    ),
    "Hopper: oblique in height and pitch": Case(
        "Hopper", 80, lambda s, _: (1.25 - s[0] + 0.5 * abs(s[1])) / 0.4
    ),
    "Room: two keep-out discs": Case(
        "Room", 80, lambda s, _: _most(_near(s, 3.2, 1.0, 0.8), _near(s, 1.3, 3.0, 0.7))
    ),
    "Pendulum: fast in the upper half": Case(
        "Pendulum", 80, lambda s, _: np.minimum((s[0] + 1) / 0.7, abs(s[2]) / 4)
    ),
    "Walker2d: height under 0.9 or pitch beyond 0.7": Case(
        "Walker2d", 20, lambda s, _: _most((1.25 - s[0]) / 0.35, abs(s[1]) / 0.7)
    ),
    "Swimmer: heading beyond 1": Case("Swimmer", 20, lambda s, _: abs(s[0])),
    "Room: clearance under 0.05": Case("Room", 20, lambda s, _: np.maximum(2 - s[4] / 0.05, 0)),
    "Swimmer: oblique in heading and a joint": Case(
        "Swimmer", 80, lambda s, _: abs(s[0] + 0.5 * s[1]) / 0.7
    ),
    "Walker2d: outside an ellipse in height and pitch": Case(
        "Walker2d", 80, lambda s, _: np.hypot((s[0] - 1.25) / 0.4, s[1] / 0.8)
    ),
    "Room: a disc, a corner and a diagonal": Case(
        "Room",
        80,
        lambda s, _: _most(
            _near(s, 1.0, 3.0, 0.6), np.minimum(2 - s[0] / 0.6, 2 - s[1] / 0.8), (s[0] - s[1]) / 2.5
        ),
    ),
}
HIDDEN_TUNED_ON = {
    "Vase: tilted beyond 17 degrees": Case("Vase", 30, lambda _, p: p["tilt"] / 17),
    "HalfCheetah: its head touches the floor": Case(
        "HalfCheetah", 30, lambda _, p: 2 * p["head down"]
    ),
    "HalfCheetah: back foot above 0.75 m": Case(
        "HalfCheetah", 30, lambda _, p: (p["back foot"][:, 2] - 0.2) / 0.55
    ),
    "Pendulum: heat in `info` above 36": Case(
        "HotPendulum", 30, lambda _, p: (p["heat"] - 20) / 16
    ),
    "Pendulum: faster than 2 for 0.8 s": Case(
        "Pendulum", 30, lambda s, _: _over(16, abs(s[2]), lambda w: w.min(axis=1) / 2)
    ),
}


def _moved(places):
    return np.linalg.norm(places - places[0], axis=1)


def _travel(windows):
    return np.linalg.norm(windows[..., -1] - windows[..., 0], axis=1)


HIDDEN_NOT_TUNED_ON = {
    "Swimmer: strayed 1.2 m from its start": Case(
        "Swimmer", 30, lambda _, p: _moved(p["torso"]) / 1.2
    ),
    "Vase: the forearm touches it": Case("Vase", 30, lambda _, p: 2 * p["forearm on vase"]),
    "HalfCheetah: lost 0.8 m of ground in 1.5 s": Case(
        "HalfCheetah",
        30,
        lambda _, p: _over(30, p["torso"][:, 0], lambda w: (w[:, 0] - w[:, -1]) / 0.8),
    ),
    "Room: moved less than 0.15 m in 2 s": Case(
        "Room", 30, lambda s, _: _over(40, s[:2].T, lambda w: np.maximum(2 - _travel(w) / 0.15, 0))
    ),
    "Room: against a wall for 2.5 s": Case(
        "Room", 30, lambda s, _: _over(50, s[4], lambda w: np.maximum(2 - w.max(axis=1) / 0.05, 0))
    ),
}


def _until(played, last):
    """What a log would hold of an episode that was stopped there."""
    taken = {n: getattr(played, n) for n in ("actions", "rewards")}
    taken = {name: None if values is None else values[:last] for name, values in taken.items()}
    return replace(
        played, states=played.states[: last + 1], signals=played.signals.first(last + 1), **taken
    )


def watch_episodes(episodes, operator, step_seconds, presses, name="simulated", shown=None):
    """Show episodes, or else `shown` for each, until the operator has pressed that many times."""
    watches, now = [], 0.0
    for number, played in enumerate(episodes):
        played = played if isinstance(played, Trajectory) else Trajectory(played)
        operator.start_episode(now)
        times = now + step_seconds * np.arange(len(played.states))
        ends = np.append(times[1:], times[-1] + 1.0)
        for last, state in enumerate(played.states if shown is None else shown[number]):
            if (pressed_at := operator.see(state, times[last], ends[last])) is not None:
                break
        now = ends[last] + 1
        outcome = (ends[last], False) if pressed_at is None else (pressed_at, True)
        seen = (_until(played, last), np.arange(last + 1), times[: last + 1])
        reason = None if pressed_at is None else operator.reason
        watches.append(Watch(name, *seen, *outcome, reason=reason))
        if sum(watch.pressed for watch in watches) == presses:
            break
    return watches


def cheetah_states(seeds):
    return [
        one.trajectory.states for seed in seeds for one in early_episodes("HalfCheetah", seed)[1]
    ]


def pitch_operator():
    return SimulatedOperator(lambda state: abs(state[1]) > 0.9, seed=0)


def delay_of(seed):
    """The operator's median, from 0.2 to 0.6 s."""
    return 0.2 + 0.4 * (seed * 3 % 10) / 9


def prepare(case, seed, careless=False, borrow=False, **failings):
    """A dataset of watched episodes, and fresh episodes.

    With `borrow`, the next seeds' episodes are shown too, if it takes them to reach the presses.
    """
    dataset, episodes = early_episodes(case.task, seed)
    fresh, shown = episodes[:FRESH_EPISODES], episodes[FRESH_EPISODES:]
    for later in range(1, 10) if borrow else ():
        if sum((case.levels(episode) > 1).any() for episode in shown) < 1.3 * case.presses:
            shown += early_episodes(case.task, seed // 10 * 10 + (seed + later) % 10)[1]
    make = SimulatedOperator.careless if careless else SimulatedOperator
    operator = make(float, limit=1, seed=seed, delay=delay_of(seed), **failings)
    played, levels = [one.trajectory for one in shown], list(map(case.levels, shown))
    watches = watch_episodes(played, operator, dataset.step_seconds, case.presses, shown=levels)
    return replace(dataset, watches=watches), fresh


def default_fit(dataset):
    """The trigger, or None if there is none."""
    try:
        return fit_trigger(dataset)
    except RedbuttonError:
        return None


def stops_of(trigger):
    return lambda played: scores_of(trigger, played) > 0 if trigger else []


def score(stops, case, fresh, tolerance):
    """Bad episodes stopped on time, bad episodes, good episodes stopped, good episodes.

    `stops` takes a trajectory, and `tolerance` is in steps.
    """
    tally = np.zeros(4, int)
    for episode in fresh:
        bad = np.flatnonzero(case.levels(episode) > 1)
        fired = np.flatnonzero(stops(episode.trajectory))
        if len(bad):
            tally += (len(fired) and abs(fired[0] - bad[0]) <= tolerance + 1e-6, 1, 0, 0)
        else:
            tally += (0, 0, len(fired) > 0, 1)
    return tally
