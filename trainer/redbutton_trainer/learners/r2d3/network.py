"""The agent's network: a torso, a recurrent core and a dueling head."""

from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np
import torch
from torch import Tensor, nn

from redbutton_trainer.learners.r2d3 import returns
from redbutton_trainer.learners.r2d3.sequences import Sequences
from redbutton_trainer.learners.r2d3.settings import Settings
from redbutton_trainer.learners.r2d3.torsos import Torso

Memory = tuple[Tensor, Tensor] | None
"""None is that of an episode's start."""


class Frames(NamedTuple):
    """Time first. The action and the reward are those that led to the state."""

    states: Tensor
    actions: Tensor
    rewards: Tensor

    @staticmethod
    def of(*arrays: np.ndarray, device: torch.device | None = None) -> Frames:
        kinds = (np.float32, np.int64, np.float32)
        copies = (array.astype(kind, order="C") for array, kind in zip(arrays, kinds, strict=True))
        return Frames(*(torch.from_numpy(copy).to(device) for copy in copies))

    def part(self, steps: slice) -> Frames:
        return Frames(*(values[steps] for values in self))


class Unrolled(NamedTuple):
    """A batch of sequences, as tensors."""

    burn_in: Frames
    frames: Frames
    burns_in: Tensor
    lengths: Tensor
    terminated: Tensor

    @staticmethod
    def of(sequences: Sequences, burn_in: int, device: torch.device | None = None) -> Unrolled:
        arrays = (sequences[name].swapaxes(0, 1) for name in Frames._fields)
        frames = Frames.of(*arrays, device=device)
        names = ("burns_in", "length", "terminated")
        others = (torch.from_numpy(sequences[name].copy()).to(device) for name in names)
        return Unrolled(frames.part(slice(burn_in)), frames.part(slice(burn_in, None)), *others)


class Network(nn.Module):
    choices: Tensor

    def __init__(self, space: gym.Space[Any], actions: int, settings: Settings) -> None:
        super().__init__()
        self.torso = Torso(space, settings.width)
        self.register_buffer("choices", torch.arange(actions), persistent=False)
        inputs, size = self.torso.size + actions + 1, settings.core
        self.core = nn.LSTM(inputs, size) if settings.recurrent else nn.Linear(inputs, size)
        self.head = nn.Sequential(nn.Linear(size, size), nn.ReLU(), nn.Linear(size, 1 + actions))

    def remember(self, frames: Frames, memory: Memory) -> tuple[Tensor, Memory]:
        seen = self.torso(frames.states.flatten(0, 1))
        actions, rewards = frames.actions.reshape(-1, 1), frames.rewards.reshape(-1, 1)
        # A stop can pay hundreds, which would swamp the other inputs.
        inputs = torch.cat([*seen, actions == self.choices, rewards.tanh()], 1)
        inputs = inputs.reshape(*frames.actions.shape, -1)
        if isinstance(self.core, nn.Linear):
            return self.core(inputs).relu(), None
        outputs, memory = self.core(inputs, memory)
        return outputs, memory

    def forward(self, frames: Frames, memory: Memory) -> tuple[Tensor, Memory]:
        """Action values of the shape (steps, batch, actions), and the memory after them."""
        outputs, memory = self.remember(frames, memory)
        value, advantages = self.head(outputs).tensor_split([1], 2)
        return value + advantages - advantages.mean(2, keepdim=True), memory

    def unroll(self, batch: Unrolled) -> Tensor:
        """Action values after the burn-in, which starts from nothing and takes no gradient."""
        memory: Memory = None
        if len(batch.burn_in.actions) and isinstance(self.core, nn.LSTM):
            with torch.no_grad():
                memory = kept(self.remember(batch.burn_in, None)[1], batch.burns_in)
        values: Tensor = self(batch.frames, memory)[0]
        return values


def kept(memory: Memory, where: Tensor) -> Memory:
    """The memory, wiped for the members of the batch where `where` is false."""
    return memory and (memory[0] * where[:, None], memory[1] * where[:, None])


def td_errors(online: Tensor, target: Tensor, batch: Unrolled, settings: Settings) -> Tensor:
    """From both networks' `unroll`. Shape (steps, batch), and 0 in the padding."""
    actions, rewards = batch.frames.actions[1:].clamp(min=0), batch.frames.rewards[1:]
    ends = (batch.lengths, batch.terminated)
    horizon = settings.gamma, settings.n_steps
    wanted = returns.targets(online.detach(), target, rewards, *ends, *horizon)
    errors = wanted - online[:-1].gather(2, actions[..., None])[..., 0]
    return errors * returns.real_steps(batch.lengths, len(errors))


def cloning_losses(online: Tensor, batch: Unrolled) -> Tensor:
    """The cross-entropy of the actions taken, with the network's outputs as logits."""
    actions = batch.frames.actions[1:].clamp(min=0)
    losses = -online[:-1].log_softmax(2).gather(2, actions[..., None])[..., 0]
    return losses * returns.real_steps(batch.lengths, len(losses))
