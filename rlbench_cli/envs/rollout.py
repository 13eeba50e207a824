"""Transitions from a batch of environments. Arrays are [steps, envs, ...]."""

from typing import NamedTuple

import numpy as np


class Rollout(NamedTuple):
    obs: np.ndarray
    actions: np.ndarray  # as the policy chose them, before scaling and clipping
    rewards: np.ndarray  # the environment's own
    next_obs: np.ndarray  # at an episode's end, its final observation and not the next one's first
    terminated: np.ndarray
    truncated: np.ndarray

    @classmethod
    def zeros(cls, steps: int, envs: int, obs_size: int, action_width: int) -> "Rollout":
        return cls(
            np.zeros((steps, envs, obs_size), np.float32),
            np.zeros((steps, envs, action_width), np.float32),
            np.zeros((steps, envs)),
            np.zeros((steps, envs, obs_size), np.float32),
            np.zeros((steps, envs), np.bool_),
            np.zeros((steps, envs), np.bool_),
        )

    def head(self, steps: int) -> "Rollout":
        return Rollout(*(column[:steps] for column in self))
