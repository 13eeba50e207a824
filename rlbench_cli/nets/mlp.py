"""Networks whose parameters are one flat vector."""

import copy
import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from itertools import pairwise
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor

from rlbench_cli.ops import dense

WIDE = 128


class Flat(ABC):
    def __init__(self, parts: list[Tensor], device: str) -> None:
        self.shapes = [part.shape for part in parts]
        self.flat = torch.cat([part.reshape(-1) for part in parts]).to(device)

    def unflatten(self, flat: Tensor) -> list[Tensor]:
        parts = flat.split([shape.numel() for shape in self.shapes])
        return [part.view(shape) for part, shape in zip(parts, self.shapes, strict=True)]

    @abstractmethod
    def forward(self, weights: list[Tensor], *inputs: Tensor) -> Any: ...

    def twin(self) -> Self:
        """The same network with a copy of the parameters, to be a target."""
        twin = copy.copy(self)
        twin.flat = self.flat.clone()
        return twin


class Scalar(Flat):
    """One number to learn."""

    def __init__(self, value: float, device: str) -> None:
        super().__init__([torch.tensor(value)], device)

    def forward(self, weights: list[Tensor], *inputs: Tensor) -> Any:
        return weights[0]


class MLP(Flat):
    """Orthogonal weights (gain √2, and `head_gain` for the last layer) and zero biases.

    `extra` values are appended as one more parameter, for a subclass to use.
    """

    bfloat16 = False  # whether a loss multiplies by the wide layers' weights at that precision

    def __init__(
        self,
        sizes: Sequence[int],
        activation: str,
        rng: np.random.Generator,
        device: str,
        head_gain: float = 1.0,
        extra: Sequence[float] = (),
    ) -> None:
        self.sizes, self.relu = np.array(sizes, np.int64), activation == "relu"
        generator = torch.Generator().manual_seed(int(rng.integers(2**63)))
        gains = [math.sqrt(2)] * (len(sizes) - 2) + [head_gain]
        parts = []
        for gain, (inputs, outputs) in zip(gains, pairwise(sizes), strict=True):
            parts += [
                torch.nn.init.orthogonal_(torch.empty(inputs, outputs), gain, generator),
                torch.zeros(outputs),
            ]
        super().__init__(parts + ([torch.tensor(extra)] if extra else []), device)

    def forward(self, weights: list[Tensor], *inputs: Tensor) -> Any:
        (x,), layers = inputs, len(self.sizes) - 1
        for layer in range(layers):
            matrix, bias = weights[2 * layer : 2 * layer + 2]
            if self.bfloat16 and min(matrix.shape) >= WIDE:
                x = (x.bfloat16() @ matrix.bfloat16()).float() + bias
            else:
                x = torch.addmm(bias, x, matrix)
            if layer < layers - 1:
                x = x.relu() if self.relu else x.tanh()
        return x

    def numpy(self) -> np.ndarray:
        """On the CPU a view of the parameters; else a copy."""
        return self.flat.numpy() if self.flat.is_cpu else self.flat.cpu().numpy()

    def predict(self, rows: np.ndarray) -> np.ndarray:
        """The last layer's outputs, with no gradient and no torch."""
        return dense.forward(self.numpy(), self.sizes, self.relu, rows)
