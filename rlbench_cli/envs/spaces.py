"""Gymnasium's spaces to the flat float32 rows that networks read and write, and back."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from gymnasium import Space, spaces

from rlbench_cli.errors import NotFiniteError, UsageError

SMALLEST_IMAGE, LARGEST_IMAGE = 36, 256  # a side; the CNN's filters need the first


class Observations:
    """Boxes are flattened, discrete values one-hot, and tuples and dicts joined. Images stay bytes, channels first."""

    image: tuple[int, int, int] | None = None
    dtype: type = np.float32

    def __init__(self, space: Space, stack: int = 1) -> None:
        if not space.is_np_flattenable:
            raise UsageError(f"Observations must have a fixed size, and {space} does not.")
        self.space, self.size = space, spaces.flatdim(space)
        self.stack = stack  # successive observations share all but one of so many frames
        self.is_vector = isinstance(space, spaces.Box) and len(space.shape) == 1
        self.encode: Callable[[Any], Any] = np.asarray if self.is_vector else partial(spaces.flatten, space)
        if isinstance(space, spaces.Box) and space.is_bounded():
            self._read_as_image(space)

    def _read_as_image(self, space: spaces.Box) -> None:
        sides = [axis for axis, size in enumerate(space.shape) if size >= SMALLEST_IMAGE]
        low, high = float(space.low.min()), float(space.high.max())
        if len(sides) != 2 or not (space.dtype == np.uint8 or (low, high) in [(0, 1), (0, 255), (-1, 1)]):
            return
        height, width = (space.shape[axis] for axis in sides)
        if height * width > LARGEST_IMAGE**2:
            raise UsageError(
                f"Images of {height}×{width} pass the limit of {LARGEST_IMAGE}×{LARGEST_IMAGE}. "
                "Add 'wrappers=[{ResizeObservation:{shape:[84,84]}}]'."
            )

        def encode(pixels: Any) -> np.ndarray:
            if (low, high) != (0, 255) or np.asarray(pixels).dtype != np.uint8:
                if not np.isfinite(pixels).all():
                    raise NotFiniteError("An observation")
                pixels = np.clip((np.asarray(pixels) - low) * (255 / (high - low)), 0, 255).round()
            return np.moveaxis(pixels, sides, (-2, -1)).astype(np.uint8, copy=False).ravel()

        self.image, self.dtype, self.encode = (self.size // (height * width), height, width), np.uint8, encode


class Actions:
    """A row holds one index for each discrete choice, or continuous values where ±1 are the bounds."""

    def __init__(self, space: Space) -> None:
        self.space = space
        self.choices = np.zeros(0, np.int64)
        self.decode: Callable[[np.ndarray], Any]  # rows to a sequence of valid actions
        if isinstance(space, spaces.Discrete):
            self.choices, start = np.array([space.n], np.int64), int(space.start)
            self.decode = lambda rows: [int(index) + start for (index,) in rows.tolist()]
        elif isinstance(space, spaces.MultiDiscrete):
            self.choices = space.nvec.astype(np.int64).ravel()
            self.decode = lambda rows: rows.astype(space.dtype).reshape(-1, *space.shape) + space.start
        elif isinstance(space, spaces.MultiBinary):
            self.choices = np.full(spaces.flatdim(space), 2)
            self.decode = lambda rows: rows.astype(space.dtype).reshape(-1, *space.shape)
        elif isinstance(space, spaces.Box):
            self.decode = _box_decoder(space)
            self._limit = np.where(_bounded(space).ravel(), 1, np.inf).astype(np.float32)
        else:
            raise UsageError(f"Actions must be Discrete, Box, MultiDiscrete or MultiBinary, not {space}.")
        self.discrete, self._offsets = len(self.choices) > 0, np.cumsum(self.choices) - self.choices
        self.width = len(self.choices) or spaces.flatdim(space)  # of a row
        self.outputs = int(self.choices.sum()) or self.width  # of a policy network

    def features(self, rows: np.ndarray) -> np.ndarray:
        """Actions as a network's input: one-hot, or clipped as the environment received them."""
        if not self.discrete:
            return np.clip(rows, -self._limit, self._limit)
        marks = np.zeros((len(rows), self.outputs), np.float32)
        np.put_along_axis(marks, rows.astype(np.int64) + self._offsets, 1, 1)
        return marks


def _bounded(space: spaces.Box) -> np.ndarray:
    # A bound near its dtype's limit is a way to write "none", and such a dimension is not rescaled.
    return (np.abs(space.low.astype(np.float64)) < 1e9) & (np.abs(space.high.astype(np.float64)) < 1e9)


def _box_decoder(space: spaces.Box) -> Callable[[np.ndarray], np.ndarray]:
    low, high, bounded = space.low.astype(np.float64), space.high.astype(np.float64), _bounded(space)
    lower, upper = np.where(bounded, low, -1), np.where(bounded, high, 1)
    centre, radius = (upper + lower) / 2, (upper - lower) / 2
    whole = not np.issubdtype(space.dtype, np.floating)

    def decode(rows: np.ndarray) -> np.ndarray:
        actions = np.minimum(np.maximum(centre + radius * rows.reshape(-1, *space.shape), low), high)
        return (actions.round() if whole else actions).astype(space.dtype)

    return decode


class StateIndex(Observations):
    """A discrete observation as one number, for a table. Tuples, dicts and integer boxes count as discrete."""

    def __init__(self, space: Space) -> None:
        self.space, self.size, self.is_vector = space, 1, False
        self.count, self.encode = _indexer(space)


def _cells(low: np.ndarray, high: np.ndarray) -> dict[Any, Space]:
    return {at: spaces.Discrete(int(high[at]) - int(first) + 1, start=int(first)) for at, first in np.ndenumerate(low)}


def _indexer(space: Space) -> tuple[int, Callable[[Any], int]]:
    """The number of values in a space, and the position of one among them. TypeError if it is not discrete."""
    if isinstance(space, spaces.Discrete):
        start, count = int(space.start), int(space.n)

        def position(value: Any) -> int:
            if not 0 <= (index := int(value) - start) < count:  # kernels do not check their indices
                raise UsageError(f"An observation holds {value}, which is outside its {space}.")
            return index

        return count, position
    parts: dict[Any, Space]
    if isinstance(space, spaces.Tuple | spaces.Dict):
        parts = dict(space.spaces) if isinstance(space, spaces.Dict) else dict(enumerate(space.spaces))
    elif isinstance(space, spaces.MultiDiscrete):
        parts = _cells(space.start, space.start + space.nvec - 1)
    elif isinstance(space, spaces.MultiBinary):
        parts = _cells(np.zeros(space.shape), np.ones(space.shape))
    elif isinstance(space, spaces.Box) and np.issubdtype(space.dtype, np.integer) and space.is_bounded():
        parts = _cells(space.low, space.high)
    else:
        raise TypeError(f"{space} is not discrete")
    digits = [(key, *_indexer(part)) for key, part in parts.items()]

    def encode(value: Any) -> int:
        value, index = np.asarray(value) if space.shape is not None else value, 0
        for key, count, position in digits:
            index = index * count + position(value[key])
        return index

    return math.prod(count for _, count, _ in digits), encode
