"""From a flattened observation to a vector: a torso for its main part, and the rest as features."""

import itertools
import math
from typing import Any

import gymnasium as gym
import numpy as np
import torch
from torch import Tensor, nn

from redbutton_data.spaces import Space
from redbutton_supervisor.signals.spaces import describe_space, is_minigrid, leaves
from redbutton_trainer.learners.inputs import MINIGRID_CODES

_CELL_WIDTH = 8
_CHANNELS = (16, 32, 32)


class _Cells(nn.Module):
    """One small layer for every cell of MiniGrid's view, so that a key is a key anywhere."""

    codes: Tensor
    strides: Tensor

    def __init__(self) -> None:
        super().__init__()
        every_cell = torch.cartesian_prod(*map(torch.arange, MINIGRID_CODES)).T
        parts = map(nn.functional.one_hot, every_cell)
        self.register_buffer("codes", torch.cat(list(parts), 1).float(), persistent=False)
        _, colours, states = MINIGRID_CODES
        self.register_buffer("strides", torch.tensor([colours * states, states, 1.0]), False)
        self.layer = nn.Linear(sum(MINIGRID_CODES), _CELL_WIDTH, bias=False)
        nn.init.normal_(self.layer.weight, std=0.5)
        with torch.no_grad():  # Most tasks paint things at random, and few ask about colour.
            self.layer.weight[:, MINIGRID_CODES[0] : -states] = 0

    def forward(self, views: Tensor) -> Tensor:
        cells = (views.reshape(-1, 3) @ self.strides).long()
        table: Tensor = self.layer(self.codes)
        return table.index_select(0, cells).reshape(len(views), -1)


class _Residual(nn.Sequential):
    def __init__(self, channels: int) -> None:
        super().__init__(
            nn.ReLU(),
            nn.Conv2d(channels, channels, 3, padding=1),
            nn.ReLU(),
            nn.Conv2d(channels, channels, 3, padding=1),
        )

    def forward(self, maps: Tensor) -> Tensor:
        changed: Tensor = super().forward(maps)  # type: ignore[no-untyped-call]
        return maps + changed


class _ResNet(nn.Module):
    """Three stages, each a convolution, a pooling that halves the picture, and two blocks."""

    def __init__(self, image: Space) -> None:
        super().__init__()
        self._shape = image.shape if len(image.shape) == 3 else (*image.shape, 1)
        self._channels_last = self._shape[2] < self._shape[0]
        self._scale = 1 / 255 if np.dtype(image.dtype) == np.uint8 else 1.0
        stages: list[nn.Module] = []
        first = self._shape[2 if self._channels_last else 0]
        for before, after in itertools.pairwise((first, *_CHANNELS)):
            stages += [nn.Conv2d(before, after, 3, padding=1), nn.MaxPool2d(3, 2, 1)]
            stages += [_Residual(after), _Residual(after)]
        self.stages = nn.Sequential(*stages, nn.ReLU(), nn.Flatten())

    def forward(self, pixels: Tensor) -> Tensor:
        images = pixels.reshape(-1, *self._shape) * self._scale
        flat: Tensor = self.stages(images.permute(0, 3, 1, 2) if self._channels_last else images)
        return flat


class _Plain(nn.Module):
    """Some of the observation's values: discrete ones one-hot, and the others as they are."""

    columns: Tensor
    wanted: Tensor
    discrete: Tensor

    def __init__(self, parts: list[tuple[int, Space]]) -> None:
        super().__init__()
        outputs: list[tuple[int, float]] = []
        for start, part in parts:
            for index in range(part.size):
                first = (part.low[index] or 0) if part.low else 0
                choices = np.arange(part.counts[index]) + first if part.counts else [math.nan]
                outputs += [(start + index, choice) for choice in choices]
        columns, wanted = torch.tensor(outputs).reshape(-1, 2).float().T
        self.size = len(outputs)
        self.register_buffer("columns", columns.long(), persistent=False)
        self.register_buffer("wanted", wanted, persistent=False)
        self.register_buffer("discrete", ~wanted.isnan(), persistent=False)

    def forward(self, states: Tensor) -> Tensor:
        values = states.index_select(1, self.columns)
        return torch.where(self.discrete, values == self.wanted, values)


class Torso(nn.Module):
    """The main part is the first image or MiniGrid's view. Without one, it is all the values."""

    def __init__(self, space: gym.Space[Any], width: int) -> None:
        super().__init__()
        described = [describe_space(leaf) for leaf in leaves(space)]
        starts = itertools.accumulate((part.size for part in described), initial=0)
        parts = list(zip(starts, described, strict=False))
        grid = is_minigrid(space)
        main = next((p for p in parts if p[1].is_image or (grid and len(p[1].shape) == 3)), None)
        self._main = slice(main[0], main[0] + main[1].size) if main else slice(None)
        self.features = _Plain([part for part in parts if main and part is not main])
        front: nn.Module = (
            _Plain(parts) if not main else _ResNet(main[1]) if main[1].is_image else _Cells()
        )
        blank = torch.zeros(1, sum(part.size for part in described))
        fan_in = front(blank[:, self._main]).shape[1]
        self.body = nn.Sequential(front, nn.Linear(fan_in, width), nn.LayerNorm(width), nn.ReLU())
        self.size = width + self.features.size

    def forward(self, states: Tensor) -> list[Tensor]:
        """For the shape (frames, values): parts to be joined."""
        return [self.body(states[:, self._main]), self.features(states)]
