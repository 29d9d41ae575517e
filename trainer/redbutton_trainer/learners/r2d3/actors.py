"""A batch of environments that one copy of the network acts in."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np
import torch

from redbutton_data.errors import RedbuttonError
from redbutton_supervisor.signals.spaces import describe_space
from redbutton_supervisor.stops.reward import StopReward
from redbutton_supervisor.stops.transition import EpisodeSummary
from redbutton_supervisor.stops.wrapper import StopWrapper
from redbutton_supervisor.triggers.judging import flatten
from redbutton_supervisor.triggers.trigger import parse_trigger
from redbutton_trainer.learners.r2d3 import network, returns, sequences
from redbutton_trainer.learners.r2d3.network import Frames, Memory, Network, Unrolled
from redbutton_trainer.learners.r2d3.sequences import NO_ACTION, Cutter, Sequences
from redbutton_trainer.learners.r2d3.settings import Settings
from redbutton_trainer.learners.tensors import prepare_torch
from redbutton_trainer.tasks.recipe import EnvRecipe

Weights = dict[str, Any]


class InForce(NamedTuple):
    """What stops the first actor, for the others to follow in any process."""

    trigger_files: tuple[bytes, ...] = ()
    stop_reward: StopReward = StopReward(0, fixed=0)


class Collected(NamedTuple):
    sequences: Sequences
    steps: int
    own_steps: int
    """Of those, the steps of actor 0, whose environment keeps its own record."""
    episodes: list[EpisodeSummary]
    """Those of the other actors that ended."""


def actions_of(env: gym.Env) -> range:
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
        first: gym.Env | None = None,
    ) -> None:
        prepare_torch()
        try:
            unpaid = InForce().stop_reward
            self._others = [StopWrapper(recipe.make(), unpaid, n) for n in numbers if n]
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
        self._kind = sequences.sequence_type(describe_space(space), settings)
        self._finished: list[Sequences] = []
        self._cutters = [Cutter(self._kind, settings.burn_in, self._finished) for _ in numbers]
        self._states = np.zeros((count, describe_space(space).size), np.float32)
        self._last_actions, self._last_rewards = np.zeros(count, int), np.zeros(count)
        self._running = np.zeros(count, bool)
        self._trigger_files: tuple[bytes, ...] = ()
        self._memory: Memory = None

    @torch.inference_mode()
    def collect(self, steps: int, weights: Weights, in_force: InForce) -> Collected:
        """Take exactly this many steps, over all the environments."""
        self._network.load_state_dict(weights)
        self._follow(in_force)
        taken, episodes = [0] * len(self._envs), list[EpisodeSummary]()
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

    def _follow(self, in_force: InForce) -> None:
        if in_force.trigger_files != self._trigger_files:
            self._trigger_files = in_force.trigger_files
            triggers = tuple(parse_trigger(file, "the trigger") for file in self._trigger_files)
            for env in self._others:
                env.monitor.follow(triggers)
        for env in self._others:
            env.stop_reward = in_force.stop_reward

    def _forget_from(self, first: int, before: Memory) -> None:
        """These actors did not get to act, and will see the same frame again."""
        for part, new in enumerate(self._memory or ()):
            new[:, first:] = before[part][:, first:] if before else 0

    def _choose(self) -> list[int]:
        if not self._running.all():
            self._memory = network.kept(self._memory, torch.from_numpy(self._running))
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
        self._states[index] = state
        self._last_actions[index], self._last_rewards[index] = NO_ACTION, 0
        self._cutters[index].start(state)

    def _act(self, index: int, action: int, most: int, episodes: list[EpisodeSummary]) -> int:
        """Returns the steps that it took."""
        env, total, repeats, ends = self._envs[index], 0.0, 0, False
        while not ends and repeats < min(most, self._settings.action_repeat):
            observation, reward, terminated, truncated, _ = env.step(self._actions[action])
            total, repeats, ends = total + float(reward), repeats + 1, terminated or truncated
        state = self._states[index] = flatten(observation)
        self._last_actions[index], self._last_rewards[index] = action, total
        self._cutters[index].add(action, total, state, terminated, ends)
        self._running[index] = not ends
        if ends and self._numbers[index] and isinstance(env, StopWrapper):
            episodes.append(env.summary())
        return repeats

    def _prioritised(self) -> Sequences:
        """The finished sequences, with first priorities from this network's own errors."""
        finished = sequences.joined(self._finished, self._kind)
        self._finished.clear()
        if len(finished):
            batch = Unrolled.of(finished, self._settings.burn_in)
            values = self._network.unroll(batch)
            errors = network.td_errors(values, values, batch, self._settings)
            priorities = returns.priorities(errors, batch.lengths, self._settings.eta)
            finished["priority"] = priorities.numpy()
        return finished

    def close(self) -> None:
        for env in self._others:
            env.close()
