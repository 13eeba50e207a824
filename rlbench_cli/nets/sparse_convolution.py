"""A convolution on the CPU that skips its input's zeros, as torch operators that a compiled update can call."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache
from typing import Any

import numpy as np
import torch
from torch import Tensor

from rlbench_cli.ops import sparse
from rlbench_cli.ops.vectors import as_vectors

WIDEST = 64  # a running sum this wide fills half of AVX2's registers
ROWS_WORTH_A_THREAD = 16

_helpers = ThreadPoolExecutor()


def differences(images: Tensor, background: Tensor, threads: int) -> Tensor:
    """Of bytes with their channels first, as 16-bit integers with their channels last."""
    return torch.ops.rlb.differences(images, background.short(), threads)


def tiled(filters: Tensor) -> Tensor:
    """From [filters, size, size, channels]. The filters, and each row of one, must be whole vectors."""
    width = min(len(filters), WIDEST)
    return filters.reshape(len(filters) // width, width, -1).transpose(1, 2).contiguous()


def convolve(x: Tensor, tiles: Tensor, bias: Tensor, window: tuple[int, int, int], threads: int) -> Tensor:
    """`window` is a height, a width and a stride. Channels come last.

    Where `x` is zero it gets no gradient, as it would not behind a ReLU.
    """
    learning = x.requires_grad or tiles.requires_grad or bias.requires_grad
    return (_Convolution.apply if learning else torch.ops.rlb.convolve)(x, tiles, bias, window, threads)


class _Convolution(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, tiles: Tensor, bias: Tensor, *settings: Any) -> Tensor:
        ctx.save_for_backward(x, tiles)
        ctx.settings = settings
        return torch.ops.rlb.convolve(x, tiles, bias, *settings)

    @staticmethod
    def backward(ctx: Any, dy: Tensor) -> Any:
        dx, dtiles = torch.ops.rlb.convolve_back(*ctx.saved_tensors, dy, *ctx.settings)
        return dx if ctx.needs_input_grad[0] else None, dtiles, dy.sum((0, 1, 2)), None, None


def _operator(schema: str, results: Callable[..., Any]) -> Callable[[Callable[..., None]], None]:
    """`results` makes the tensors, which is all that tracing needs. The decorated function fills them, as arrays."""

    def define(fill: Callable[..., None]) -> None:
        def run(*inputs: Any) -> Any:
            made = results(*inputs)
            parts = *inputs, *(made if isinstance(made, tuple) else [made])
            fill(*(part.contiguous().numpy(force=True) if isinstance(part, Tensor) else part for part in parts))
            return made

        name = "rlb::" + fill.__name__.lstrip("_")
        torch.library.define(name, schema)
        torch.library.impl(name, "CPU", run)
        torch.library.impl(name, "Meta", results)

    return define


@_operator(
    "(Tensor images, Tensor background, int threads) -> Tensor",
    lambda images, background, _: background.new_empty(len(images), *images.shape[2:], len(background)),
)
def _differences(images: np.ndarray, background: np.ndarray, threads: int, result: np.ndarray) -> None:
    _share(lambda rows: sparse.subtract(images[rows], background, result[rows]), len(images), threads)


def _outputs(x: Tensor, tiles: Tensor, bias: Tensor, window: list[int], threads: int) -> Tensor:
    height, width, stride = window
    return bias.new_empty(len(x), (x.shape[1] - height) // stride + 1, (x.shape[2] - width) // stride + 1, len(bias))


@_operator("(Tensor x, Tensor tiles, Tensor bias, int[] window, int threads) -> Tensor", _outputs)
def _convolve(
    x: np.ndarray, tiles: np.ndarray, bias: np.ndarray, window: list[int], threads: int, y: np.ndarray
) -> None:
    _share(lambda rows: sparse.multiply(*_operands(x[rows], window, tiles, bias, y[rows])), len(x), threads)


def _gradients(x: Tensor, tiles: Tensor, dy: Tensor, window: list[int], threads: int) -> tuple[Tensor, Tensor]:
    return dy.new_zeros(x.shape if x.is_floating_point() else (len(x), 0)), dy.new_zeros(tiles.shape)


@_operator("(Tensor x, Tensor tiles, Tensor dy, int[] window, int threads) -> (Tensor, Tensor)", _gradients)
def _convolve_back(
    x: np.ndarray,
    tiles: np.ndarray,
    dy: np.ndarray,
    window: list[int],
    threads: int,
    dx: np.ndarray,
    dtiles: np.ndarray,
) -> None:
    def work(rows: slice) -> np.ndarray:
        mine = np.zeros_like(dtiles) if rows.start else dtiles
        operands = *_operands(x[rows], window, tiles, dy[rows], mine), dx[rows].ravel()
        sparse.add_gradients(*operands)
        return mine

    for others in _share(work, len(x), threads)[1:]:
        dtiles += others


def _share(work: Callable[[slice], Any], rows: int, threads: int) -> list[Any]:
    parts = max(min(threads, rows // ROWS_WORTH_A_THREAD), 1)
    mine, *others = (slice(rows * part // parts, rows * (part + 1) // parts) for part in range(parts))
    started = [_helpers.submit(work, share) for share in others]
    return [work(mine), *(future.result() for future in started)]


def _operands(x: np.ndarray, window: list[int], tiles: np.ndarray, *others: np.ndarray) -> tuple[np.ndarray, ...]:
    width = tiles.shape[2]
    return x.ravel(), *_patches(x.shape, *window, width), *(as_vectors(array, width) for array in (tiles, *others))


@lru_cache(64)
def _patches(shape: tuple[int, ...], height: int, width: int, stride: int, run: int) -> tuple[np.ndarray, np.ndarray]:
    pixels = np.arange(0, np.prod(shape), shape[3]).reshape(shape[:3])
    origins = pixels[:, : shape[1] - height + 1 : stride, : shape[2] - width + 1 : stride]
    return origins.flatten(), (pixels[0, :height, :1] + np.arange(0, width * shape[3], run)).flatten()
