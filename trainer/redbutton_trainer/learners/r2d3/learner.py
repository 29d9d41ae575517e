"""The learner, and the loop that alternates acting with learning."""

import contextlib
import copy
import io
from collections.abc import Iterator
from typing import Any, BinaryIO

import gymnasium as gym
import msgspec
import numpy as np
import torch

from redbutton_data.errors import RedbuttonError
from redbutton_supervisor.signals.spaces import describe_space
from redbutton_supervisor.stops.reward import StopReward
from redbutton_supervisor.stops.wrapper import StopWrapper
from redbutton_supervisor.triggers.judging import flatten
from redbutton_supervisor.triggers.trigger import Trigger
from redbutton_trainer.cluster import ray_at
from redbutton_trainer.learners.base import Learner, Setup, Tick
from redbutton_trainer.learners.r2d3 import network as networks
from redbutton_trainer.learners.r2d3 import returns
from redbutton_trainer.learners.r2d3.actors import Actors, Collected, InForce, Weights, actions_of
from redbutton_trainer.learners.r2d3.fleet import Fleet
from redbutton_trainer.learners.r2d3.network import Frames, Memory, Network, Unrolled
from redbutton_trainer.learners.r2d3.replay import Replay
from redbutton_trainer.learners.r2d3.sequences import NO_ACTION, from_demonstrations
from redbutton_trainer.learners.r2d3.settings import settings_for
from redbutton_trainer.learners.tensors import packed, prepare_torch, unpacked

_ROUNDS = 16
"""The actions that each actor takes with one copy of the weights."""
_MOST_GRADIENT = 10.0
_RAY_WAIT_SECONDS = 0.1


def _device(name: str) -> torch.device:
    try:
        best = "cuda" if name == "auto" and torch.cuda.is_available() else "cpu"
        device = torch.device(best if name == "auto" else name)
        torch.zeros(1, device=device)
    except (RuntimeError, AssertionError) as error:
        raise RedbuttonError(f"cannot use the device {name!r}: {error}") from error
    return device


class R2d3Learner(Learner):
    network_settings = ("recurrent", "width", "core", "action_repeat")

    def __init__(self, setup: Setup) -> None:
        algo, env, hyperparameters, seed, *_ = setup
        if not isinstance(env.action_space, gym.spaces.Discrete):
            raise RedbuttonError(f"{algo} needs discrete actions, not {env.action_space}")
        prepare_torch()
        settings = self.settings = settings_for(algo, hyperparameters)
        self.hyperparameters = msgspec.structs.asdict(settings)
        self.gamma = settings.gamma ** (1 / settings.action_repeat)
        self.copies = settings.actors
        self._setup, self._actions = setup, actions_of(env)
        demonstrations = setup.demonstrations if settings.demo_ratio else ()
        space = describe_space(env.observation_space)
        shown = from_demonstrations(demonstrations, space, self._actions, settings)
        if setup.recipe and settings.demo_ratio and not len(shown):
            raise RedbuttonError(f"{algo} needs --demos, which `redbutton record` makes")
        self._device = _device(settings.device)
        self.replay = Replay(shown, settings, seed)
        torch.manual_seed(seed)
        self.network = Network(env.observation_space, len(self._actions), settings).to(self._device)
        self._target = copy.deepcopy(self.network).requires_grad_(False)
        weights = self.network.parameters()
        self._optimiser = torch.optim.Adam(weights, settings.learning_rate, eps=1e-6, fused=True)
        self.updates = 0
        self.fleet: Fleet | None = None
        self.start_episode()

    def update(self, run_left: float = 1.0) -> None:
        """`run_left` is the share of the run that is still to come."""
        settings, drawn = self.settings, self.replay.draw()
        share = run_left / settings.anneal if run_left < settings.anneal else 1
        self._optimiser.param_groups[0]["lr"] = share * settings.learning_rate
        batch = Unrolled.of(drawn.sequences, settings.burn_in, self._device)
        values = self.network.unroll(batch)
        if settings.cloning:
            losses = networks.cloning_losses(values, batch)
        else:
            errors = networks.td_errors(values, self._target.unroll(batch), batch, settings)
            losses = errors.square() * torch.from_numpy(drawn.weights).to(errors) / 2
            priorities = returns.priorities(errors.detach(), batch.lengths, settings.eta)
            self.replay.prioritise(drawn, priorities.cpu().numpy())
        self._optimiser.zero_grad()
        (losses.sum() / len(batch.lengths)).backward()  # type: ignore[no-untyped-call]
        torch.nn.utils.clip_grad_norm_(self.network.parameters(), _MOST_GRADIENT, foreach=True)
        self._optimiser.step()
        self.updates += 1
        if self.updates % settings.target_period == 0:
            self._target.load_state_dict(self.network.state_dict())

    def triggers_changed(self, triggers: tuple[Trigger, ...]) -> None:
        self._trigger_files = tuple(trigger.to_json() for trigger in triggers)

    def weights(self) -> Weights:
        return {name: values.cpu() for name, values in self.network.state_dict().items()}

    def train(self, env: gym.Env, steps: int, tick: Tick, done: int) -> None:
        """Cloning takes no steps, but makes the updates that this many steps would bring."""
        settings = self.settings
        if settings.cloning:
            while done < steps:
                done = min(steps, done + max(1, round(settings.steps_per_update)))
                self.update(1 - done / steps)
                tick(done)
            return
        with contextlib.ExitStack() as stack:
            for collected in self._experience(env, steps - done, self._setup.seed + done, stack):
                self.replay.agent.add(collected.sequences)
                if isinstance(env, StopWrapper):
                    env.count_other_envs(collected.steps - collected.own_steps, collected.episodes)
                done += collected.steps
                due = (done - settings.learning_starts) / settings.steps_per_update
                while self.updates < due and len(self.replay.agent):
                    self.update(1 - done / steps)
                tick(done)

    def _experience(
        self, env: gym.Env, left: int, seed: int, stack: contextlib.ExitStack
    ) -> Iterator[Collected]:
        settings, recipe, ray = self.settings, self._setup.recipe, self._setup.ray
        assert recipe is not None
        stop_reward = env.stop_reward if isinstance(env, StopWrapper) else StopReward(0, fixed=0)
        each, numbers = _ROUNDS * settings.action_repeat, range(1 if ray else settings.actors)
        local = Actors(recipe, settings, numbers, seed, env)
        stack.callback(local.close)
        if ray:
            self.fleet = Fleet(stack.enter_context(ray_at(ray)), recipe, settings, seed)
            stack.callback(self.fleet.close)
        fleet, own_steps, total = self.fleet, 0, left
        while left:
            weights, in_force = self.weights(), InForce(self._trigger_files, stop_reward)
            arrived, unordered = [], left - (fleet.steps_ordered if fleet else 0)
            if unordered and (not fleet or own_steps * settings.actors <= total - left):
                steps = min(unordered, each * len(numbers))
                arrived.append(local.collect(steps, weights, in_force))
                own_steps, unordered = own_steps + steps, unordered - steps
            if fleet:
                arrived += fleet.take(0 if arrived else _RAY_WAIT_SECONDS)
                fleet.order(each, unordered, weights, in_force)
            for collected in arrived:
                left -= collected.steps
                yield collected

    def start_episode(self) -> None:
        self._memory: Memory = None
        self._action, self._held, self._reward = NO_ACTION, 0, 0.0

    @torch.inference_mode()
    def act(self, observation: Any, reward: float = 0.0) -> int:
        self._reward += reward
        if self._held % self.settings.action_repeat == 0:
            latest = (flatten(observation), self._action, self._reward)
            frames = Frames.of(*(np.array([[part]]) for part in latest), device=self._device)
            values, self._memory = self.network(frames, self._memory)
            self._action, self._reward = int(values.argmax()), 0.0
        self._held += 1
        return self._actions[self._action]

    def write_policy(self, archive: io.BytesIO) -> None:
        np.savez(archive, **{name: values.numpy() for name, values in self.weights().items()})

    def load(self, archive: BinaryIO) -> None:
        with np.load(archive, allow_pickle=False) as file:
            names = self.network.state_dict()
            self.network.load_state_dict({name: torch.from_numpy(file[name]) for name in names})

    def _parts(self) -> dict[str, Any]:
        return {"network": self.network, "target": self._target, "optimiser": self._optimiser}

    def state(self) -> dict[str, Any]:
        model = packed({name: part.state_dict() for name, part in self._parts().items()})
        return {"model": model, "updates": self.updates, **self.replay.state()}

    def restore(self, state: dict[str, Any]) -> None:
        for name, values in unpacked(state["model"]).items():
            self._parts()[name].load_state_dict(values)
        self.updates = int(state["updates"])
        self.replay.restore(state)
