"""Action values, optionally with dueling heads, a categorical distribution and noisy layers."""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from torch import Tensor

from rlbench_cli.nets.mlp import MLP
from rlbench_cli.ops.dense import perturbed


class QNetwork(MLP):
    """With `sigma`, the parameters are the means μ followed by as many spreads σ (Fortunato et al., 2018)."""

    def __init__(
        self,
        widths: Sequence[int],
        actions: int,
        atoms: int,
        dueling: bool,
        sigma: float | None,
        rng: np.random.Generator,
        device: str,
    ) -> None:
        self.actions, self.atoms, self.dueling, self.noisy = actions, atoms, dueling, sigma is not None
        layers = list(pairwise([*widths, (actions + dueling) * atoms]))
        super().__init__([*widths, layers[-1][1]], "relu", rng, device)
        self.noise_size = sum(inputs + outputs for inputs, outputs in layers) * self.noisy
        bounds = np.concatenate([np.full((inputs + 1) * outputs, 1 / math.sqrt(inputs)) for inputs, outputs in layers])
        parts = [rng.uniform(-bounds, bounds)] + ([] if sigma is None else [sigma * bounds])  # section 3.2
        self.flat = torch.tensor(np.concatenate(parts), dtype=torch.float32, device=device)
        self.shapes *= len(parts)

    def noise(self, rng: np.random.Generator, *shape: int) -> np.ndarray:
        """f(ε) = sign(ε)√|ε| for each layer's inputs and then its outputs (eq. 10 and 11)."""
        normal = rng.standard_normal((*shape, self.noise_size), np.float32)
        return np.copysign(np.sqrt(np.abs(normal)), normal)

    def forward(self, weights: list[Tensor], *inputs: Tensor) -> Any:
        """(features, noise) to [batch, actions, atoms]: values if there is one atom, else logits."""
        features, noise = inputs
        if self.noisy:
            factors = noise.split([size for layer in pairwise(self.sizes.tolist()) for size in layer])
            epsilons = [
                e for into, out in zip(factors[::2], factors[1::2], strict=True) for e in (into.outer(out), out)
            ]
            weights = [
                mu + sigma * e for mu, sigma, e in zip(weights, weights[len(epsilons) :], epsilons, strict=False)
            ]
        outputs = super().forward(weights, features).unflatten(1, (-1, self.atoms))
        if not self.dueling:
            return outputs
        advantages, value = outputs.split([self.actions, 1], 1)
        return value + advantages - advantages.mean(1, keepdim=True)  # Wang et al., 2016, eq. 9

    def acting_weights(self, rng: np.random.Generator | None) -> np.ndarray:
        """A plain dense network: one draw of the noisy one, or without `rng` its mean."""
        return perturbed(self.numpy(), self.sizes, self.noise(rng)) if self.noisy and rng else self.numpy()
