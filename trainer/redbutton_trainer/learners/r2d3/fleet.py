"""The same actors, spread over Ray."""

import logging
from typing import Any

import numpy as np

from redbutton_data.errors import RedbuttonError
from redbutton_trainer.learners.r2d3.actors import Actors, Collected, InForce, Weights
from redbutton_trainer.learners.r2d3.settings import Settings
from redbutton_trainer.tasks.recipe import EnvRecipe

_MOST_DEATHS_IN_A_ROW = 5


class Fleet:
    """Every actor but the first, which stays with the learner so that a person can watch it.

    Each process has one order at a time, and gets its next only when the learner has caught up
    with what it sent. That bounds the replay ratio from both sides.
    """

    def __init__(self, ray: Any, recipe: EnvRecipe, settings: Settings, seed: int) -> None:
        self._ray, self._recipe, self._settings, self._seed = ray, recipe, settings, seed
        shares = np.array_split(np.arange(1, settings.actors), settings.ray_actors)
        self._numbers = [share.tolist() for share in shares if len(share)]
        # Asking for whole cores would leave actors waiting for ever on a smaller cluster.
        cores = min(1, ray.cluster_resources().get("CPU", 0) / (len(self._numbers) + 1))
        self._kind = ray.remote(num_cpus=int(cores * 1000) / 1000)(Actors)
        self._started = 0
        self.processes = [self._start(place) for place in range(len(self._numbers))]
        self._deaths = [0] * len(self.processes)
        self._orders: dict[Any, tuple[int, int]] = {}

    def _start(self, place: int) -> Any:
        self._started += 1
        seed = self._seed + (self._started << 32)
        return self._kind.remote(self._recipe, self._settings, self._numbers[place], seed)

    @property
    def steps_ordered(self) -> int:
        return sum(steps for _, steps in self._orders.values())

    def order(self, steps_each: int, most: int, weights: Weights, in_force: InForce) -> None:
        """Set idle processes to work, for `steps_each` an environment and `most` in all."""
        busy, stored = {place for place, _ in self._orders.values()}, self._ray.put(weights)
        for place, process in enumerate(self.processes):
            steps = min(most, steps_each * len(self._numbers[place]))
            if steps and place not in busy:
                self._orders[process.collect.remote(steps, stored, in_force)] = place, steps
                most -= steps

    def take(self, seconds: float) -> list[Collected]:
        """What has been collected, after waiting up to `seconds` for anything."""
        ray, collected = self._ray, []
        ray.wait(list(self._orders), timeout=seconds)
        orders = list(self._orders)
        for order in ray.wait(orders, num_returns=len(orders), timeout=0)[0] if orders else ():
            place, _ = self._orders.pop(order)
            try:
                collected.append(ray.get(order))
                self._deaths[place] = 0
            except ray.exceptions.RayActorError as error:
                self._replace(place, error)
            except ray.exceptions.RayTaskError as error:
                raise error.cause from error
            except ray.exceptions.RayError as error:  # Its machine ran out of memory, or was lost.
                self._replace(place, error)
        return collected

    def _replace(self, place: int, error: Exception) -> None:
        self._deaths[place] += 1
        if self._deaths[place] == _MOST_DEATHS_IN_A_ROW:
            raise RedbuttonError(f"a Ray actor dies each time that it is started: {error}")
        logging.getLogger("redbutton").warning("a Ray actor died, and was replaced")
        self.processes[place] = self._start(place)

    def close(self) -> None:
        for process in self.processes:
            self._ray.kill(process)
