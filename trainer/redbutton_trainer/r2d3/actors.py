"""A batch of environments that one copy of the network acts in."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np
import torch

from redbutton_data.errors import RedbuttonError
from redbutton_supervisor.estop import FollowingStop
from redbutton_supervisor.spaces import describe_space
from redbutton_supervisor.stop_wrapper import InForce, OtherEpisode, ending_of
from redbutton_supervisor.triggers.judging import flatten
from redbutton_trainer.learners.tensors import suit_small_networks
from redbutton_trainer.making import EnvRecipe
from redbutton_trainer.r2d3 import returns
from redbutton_trainer.r2d3.network import Frames, Memory, Network, Unrolled, kept, td_errors
from redbutton_trainer.r2d3.sequences import NO_ACTION, Cutter, Sequences, joined, sequence_type
from redbutton_trainer.r2d3.settings import Settings

Weights = dict[str, Any]


class Collected(NamedTuple):
    sequences: Sequences
    steps: int
    own_steps: int
    """Of those, the steps of actor 0, whose environment keeps its own record."""
    episodes: list[OtherEpisode]
    """Those of the other actors that ended."""


def actions_of(env: gym.Env[Any, Any]) -> range:
    space: Any = env.action_space
    return range(int(space.start), int(space.start + space.n))


class Actors:
    """`numbers` are their places on the ladder of epsilons. Actor 0 acts in `first`."""

    def __init__(
        self,
        recipe: EnvRecipe,
        settings: Settings,
        numbers: Sequence[int],
        seed: int,
        first: gym.Env[Any, Any] | None = None,
    ) -> None:
        suit_small_networks()
        try:
            self._others = [FollowingStop(recipe.make()) for number in numbers if number]
        except RedbuttonError as error:
            cure = "each actor opens a copy, so for a task that opens only once, --set actors=1"
            raise RedbuttonError(f"{error}; {cure}") from error
        self._envs = [first, *self._others] if first else self._others
        self._settings, self._numbers = settings, list(numbers)
        self._actions = actions_of(self._envs[0])
        space, count = self._envs[0].observation_space, len(numbers)
        self._network = Network(space, len(self._actions), settings).requires_grad_(False)
        self._epsilons = np.array(settings.epsilons())[self._numbers]
        self._random = np.random.default_rng([seed, *numbers])
        self._seeds: list[int | None] = self._random.integers(2**31, size=count).tolist()
        self._kind = sequence_type(describe_space(space), settings)
        self._finished: list[Sequences] = []
        self._cutters = [Cutter(self._kind, settings.burn_in, self._finished) for _ in numbers]
        self._states = np.zeros((count, describe_space(space).size), np.float32)
        self._last_actions, self._last_rewards = np.zeros(count, int), np.zeros(count)
        self._running = np.zeros(count, bool)
        self._lengths, self._returns = [0] * count, [0.0] * count
        self._memory: Memory = None

    @torch.inference_mode()
    def collect(self, steps: int, weights: Weights, in_force: InForce) -> Collected:
        """Take exactly this many steps, over all the environments."""
        self._network.load_state_dict(weights)
        for env in self._others:
            env.follow(in_force)
        taken, episodes = [0] * len(self._envs), list[OtherEpisode]()
        left = steps
        while left:
            before = self._memory
            for index, action in enumerate(self._choose()):
                repeats = self._act(index, action, left, episodes)
                taken[index] += repeats
                left -= repeats
                if not left:
                    self._forget_from(index + 1, before)
                    break
        own_steps = taken[0] if self._numbers[0] == 0 else 0
        return Collected(self._prioritised(), steps, own_steps, episodes)

    def _forget_from(self, first: int, before: Memory) -> None:
        """These actors did not get to act, and will see the same frame again."""
        for part, new in enumerate(self._memory or ()):
            new[:, first:] = before[part][:, first:] if before else 0

    def _choose(self) -> list[int]:
        if not self._running.all():
            self._memory = kept(self._memory, torch.from_numpy(self._running))
            for index in np.flatnonzero(~self._running).tolist():
                self._reset(index)
        latest = (self._states, self._last_actions, self._last_rewards)
        values, self._memory = self._network(Frames.of(*(a[None] for a in latest)), self._memory)
        greedy = values[0].argmax(1).numpy()
        exploring = self._random.random(len(greedy)) < self._epsilons
        random = self._random.integers(len(self._actions), size=len(greedy))
        chosen: list[int] = np.where(exploring, random, greedy).tolist()
        return chosen

    def _reset(self, index: int) -> None:
        state = flatten(self._envs[index].reset(seed=self._seeds[index])[0])
        self._seeds[index], self._running[index] = None, True
        self._states[index], self._lengths[index], self._returns[index] = state, 0, 0.0
        self._last_actions[index], self._last_rewards[index] = NO_ACTION, 0
        self._cutters[index].start(state)

    def _act(self, index: int, action: int, most: int, episodes: list[OtherEpisode]) -> int:
        """Returns the steps that it took."""
        env, total, repeats, ends = self._envs[index], 0.0, 0, False
        while not ends and repeats < min(most, self._settings.action_repeat):
            observation, reward, terminated, truncated, info = env.step(self._actions[action])
            total, repeats, ends = total + float(reward), repeats + 1, terminated or truncated
            self._returns[index] += float(info.get("task_reward", reward))
        self._lengths[index] += repeats
        state = self._states[index] = flatten(observation)
        self._last_actions[index], self._last_rewards[index] = action, total
        self._cutters[index].add(action, total, state, terminated, ends)
        self._running[index] = not ends
        if (ending := ending_of(terminated, truncated)) and self._numbers[index]:
            reason = info.get("stop_reason")
            summary = (self._numbers[index], self._lengths[index], self._returns[index])
            episodes.append(OtherEpisode(*summary, "stopped" if reason else ending, reason))
        return repeats

    def _prioritised(self) -> Sequences:
        """The finished sequences, with first priorities from this network's own errors."""
        sequences = joined(self._finished, self._kind)
        self._finished.clear()
        if len(sequences):
            batch = Unrolled.of(sequences, self._settings.burn_in)
            values = self._network.unroll(batch)
            errors = td_errors(values, values, batch, self._settings)
            priorities = returns.priorities(errors, batch.lengths, self._settings.eta)
            sequences["priority"] = priorities.numpy()
        return sequences

    def close(self) -> None:
        for env in self._others:
            env.close()
