"""The convolutional network of Mnih et al. (2015), from bytes to 512 features."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from rlbench_cli.engine.options import Engine
from rlbench_cli.engine.program import Program, Tensors
from rlbench_cli.nets.mlp import Flat
from rlbench_cli.nets.sparse_convolution import convolve, differences, tiled

CONVOLUTIONS = [(32, 8, 4), (64, 4, 2), (64, 3, 1)]  # filters, size, stride
FEATURES = 512
EACH_IMAGE = 2 * (len(CONVOLUTIONS) + 1)  # weights and biases
UNIT_DIFFERENCE = 32  # grey levels from the background, which most pixels match
ROWS_AT_ONCE = 256
ROWS_WORTH_TILING = 128
MOST_THREADS_FOR_SPARSE = 4  # each keeps a gradient of its own


class CNN(Flat):
    """One for each image, their features followed by the row's other `numbers`.

    Channels-last throughout, and in bfloat16 where the hardware has it. The parameters stay float32.
    A `background` row is subtracted from the pixels. It is kept among the parameters, and gets no gradient.
    Most inputs of every layer are then zero, and in float32 on a CPU it is `sparse`: it skips them.
    """

    def __init__(
        self,
        images: Sequence[tuple[int, int, int]],
        numbers: int,
        rng: np.random.Generator,
        engine: Engine,
        background: np.ndarray | None = None,
    ) -> None:
        self.images, self.numbers, self.engine = images, numbers, engine
        self.size = FEATURES * len(images) + numbers
        generator = torch.Generator().manual_seed(int(rng.integers(2**63)))
        shapes: list[tuple[int, ...]] = []
        for channels, height, width in images:
            for filters, size, stride in CONVOLUTIONS:
                shapes.append((filters, size, size, channels))
                channels, height, width = filters, (height - size) // stride + 1, (width - size) // stride + 1
            shapes.append((FEATURES, height * width * channels))
        weights = [torch.nn.init.orthogonal_(torch.empty(shape), math.sqrt(2), generator) for shape in shapes]
        parts = [part for weight in weights for part in (weight, torch.zeros(len(weight)))]
        self.areas, self.centred = [math.prod(image) for image in images], background is not None
        if background is not None:
            parts.append(torch.tensor(background[: sum(self.areas)], dtype=torch.float32))
        super().__init__(parts, engine.device)
        self.dtype = torch.bfloat16 if engine.has_bfloat16() else torch.float32
        plain_cpu = engine.device == "cpu" and self.dtype == torch.float32
        stacked = all(channels % 4 == 0 for channels, _, _ in images)  # so a first filter's rows are whole vectors
        self.threads = torch.get_num_threads()
        self.sparse = self.centred and stacked and plain_cpu and self.threads <= MOST_THREADS_FOR_SPARSE
        if self.sparse:  # it takes torch's threads over, for those would spin on the cores while they wait
            torch.set_num_threads(1)
        self._cast = self.flat.to(self.dtype, copy=True)  # what acting reads, at one address for a CUDA graph
        self._programs: dict[int, Program] = {}

    def forward(self, weights: list[Tensor], *inputs: Tensor) -> Any:
        return self._forward(self._arrange(weights, len(inputs[0])), inputs[0])

    def _arrange(self, weights: list[Tensor], rows: int) -> list[Tensor]:
        """As `see` takes them, for use on so many rows."""
        if not self.sparse:
            return weights
        weights = list(weights)
        for first in range(0, EACH_IMAGE * len(self.images), EACH_IMAGE):
            filters, bias, next_filters, next_bias = weights[first : first + 4]
            weights[first] = filters / UNIT_DIFFERENCE
            weights[first + 3] = next_bias + (next_filters * bias.relu()).sum((1, 2, 3))
        ranks = (4, 2) if rows >= ROWS_WORTH_TILING else (4,)  # the filters, and the last layer's large matrix
        return [tiled(part) if part.ndim in ranks else part for part in weights]

    def _forward(self, weights: list[Tensor], rows: Tensor) -> Tensor:
        if len(self.images) == 1 and not self.numbers:
            return self.see(weights, [rows])
        *pixels, rest = rows.split([*self.areas, 4 * self.numbers], 1)
        numbers = [rest.flatten().clone().view(torch.float32).view(-1, self.numbers)] if self.numbers else []
        return torch.cat([self.see(weights, pixels), *numbers], 1)

    def see(self, weights: list[Tensor], pixels: Sequence[Tensor]) -> Tensor:
        tower, features = self._sparse_tower if self.sparse else self._tower, []
        for i, (part, shape) in enumerate(zip(pixels, self.images, strict=True)):
            background = weights[-1].detach().split(self.areas)[i].view(shape) if self.centred else None
            features.append(tower(weights[EACH_IMAGE * i : EACH_IMAGE * (i + 1)], part.reshape(-1, *shape), background))
        return torch.cat(features, 1) if features[1:] else features[0]

    def _tower(self, weights: list[Tensor], image: Tensor, background: Any) -> Tensor:
        weights, x = [weight.to(self.dtype) for weight in weights], image.to(self.dtype)
        x = x - background.to(self.dtype) if self.centred else x
        x = x.contiguous(memory_format=torch.channels_last) / (UNIT_DIFFERENCE if self.centred else 255)
        for layer, (_, _, stride) in enumerate(CONVOLUTIONS):
            x = functional.conv2d(x, weights[2 * layer].permute(0, 3, 1, 2), weights[2 * layer + 1], stride).relu()
        return functional.linear(x.permute(0, 2, 3, 1).flatten(1), *weights[-2:]).relu().float()

    def _sparse_tower(self, weights: list[Tensor], image: Tensor, background: Any) -> Tensor:
        """The same function. What the first layer makes of bare background has moved into the second one's bias,
        which leaves zeros there too."""
        x = differences(image, background, self.threads)
        for layer, (_, size, stride) in enumerate(CONVOLUTIONS):
            x = convolve(x, weights[2 * layer], weights[2 * layer + 1], (size, size, stride), self.threads).relu()
            x = x if layer else x - weights[1].relu()
        if weights[-2].ndim == 2:
            return functional.linear(x.flatten(1), *weights[-2:]).relu()
        return convolve(x, weights[-2], weights[-1], (x.shape[1], x.shape[2], 1), self.threads).flatten(1).relu()

    def reader(self) -> Callable[[np.ndarray], np.ndarray]:
        """Rows of pixels to features, with the weights as they are now."""
        self._arranged, self._rows_read = self._arrange(self.unflatten(self._cast.copy_(self.flat)), 0), 0
        return self._read

    def _read(self, rows: np.ndarray) -> np.ndarray:
        if len(rows) > ROWS_AT_ONCE:
            return np.concatenate([self._read(rows[i : i + ROWS_AT_ONCE]) for i in range(0, len(rows), ROWS_AT_ONCE)])
        if self._rows_read < ROWS_WORTH_TILING <= self._rows_read + len(rows):
            self._arranged = self._arrange(self.unflatten(self._cast), ROWS_WORTH_TILING)
        self._rows_read += len(rows)
        if len(rows) not in self._programs:  # a CUDA graph for each size; on the CPU a compile gains nothing
            calls = int(self.engine.device != "cpu")
            self._programs[len(rows)] = Program(self.engine, self._features, {}, calls, len(rows))
        program = self._programs[len(rows)]
        program.load(rows=rows)
        return program()[0].numpy(force=True)

    def _features(self, tensors: Tensors) -> list[Tensor]:
        return [self._forward(self._arranged, tensors["rows"])]
