"""Lets through a hand-written environment's harmless slips, and names the ones that break the API."""

from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium import spaces

from rlbench_cli.errors import UsageError


class Tidy(gym.Wrapper):
    def __init__(self, env: gym.Env, name: str) -> None:
        super().__init__(env)
        self.name, self.seen = name, env.observation_space

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict]:
        if seed is not None:  # in case its reset does not call super().reset(seed=seed)
            self.np_random = np.random.default_rng(seed)
        result = self.env.reset(seed=seed, options=options)
        if not (isinstance(result, tuple) and len(result) == 2 and isinstance(result[1], dict | None)):
            raise UsageError(f"reset() of {self.name} must return two values: observation, info.")
        return self._checked(result[0]), result[1]

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict]:
        result = self.env.step(action)
        if not isinstance(result, tuple | list) or len(result) != 5:
            raise UsageError(
                f"step() of {self.name} must return five values: observation, reward, terminated, truncated, info. "
                "Old Gym's `done` becomes `terminated`, or `truncated` if time ran out."
            )
        obs, reward, terminated, truncated, info = result
        return self._checked(obs), float(np.asarray(reward).item()), bool(terminated), bool(truncated), info

    def _checked(self, obs: Any) -> Any:
        space = self.seen
        if isinstance(space, spaces.Box):
            obs = np.asarray(obs)
            if obs.shape == space.shape:
                return obs
            if [n for n in obs.shape if n != 1] != [n for n in space.shape if n != 1]:
                raise UsageError(f"{self.name} returned an observation of shape {obs.shape}, not its {space.shape}.")
            return obs.reshape(space.shape)
        if isinstance(space, spaces.Discrete):
            obs = int(np.asarray(obs).item())
            if not 0 <= obs - int(space.start) < space.n:
                raise UsageError(f"{self.name} returned the observation {obs}, which is outside its {space}.")
        return obs
