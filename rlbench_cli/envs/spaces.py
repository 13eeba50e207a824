"""Gymnasium's spaces to the flat float32 rows that networks read and write, and back."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from gymnasium import Space, spaces

from rlbench_cli.errors import UsageError


class Observations:
    """Boxes are flattened, discrete values one-hot, and tuples and dicts joined."""

    def __init__(self, space: Space) -> None:
        if not space.is_np_flattenable:
            raise UsageError(f"Observations must have a fixed size, and {space} does not.")
        if isinstance(space, spaces.Box) and len(space.shape) == 3 and space.dtype == np.uint8:
            raise UsageError(f"Learning from images ({space}) is not supported: use a state vector.")
        self.space, self.size = space, spaces.flatdim(space)
        self.is_vector = isinstance(space, spaces.Box) and len(space.shape) == 1
        self.encode: Callable[[Any], Any] = np.asarray if self.is_vector else partial(spaces.flatten, space)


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
        else:
            raise UsageError(f"Actions must be Discrete, Box, MultiDiscrete or MultiBinary, not {space}.")
        self.discrete = len(self.choices) > 0
        self.width = len(self.choices) or spaces.flatdim(space)  # of a row
        self.outputs = int(self.choices.sum()) or self.width  # of a policy network


def _box_decoder(space: spaces.Box) -> Callable[[np.ndarray], np.ndarray]:
    low, high = space.low.astype(np.float64), space.high.astype(np.float64)
    # A bound near its dtype's limit is a way to write "none", and such a dimension is not rescaled.
    bounded = (np.abs(low) < 1e9) & (np.abs(high) < 1e9)
    lower, upper = np.where(bounded, low, -1), np.where(bounded, high, 1)
    centre, radius = (upper + lower) / 2, (upper - lower) / 2
    whole = not np.issubdtype(space.dtype, np.floating)

    def decode(rows: np.ndarray) -> np.ndarray:
        actions = np.minimum(np.maximum(centre + radius * rows.reshape(-1, *space.shape), low), high)
        return (actions.round() if whole else actions).astype(space.dtype)

    return decode
