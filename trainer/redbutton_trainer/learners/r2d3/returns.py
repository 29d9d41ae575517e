"""The learner's maths. Tensors are time first: (steps, batch), or (steps + 1, batch, actions)."""

import torch
from torch import Tensor

_EPSILON = 1e-3


def rescaled(values: Tensor) -> Tensor:
    return values.sign() * ((values.abs() + 1).sqrt() - 1) + _EPSILON * values


def unscaled(values: Tensor) -> Tensor:
    """The inverse of `rescaled`, in a form that loses no digits to cancellation."""
    shifted = values.abs() + 1 + _EPSILON
    root = 2 * shifted / ((1 + 4 * _EPSILON * shifted).sqrt() + 1)
    return values.sign() * (root.square() - 1)


def real_steps(lengths: Tensor, steps: int) -> Tensor:
    """Which steps are not padding."""
    return torch.arange(steps, device=lengths.device)[:, None] < lengths


def targets(
    online: Tensor,
    target: Tensor,
    rewards: Tensor,
    lengths: Tensor,
    terminated: Tensor,
    gamma: float,
    n_steps: int,
) -> Tensor:
    """Rescaled n-step double Q targets. Near a sequence's end they look fewer steps ahead."""
    values = unscaled(target.gather(2, online.argmax(2, keepdim=True))[..., 0])
    steps = torch.arange(len(rewards), device=rewards.device)[:, None]
    ahead = steps.T - steps
    discounts = torch.where((ahead >= 0) & (ahead < n_steps), gamma ** ahead.clamp(min=0), 0)
    ends = torch.minimum(steps + n_steps, lengths)
    following = values.gather(0, ends) * ~(terminated & (ends == lengths))
    gathered = discounts @ (rewards * real_steps(lengths, len(rewards)))
    return rescaled(gathered + gamma ** (ends - steps).clamp(min=0) * following)


def priorities(errors: Tensor, lengths: Tensor, eta: float) -> Tensor:
    """A mix of each sequence's largest and mean absolute error. Padding's errors must be 0."""
    sizes = errors.abs()
    return eta * sizes.amax(0) + (1 - eta) * sizes.sum(0) / lengths
