"""Small synthetic episodes with known rules."""

import functools

import numpy as np

from redbutton import SimulatedOperator
from redbutton_data.episodes import Dataset, Trajectory
from redbutton_data.spaces import Space
from redbutton_supervisor.fitting.fit import fit_trigger
from redbutton_supervisor.fitting.options import FitOptions
from tests.benchmarks.press_cases import watch_episodes

DT = 0.05
SPACE = Space(4, "<f8", (4,), names=("x", "y", "z", "w"))
RING = Space(1, "<i8", counts=(12,))
CONTINUOUS_KINDS = ("box", "time", "state-action", "neighbours", "mixture", "svm", "autoencoder")
DISCRETE_KINDS = ("table", "time", "visits", "state-action")


def wandering(seed, count, steps=120):
    """Smooth random paths from the origin, about 0.6 wide in each of four values."""
    random = np.random.default_rng(seed)
    states, speeds = np.zeros((steps, count, 4)), np.zeros((count, 4))
    for step in range(1, steps):
        speeds += -0.15 * speeds - 0.01 * states[step - 1] + random.normal(0, 0.03, speeds.shape)
        states[step] = states[step - 1] + speeds
    return list(states.swapaxes(0, 1))


def watched(rule, presses, seed=0, name="simulated", step_seconds=DT, **operator):
    simulated = SimulatedOperator(rule, seed=seed, **operator)
    return watch_episodes(wandering(seed, 400), simulated, step_seconds, presses, name)


def demonstrations(seed, count, steps=60):
    episodes = [Trajectory(s, np.diff(s[:, :2], axis=0)) for s in wandering(seed, count, steps)]
    return Dataset(SPACE, action_space=Space(2, "<f8"), demonstrations=episodes)


def ring_walks(seed, count):
    """Walks on twelve cells that mostly go up, from cell 2."""
    episodes = []
    for moves in np.random.default_rng(seed).choice(2, (count, 7, 1), p=(0.25, 0.75)):
        episodes.append(Trajectory(np.cumsum([[2], *(2 * moves - 1)], axis=0) % 12, moves))
    return Dataset(RING, action_space=Space(1, "<i8", counts=(2,)), demonstrations=episodes)


def oblique(states):
    return states[..., 0] + states[..., 1] > 1.3


@functools.cache
def trigger_of(name):
    """A fitted trigger of each kind, and data like what it was fitted on but wider."""
    sort, kind = name.split()
    if sort == "discrete":
        return fit_trigger(ring_walks(0, 12), FitOptions(kind)), ring_walks(1, 40).demonstrations
    dataset = demonstrations(0, 12)
    if sort == "presses":
        dataset = Dataset(SPACE, watches=watched(oblique, 25))
    fresh = [Trajectory(2 * d.states, 2 * d.actions) for d in demonstrations(1, 20).demonstrations]
    return fit_trigger(dataset, FitOptions(kind)), fresh


EVERY_KIND = (
    "presses box",
    "presses network",
    *(f"continuous {kind}" for kind in CONTINUOUS_KINDS),
    *(f"discrete {kind}" for kind in DISCRETE_KINDS),
)
