"""A stand-in for a slow simulator, in a module of its own so that worker processes import nothing else."""

import time
from typing import Any

import gymnasium as gym


class Slow(gym.Wrapper):
    def step(self, action: Any) -> Any:
        until = time.thread_time() + 1e-3
        while time.thread_time() < until:
            pass
        return self.env.step(action)
