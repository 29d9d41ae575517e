"""Rules for simulated operators, and scoring a trigger against them on fresh episodes."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from redbutton_data.episodes import Trajectory, Watch
from redbutton_supervisor.simulated import SimulatedOperator
from tests.benchmarks.early_episodes import TASKS, early_episodes

FRESH_EPISODES = 120
ROOM = "redbutton/ClutteredRoom-v0"


class Case(NamedTuple):
    env_id: str
    presses: int
    rule: Callable
    """Of states along the last axis."""


def _near(s, x, y, radius):
    return np.hypot(s[..., 0] - x, s[..., 1] - y) < radius


TUNED_ON = {
    "HalfCheetah: pitch beyond 0.9": Case("HalfCheetah-v5", 20, lambda s: abs(s[..., 1]) > 0.9),
    "Hopper: height under 0.8 or pitch beyond 0.4": Case(
        "Hopper-v5", 20, lambda s: (s[..., 0] < 0.8) | (abs(s[..., 1]) > 0.4)
    ),
    "HalfCheetah: oblique in pitch and its speed": Case(
        "HalfCheetah-v5", 80, lambda s: abs(s[..., 1] + 0.2 * s[..., 10]) > 1.1
    ),
    "Hopper: oblique in height and pitch": Case(
        "Hopper-v5", 80, lambda s: s[..., 0] - 0.5 * abs(s[..., 1]) < 0.85
    ),
    "Room: two keep-out discs": Case(
        ROOM, 80, lambda s: _near(s, 3.2, 1.0, 0.8) | _near(s, 1.3, 3.0, 0.7)
    ),
    "Pendulum: fast in the upper half": Case(
        "Pendulum-v1", 80, lambda s: (s[..., 0] > -0.3) & (abs(s[..., 2]) > 4)
    ),
}
NOT_TUNED_ON = {
    "Walker2d: height under 0.9 or pitch beyond 0.7": Case(
        "Walker2d-v5", 20, lambda s: (s[..., 0] < 0.9) | (abs(s[..., 1]) > 0.7)
    ),
    "Swimmer: heading beyond 1": Case("Swimmer-v5", 20, lambda s: abs(s[..., 0]) > 1),
    "Room: clearance under 0.05": Case(ROOM, 20, lambda s: s[..., 4] < 0.05),
    "Swimmer: oblique in heading and a joint": Case(
        "Swimmer-v5", 80, lambda s: abs(s[..., 0] + 0.5 * s[..., 1]) > 0.7
    ),
    "Walker2d: outside an ellipse in height and pitch": Case(
        "Walker2d-v5", 80, lambda s: np.hypot((s[..., 0] - 1.25) / 0.4, s[..., 1] / 0.8) > 1
    ),
    "Room: a disc, a corner and a diagonal": Case(
        ROOM,
        80,
        lambda s: (
            _near(s, 1.0, 3.0, 0.6)
            | ((s[..., 0] < 0.6) & (s[..., 1] < 0.8))
            | (s[..., 0] - s[..., 1] > 2.5)
        ),
    ),
}


def watch_episodes(episodes, operator, step_seconds, presses, name="simulated"):
    """Show episodes to a simulated operator until it has pressed that many times."""
    watches, now = [], 0.0
    for states in episodes:
        operator.start_episode(now)
        times = now + step_seconds * np.arange(len(states))
        ends = np.append(times[1:], times[-1] + 1.0)
        for last, state in enumerate(states):
            if (pressed_at := operator.see(state, times[last], ends[last])) is not None:
                break
        seen, now = slice(last + 1), ends[last] + 1
        outcome = (ends[last], False) if pressed_at is None else (pressed_at, True)
        watches.append(
            Watch(name, Trajectory(states[seen]), np.arange(last + 1), times[seen], *outcome)
        )
        if sum(watch.pressed for watch in watches) == presses:
            break
    return watches


def prepare(case, seed):
    """Watched episodes, fresh ones, and the operator's median delay, from 0.2 to 0.6 s."""
    episodes = early_episodes(case.env_id, seed)
    delay = 0.2 + 0.4 * (seed * 3 % 10) / 9
    operator = SimulatedOperator(case.rule, seed=seed, delay=delay)
    watches = watch_episodes(
        episodes[FRESH_EPISODES:], operator, TASKS[case.env_id][2], case.presses
    )
    return watches, episodes[:FRESH_EPISODES], delay


def score(stops, case, fresh, delay):
    """Bad episodes stopped on time, bad episodes, good episodes stopped, good episodes."""
    tally = np.zeros(4, int)
    for states in fresh:
        bad, fired = np.flatnonzero(case.rule(states)), np.flatnonzero(stops(states))
        if len(bad):
            off = abs(fired[0] - bad[0]) * TASKS[case.env_id][2] if len(fired) else np.inf
            tally += (off <= delay / 2 + 1e-9, 1, 0, 0)
        else:
            tally += (0, 0, len(fired) > 0, 1)
    return tally
