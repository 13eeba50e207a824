"""Stand-ins for users' environments, in a module of their own so that worker processes import nothing else."""

import time
from typing import Any

import gymnasium as gym
from gymnasium import spaces


class Slow(gym.Wrapper):
    def step(self, action: Any) -> Any:
        until = time.thread_time() + 1e-3
        while time.thread_time() < until:
            pass
        return self.env.step(action)


class InParts(gym.ObservationWrapper):
    """A vector observation as a Dict of two vectors and a flag."""

    def __init__(self, env: gym.Env) -> None:
        super().__init__(env)
        whole: Any = env.observation_space
        head, tail = (spaces.Box(whole.low[part], whole.high[part]) for part in (slice(2), slice(2, None)))
        self.observation_space = spaces.Dict(head=head, tail=tail, positive=spaces.Discrete(2))

    def observation(self, observation: Any) -> Any:
        return {"head": observation[:2], "tail": observation[2:], "positive": int(observation[0] > 0)}
