"""The product of an image's patches with a matrix, and its gradients, at the cost of the nonzero inputs alone.

A patch is runs of numbers in the flat input: run s of patch p starts at `origins[p] + offsets[s]`. The matrix is in
square tiles, [block of outputs, run, place in the run], that fit the fastest cache. Each of those is a vector.
"""

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from rlbench_cli.ops.jit import kernel
from rlbench_cli.ops.vectors import add_scaled, dot, load, nonzero_bits, store

PATCHES_AT_ONCE = 256


@kernel(allocates=False)
def subtract(images: np.ndarray, background: np.ndarray, differences: np.ndarray) -> None:
    """From bytes with their channels first, into integers with their channels last."""
    channels, height, width = background.shape
    for row in range(len(images)):
        for channel in range(channels):
            for y in range(height):
                for x in range(width):
                    differences[row, y, x, channel] = images[row, channel, y, x] - background[channel, y, x]


@kernel(allocates=False)
def multiply(
    x: np.ndarray, origins: np.ndarray, offsets: np.ndarray, tiles: np.ndarray, bias: np.ndarray, y: np.ndarray
) -> None:
    """Each patch's result is independent of the others."""
    blocks, width = len(bias), y.itemsize // 4
    for first in range(0, len(origins), PATCHES_AT_ONCE):
        for tile in range(blocks * len(offsets)):
            block, run = divmod(tile, len(offsets))
            for patch in range(first, min(first + PATCHES_AT_ONCE, len(origins))):
                start = origins[np.uint64(patch)] + offsets[np.uint64(run)]
                bits = nonzero_bits(x, start, tiles)
                if bits or not run:
                    total = load(y, patch * blocks + block) if run else load(bias, block)
                    while bits:
                        k = trailing_zeros(bits)
                        bits &= bits - 1
                        total = add_scaled(total, x[np.uint64(start + k)], load(tiles, tile * width + k))
                    store(y, patch * blocks + block, total)


@kernel(allocates=False)
def add_gradients(
    x: np.ndarray,
    origins: np.ndarray,
    offsets: np.ndarray,
    tiles: np.ndarray,
    dy: np.ndarray,
    dtiles: np.ndarray,
    dx: np.ndarray,
) -> None:
    """`dx` gets nothing where x is zero, and may be empty."""
    blocks, width = len(dy) // len(origins), dy.itemsize // 4
    for first in range(0, len(origins), PATCHES_AT_ONCE):
        for tile in range(blocks * len(offsets)):
            block, run = divmod(tile, len(offsets))
            for patch in range(first, min(first + PATCHES_AT_ONCE, len(origins))):
                start = origins[np.uint64(patch)] + offsets[np.uint64(run)]
                bits = nonzero_bits(x, start, tiles)
                if bits:
                    slope = load(dy, patch * blocks + block)
                    while bits:
                        k = trailing_zeros(bits)
                        bits &= bits - 1
                        row, place = tile * width + k, np.uint64(start + k)
                        store(dtiles, row, add_scaled(load(dtiles, row), x[place], slope))
                        if len(dx):
                            dx[place] += dot(slope, load(tiles, row))
