"""Two prioritised buffers, and batches that mix them."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from redbutton_data.episodes import Floats
from redbutton_trainer.learners.r2d3.sequences import Sequences, joined
from redbutton_trainer.learners.r2d3.settings import Settings

_LEAST_PRIORITY = 1e-4
Places = NDArray[np.intp]


class Buffer:
    """A ring of sequences, drawn in proportion to a power of their priority."""

    def __init__(self, kind: np.dtype[np.void], capacity: int, settings: Settings) -> None:
        self.sequences = np.zeros(max(1, capacity), kind)
        self.added = 0
        self._odds = np.zeros(len(self.sequences))
        self._settings = settings

    def __len__(self) -> int:
        return min(self.added, len(self.sequences))

    def add(self, sequences: Sequences) -> None:
        places = (self.added + np.arange(len(sequences))) % len(self.sequences)
        self.sequences[places] = sequences
        self.added += len(sequences)
        self.prioritise(places, sequences["priority"])

    def prioritise(self, places: Places, priorities: np.ndarray) -> None:
        self.sequences["priority"][places] = priorities
        exponent = self._settings.priority_exponent
        self._odds[places] = np.maximum(priorities, _LEAST_PRIORITY) ** exponent

    def draw(self, count: int, random: np.random.Generator) -> tuple[Places, Floats]:
        """Places, and importance weights of which the largest is 1."""
        if not count:
            return np.zeros(0, np.intp), np.zeros(0)
        sums = self._odds[: len(self)].cumsum()
        places = sums.searchsorted(random.random(count) * sums[-1])
        odds = self._odds[places]
        return places, (odds.min() / odds) ** self._settings.importance_exponent


class Batch(NamedTuple):
    sequences: Sequences
    """The demonstrations come first."""
    weights: Floats
    demo_places: Places
    agent_places: Places


class Replay:
    def __init__(self, demonstrations: Sequences, settings: Settings, seed: int) -> None:
        kind, steps = demonstrations.dtype, settings.trained_steps * settings.action_repeat
        self.demos = Buffer(kind, len(demonstrations), settings)
        self.demos.add(demonstrations)
        self.agent = Buffer(kind, settings.buffer_size // steps, settings)
        self._settings = settings
        self._random = np.random.default_rng(seed)

    def draw(self) -> Batch:
        """Each element is a demonstration with the chance `demo_ratio`.

        Each buffer's weights are normalised apart: together, the few demonstrations, which are
        each drawn far more often than any of the agent's sequences, would count for nothing.
        """
        size, random = self._settings.batch_size, self._random
        shown = int((random.random(size) < self._settings.demo_ratio).sum())
        demo_places, demo_weights = self.demos.draw(shown, random)
        agent_places, agent_weights = self.agent.draw(size - shown, random)
        parts = [self.demos.sequences.take(demo_places), self.agent.sequences.take(agent_places)]
        weights = np.concatenate([demo_weights, agent_weights])
        return Batch(joined(parts, parts[0].dtype), weights, demo_places, agent_places)

    def prioritise(self, batch: Batch, priorities: np.ndarray) -> None:
        shown = len(batch.demo_places)
        self.demos.prioritise(batch.demo_places, priorities[:shown])
        self.agent.prioritise(batch.agent_places, priorities[shown:])

    def state(self) -> dict[str, Any]:
        agent = self.agent
        oldest_first = np.arange(agent.added - len(agent), agent.added) % len(agent.sequences)
        priorities = self.demos.sequences["priority"]
        return {"sequences": agent.sequences.take(oldest_first), "demo_priorities": priorities}

    def restore(self, state: dict[str, Any]) -> None:
        self.agent.add(state["sequences"])
        if len(state["demo_priorities"]) == len(self.demos):
            self.demos.prioritise(np.arange(len(self.demos)), state["demo_priorities"])
