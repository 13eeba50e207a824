"""A torch function over named buffers, run eagerly, as compiled code or as a CUDA graph."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
import torch
from torch import Tensor

from rlbench_cli.engine import aot, cuda
from rlbench_cli.engine.options import Engine

Tensors = dict[str, Tensor]


def leaves(weights: Sequence[Tensor]) -> list[Tensor]:
    return [weight.detach().requires_grad_() for weight in weights]


def flat_gradient(scalar: Tensor, weights: Sequence[Tensor]) -> Tensor:
    return torch.cat([piece.reshape(-1) for piece in torch.autograd.grad(scalar, weights)])


class Program:
    """`function(tensors)` may change its tensors in place, and returns a list of results.

    Its control flow must not depend on the tensors' values, and it draws no random numbers. `calls` and
    `rows` say how often the whole run will call it, and on how many samples. With `calls=0` it is never
    compiled, and its inputs may change shape.
    """

    def __init__(
        self,
        engine: Engine,
        function: Callable[[Tensors], Sequence[Tensor]],
        resident: Tensors,
        calls: int,
        rows: int,
    ) -> None:
        self.engine, self.function, self.tensors = engine, function, dict(resident)
        self.calls, self.rows = calls, rows
        self._views: dict[str, np.ndarray] = {}
        self._run: Callable[[], Sequence[Tensor]] | None = None

    def load(self, **arrays: np.ndarray | Tensor) -> None:
        """Copy inputs into their buffers, which stay at one address."""
        for name, array in arrays.items():
            if name in self._views:
                self._views[name][...] = array  # several times cheaper than Tensor.copy_
            elif name in self.tensors and self.calls:
                self.tensors[name].copy_(torch.as_tensor(array))
            else:
                self.tensors[name] = torch.as_tensor(array).to(self.engine.device, copy=True).contiguous()
                if self.calls and self.engine.device == "cpu":
                    self._views[name] = self.tensors[name].numpy()

    def __call__(self) -> Sequence[Tensor]:
        """The results are valid until the next call."""
        if self._run is None:
            self._run = self._prepare()
        return self._run()

    def _prepare(self) -> Callable[[], Sequence[Tensor]]:
        if not self.engine.should_compile(self.calls, self.rows):
            return partial(self.function, self.tensors)
        names, buffers = list(self.tensors), list(self.tensors.values())

        def positional(*tensors: Tensor) -> Sequence[Tensor]:
            return self.function(dict(zip(names, tensors, strict=True)))

        self.engine.compiled = True
        if self.engine.device == "cpu":
            return aot.compiled(positional, buffers, self.engine)
        return cuda.graphed(positional, buffers)
