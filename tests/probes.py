"""Tiny environments whose values and best actions are known."""

import ctypes
import multiprocessing
import os
import random
import time
from pathlib import Path

import gymnasium as gym
import numpy as np
from gymnasium import spaces

from rlbench_cli.envs.finite.textbook import TableEnv


class Forever(TableEnv):
    """One state and a reward of 1. Only the time limit ends it, so its value is 1 / (1 - γ)."""

    def __init__(self, terminates=False):
        super().__init__({0: {action: [(1.0, 0, 1.0, terminates)] for action in range(2)}}, [0])


class Fork(TableEnv):
    """Action 0 pays 0.3 at once. Action 1 leads to state 1 or 2, where action 0 or 1 (that order) pays 1."""

    def __init__(self, unit=1.0):
        win, lose = [(1.0, 0, unit, True)], [(1.0, 0, 0.0, True)]
        first = {0: [(1.0, 0, 0.3 * unit, True)], 1: [(0.5, 1, 0.0, False), (0.5, 2, 0.0, False)]}
        super().__init__({0: first, 1: {0: win, 1: lose}, 2: {0: lose, 1: win}}, [0, 1, 2])


class Aim(gym.Env):
    """One step. The best action is 11 after seeing 0 and 13 after seeing 1."""

    observation_space, action_space = spaces.Box(0, 1, (1,)), spaces.Box(10, 14, (1,))

    def __init__(self, unit=1.0):
        self.unit = unit

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.seen = np.array([self.np_random.integers(2)], np.float32)
        return self.seen, {}

    def step(self, action):
        return self.seen, -self.unit * abs(float(action[0] - 11 - 2 * self.seen[0])), True, False, {}


class Lottery(gym.Env):
    """One step, whatever the action. Every tenth episode pays 10, so the value is 1 although the median is 0."""

    observation_space = spaces.Box(0, 1, (1,))

    def __init__(self, continuous=False):
        self.action_space, self.draws = spaces.Box(-1, 1, (1,)) if continuous else spaces.Discrete(1), 0

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return np.ones(1, np.float32), {}

    def step(self, action):
        self.draws += 1
        return np.ones(1, np.float32), 10.0 * (self.draws % 10 == 0), True, False, {}


class Drift(gym.Env):
    """`Forever`, with a continuous action."""

    observation_space = action_space = spaces.Box(-1, 1, (1,))

    def __init__(self, terminates=False):
        self.terminates = terminates

    def reset(self, *, seed=None, options=None):
        return [0], {}

    def step(self, action):
        return [0], 1, self.terminates, False, {}


SPACES = {
    "box": spaces.Box(-1, 1, (2,)),
    "grid": spaces.Box(-3, 5, (2, 2), np.float64),
    "unbounded": spaces.Box(-np.inf, np.inf, (2,)),
    "half_bounded": spaces.Box(0, np.inf, (2,)),
    "whole": spaces.Box(0, 3, (2,), np.int32),
    "scalar": spaces.Box(0.1, 0.3, ()),
    "discrete": spaces.Discrete(3, start=-1),
    "multi_discrete": spaces.MultiDiscrete([[2, 3]], start=[[5, -1]]),
    "multi_binary": spaces.MultiBinary(3),
    "tuple": spaces.Tuple([spaces.Discrete(2), spaces.Discrete(3, start=1)]),
    "dict": spaces.Dict({"a": spaces.Box(0, 1, (2,)), "b": spaces.Discrete(2)}),
    "image": spaces.Box(0, 255, (8, 8, 3), np.uint8),
    "small_ints": spaces.MultiDiscrete([100, 100], np.int8, start=[-50, 0]),
    "bools": spaces.Box(0, 1, (2,), bool),
    "half_floats": spaces.Box(-0.1, 0.7, (2,), np.float16),
    "pinned": spaces.Box(np.array([1, -2], "f"), np.array([1, 2], "f")),
    "binary_grid": spaces.MultiBinary((2, 2)),
    "cameras": spaces.Dict(
        front=spaces.Box(0, 255, (36, 40, 3), np.uint8),
        wrist=spaces.Tuple([spaces.Box(0, 1, (38, 38)), spaces.Discrete(3, start=2)]),
        joints=spaces.Box(-np.inf, np.inf, (2,)),
    ),
    "sequence": spaces.Sequence(spaces.Discrete(2)),
}


class Spaces(gym.Env):
    def __init__(self, obs="box", act="box"):
        self.observation_space, self.action_space = SPACES[obs], SPACES[act]

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return self.observation_space.sample(), {}

    def step(self, action):
        assert self.action_space.contains(np.asarray(action) if self.action_space.shape == () else action), action
        return self.observation_space.sample(), self.np_random.random(), False, False, {}


class Counter(gym.Env):
    """Shows and pays the time in its episode, in one reused array. It can go wrong at its nth step."""

    observation_space, action_space = spaces.Box(0, np.inf, (1,)), spaces.Discrete(2)

    def __init__(self, ends=3, fault=None, at=0, noisy=False, forgetful=False):
        self.ends, self.fault, self.at, self.noisy = ends, fault, at, noisy
        self.time, self.steps = np.zeros(1, np.float32), 0
        self.bonus = forgetful * np.random.default_rng().random()  # which no replay gives again

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.time[0] = 0
        return self.time, {}

    def step(self, action):
        self.time += 1
        self.steps += 1
        fault = self.fault if self.steps == self.at else None
        if fault == "raise":
            raise ZeroDivisionError("the user's own bug")
        if fault == "exit":
            os._exit(1)
        if fault == "segfault":
            ctypes.string_at(0)
        if fault == "hang":
            Path("held").touch()
            while True:
                ctypes.PyDLL(None).sleep(600)  # holding the GIL, as a stuck simulator would
        reward = {"reward": np.nan, "huge": 1e30}.get(
            fault, self.time[0] + self.bonus + self.noisy * np.random.random()
        )
        return np.full(1, np.inf) if fault == "obs" else self.time, reward, self.time[0] >= self.ends, False, {}


class Season(gym.Env):
    """Shows the day, of 20 that it counts itself. Its pay grows with each reset, so a lost restart would show."""

    observation_space, action_space = spaces.Box(0, 20, (1,)), spaces.Discrete(2)
    year = 0

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.day, self.year = 0, self.year + 1
        return np.zeros(1, np.float32), {}

    def step(self, action):
        self.day += 1
        return np.full(1, self.day, np.float32), float(self.year + action), self.day == 20, False, {}


class Sloppy(gym.Env):
    """Forgets to seed itself, and returns lists and arrays. `broken` names a real break of the API."""

    observation_space, action_space = spaces.Box(-9, 9, (2,)), spaces.Discrete(2)

    def __init__(self, broken=None):
        self.broken = broken
        if broken == "range":
            self.observation_space = spaces.Discrete(4)

    def look(self):
        return {"shape": [0, 0, 0], "range": 4}.get(self.broken, [[self.np_random.random(), 1]])

    def reset(self, *, seed=None, options=None):
        return self.look() if self.broken == "reset" else (self.look(), {})

    def step(self, action):
        reward = np.array([self.np_random.random() + np.random.random()]) if action else 0
        return (self.look(), reward, 1, {}) if self.broken == "step" else (self.look(), reward, 1, 0, {})


class Light(gym.Env):
    """One step. A picture is bright on the left or the right, and the action on that side pays 1."""

    action_space = spaces.Discrete(2)

    def __init__(self, shape=(36, 40, 3), high=255):
        self.observation_space = spaces.Box(0, high, shape, np.uint8 if high == 255 else np.float32)

    def picture(self, side):
        pixels = np.zeros_like(self.observation_space.high)
        half = pixels.shape[1] // 2
        pixels[:, half * side : half * side + half] = self.observation_space.high.max()
        return pixels

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.side = int(self.np_random.integers(2))
        return self.picture(self.side), {}

    def step(self, action):
        return self.picture(self.side), float(action == self.side), True, False, {}


class Slider(Light):
    """`Light`, with a continuous action that pays for its distance towards the bright side."""

    action_space = spaces.Box(-1, 1, (1,))

    def step(self, action):
        return self.picture(self.side), float(action[0]) * (2 * self.side - 1), True, False, {}


class Switch(gym.Env):
    """One step. Half of the action must match `Light`'s picture, and half a number beside it."""

    action_space = spaces.Discrete(4)

    def __init__(self):
        self.lamp = Light()
        self.observation_space = spaces.Dict(camera=self.lamp.observation_space, contrary=spaces.Box(0, 500, (1,)))

    def reset(self, *, seed=None, options=None):
        self.contrary = int(self.np_random.integers(2))
        return {"camera": self.lamp.reset(seed=seed)[0], "contrary": [500 * self.contrary], "unused": None}, None

    def step(self, action):
        seen, *_ = self.lamp.step(action)
        reward = (action // 2 == self.lamp.side) + (action % 2 == self.contrary)
        return {"camera": seen, "contrary": 0}, reward, True, False, {"is_success": reward == 2}


class Dice(gym.Env):
    """Draws from both global generators, and its reset takes no arguments."""

    observation_space, action_space = spaces.Box(0, 1, (2,)), spaces.Discrete(2)

    def __init__(self):
        self.bias = np.random.random()

    def reset(self):
        return (np.random.random(), random.random()), {}

    def step(self, action):
        return (np.random.random(), random.random()), self.bias + action * random.random(), random.random() < 0.1, 0, {}


class AllLegal(gym.Wrapper):
    def action_masks(self):
        return np.ones(self.action_space.n, bool)


class Locking(gym.Wrapper):
    """Keeps a lock for good, as tqdm does inside a compile."""

    def __init__(self, env):
        super().__init__(env)
        Locking.lock = multiprocessing.Lock()


class Gate(gym.Wrapper):
    """While a file named `hold` exists, slows to a crawl after its 700th step and says so with `held`."""

    steps = 0

    def step(self, action):
        self.steps += 1
        if self.steps > 700 and Path("hold").exists():
            Path("held").touch()
            time.sleep(0.01)
        return self.env.step(action)


gym.register("Forever-v0", Forever, max_episode_steps=5)
gym.register("Fork-v0", Fork)
gym.register("Aim-v0", Aim)
gym.register("Spaces-v0", Spaces, max_episode_steps=7)
gym.register("Sloppy-v0", Sloppy)
gym.register("Light-v0", Light)
gym.register("Counter-v0", Counter)
