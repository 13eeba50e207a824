"""Action distributions over a batch. Unlike torch's they check nothing, so they trace and cost little.

Each is described by one [batch, parameters] tensor, so an old policy can be stored as a column of the batch.
"""

import math
from collections.abc import Sequence
from functools import reduce
from typing import Self

import torch
from torch import Tensor

LOG_SQRT_2PI = 0.5 * math.log(2 * math.pi)


class Categorical:
    """Independent softmax choices, given their logits side by side."""

    def __init__(self, logits: Tensor, choices: Sequence[int]) -> None:
        self.parts = [part.log_softmax(1) for part in logits.split(list(choices), 1)]
        self.log_probs = self.parts[0] if len(choices) == 1 else torch.cat(self.parts, 1)

    def log_prob(self, actions: Tensor) -> Tensor:
        chosen = (
            part * (actions[:, factor, None] == torch.arange(part.shape[1], device=part.device))
            for factor, part in enumerate(self.parts)
        )
        return reduce(torch.add, (part.sum(1) for part in chosen))

    def entropy(self) -> Tensor:
        return -(self.log_probs.exp() * self.log_probs).sum(1)

    def kl(self, other: Self) -> Tensor:
        """KL(self ‖ other)."""
        return (self.log_probs.exp() * (self.log_probs - other.log_probs)).sum(1)

    def fisher_product(self, change: Tensor) -> Tensor:
        """Each row's Fisher matrix, diag(p) - ppᵀ, times a change of its logits."""
        pairs = zip((part.exp() for part in self.parts), change.split([p.shape[1] for p in self.parts], 1), strict=True)
        return torch.cat([p * (d - (p * d).sum(1, keepdim=True)) for p, d in pairs], 1)


class Gaussian:
    """Independent normals."""

    def __init__(self, mean: Tensor, log_std: Tensor) -> None:
        self.mean, self.log_std = mean, log_std

    def log_prob(self, actions: Tensor) -> Tensor:
        z = (actions - self.mean) * (-self.log_std).exp()
        return (-0.5 * z.square() - self.log_std - LOG_SQRT_2PI).sum(1)

    def entropy(self) -> Tensor:
        return (self.log_std + 0.5 + LOG_SQRT_2PI).sum(1)

    def kl(self, other: Self) -> Tensor:
        """KL(self ‖ other)."""
        spread = (2 * self.log_std).exp() + (self.mean - other.mean).square()
        return (other.log_std - self.log_std + 0.5 * spread * (-2 * other.log_std).exp() - 0.5).sum(1)

    def fisher_product(self, change: Tensor) -> Tensor:
        """Each row's Fisher matrix, diag(1/σ², 2), times a change of its mean and log σ."""
        of_mean, of_log_std = change.chunk(2, 1)
        return torch.cat([of_mean * (-2 * self.log_std).exp(), 2 * of_log_std], 1)
