"""Replay that stores each frame once, with n-step returns and priorities.

Every environment has a ring of slots. A slot holds an observation's newest frame, so an observation is the
last `stack` slots and its successor is one slot further on. An episode opens with its whole first stack, and
its final observation fills a slot from which no step is taken.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from rlbench_cli.errors import UsageError
from rlbench_cli.ops.jit import kernel
from rlbench_cli.processes import free_memory
from rlbench_cli.replay.sum_tree import find, new_tree, set_weight

NO_STEP, STEP, TERMINAL_STEP = range(3)


class Slots(NamedTuple):
    frames: np.ndarray  # [envs, slots, frame size]
    actions: np.ndarray
    rewards: np.ndarray
    kinds: np.ndarray
    written: np.ndarray  # how many slots each ring has ever been given
    in_episode: np.ndarray
    tree: np.ndarray  # priority^α of each slot that can be sampled
    largest: np.ndarray  # the largest such weight so far, which a new step gets


class Sample(NamedTuple):
    obs: np.ndarray
    actions: np.ndarray
    rewards: np.ndarray  # discounted, over up to n steps
    next_obs: np.ndarray  # after those steps
    discounts: np.ndarray  # what its value counts for: γ^steps, or 0 after a termination
    weights: np.ndarray  # of importance sampling


def replay_bytes(size: int, obs_size: int, dtype: type, stack: int, action_width: int) -> int:
    return size * (obs_size // stack * np.dtype(dtype).itemsize + 4 * action_width + 5 + 32)


class Replay:
    def __init__(self, size: int, envs: int, obs_size: int, dtype: type, stack: int, action_width: int) -> None:
        shape, self.stack = (envs, max(size // envs, 2 * stack + 2)), stack
        count, frame = shape[0] * shape[1], obs_size // stack
        if (needed := replay_bytes(count, obs_size, dtype, stack, action_width)) > (free := free_memory()):
            raise UsageError(
                f"A replay of {size:,} steps needs {needed / 1e9:,.1f} GB of memory, and {free / 1e9:,.1f} GB is free. "
                "Lower algo.buffer_size."
            )
        self.slots = Slots(
            np.zeros((*shape, frame), dtype),
            np.zeros((*shape, action_width), np.float32),
            np.zeros(shape, np.float32),
            np.zeros(shape, np.int8),
            np.zeros(envs, np.int64),
            np.zeros(envs, np.bool_),
            new_tree(count),
            np.ones(1),
        )
        self.frames, self.written = self.slots.frames, self.slots.written  # a run's journal saves the frames
        self.state = {name: array for name, array in self.slots._asdict().items() if name != "frames"}

    def add(self, rollout: tuple[np.ndarray, ...]) -> None:
        _add(self.slots, self.stack, *rollout)

    def sample(
        self, draws: np.ndarray, n: int, gamma: float, beta: float, gather: Callable[[np.ndarray], Any] | None = None
    ) -> tuple[np.ndarray, Sample]:
        """One step from each of len(draws) equal shares of the total priority, and where each is kept.

        `gather` turns places into observations, for a caller that holds a copy of the frames.
        """
        places, ends, *columns = _sample(self.slots, 0 if gather else self.stack, draws, n, gamma, beta)
        sample = Sample(*columns)
        return places, sample._replace(obs=gather(places), next_obs=gather(ends)) if gather else sample

    def prioritize(self, places: np.ndarray, errors: np.ndarray, alpha: float) -> None:
        _prioritize(self.slots.tree, self.slots.largest, places, errors, alpha)


@kernel(inline=True, allocates=False)
def _push(slots: Slots, stack: int, env: int, obs: np.ndarray, part: int) -> None:
    length, size = slots.frames.shape[1:]
    slot = slots.written[env] % length
    frame, source = slots.frames[env, slot], obs[part * size :]
    for i in range(size):
        frame[i] = source[i]
    slots.kinds[env, slot] = NO_STEP
    slots.written[env] += 1
    for lost in range(stack):  # the oldest observations that the overwritten frame was part of
        set_weight(slots.tree, env * length + (slot + lost) % length, 0.0)


@kernel(allocates=False)
def _add(
    slots: Slots,
    stack: int,
    obs: np.ndarray,
    actions: np.ndarray,
    rewards: np.ndarray,
    next_obs: np.ndarray,
    terminated: np.ndarray,
    truncated: np.ndarray,
) -> None:
    length, size = slots.frames.shape[1:]
    for t in range(rewards.shape[0]):
        for env in range(rewards.shape[1]):
            continues = slots.in_episode[env]
            for i in range(obs.shape[2] if t == 0 and continues else 0):  # a resume may have restarted it
                continues &= (
                    obs[t, env, i] == slots.frames[env, (slots.written[env] - stack + i // size) % length, i % size]
                )
            for part in range(0 if continues else stack):
                _push(slots, stack, env, obs[t, env], part)
            slot = (slots.written[env] - 1) % length
            _push(slots, stack, env, next_obs[t, env], stack - 1)
            for i in range(actions.shape[2]):
                slots.actions[env, slot, i] = actions[t, env, i]
            slots.rewards[env, slot] = rewards[t, env]
            slots.kinds[env, slot] = TERMINAL_STEP if terminated[t, env] else STEP
            slots.in_episode[env] = not (terminated[t, env] or truncated[t, env])
            set_weight(slots.tree, env * length + slot, slots.largest[0])


@kernel(inline=True, allocates=False)
def _gather(frames: np.ndarray, stack: int, env: int, newest: int, out: np.ndarray) -> None:
    size = frames.shape[2]
    for part in range(stack):
        slot = newest - stack + 1 + part  # one below zero wraps round, as in Python
        frame, target = frames[env, slot], out[part * size :]
        for i in range(size):
            target[i] = frame[i]


@kernel()
def _sample(slots: Slots, stack: int, draws: np.ndarray, n: int, gamma: float, beta: float) -> tuple[np.ndarray, ...]:
    frames, kinds, rows = slots.frames, slots.kinds, len(draws)
    length, size = frames.shape[1:]
    places, ends = find(slots.tree, draws), np.empty(rows, np.int64)
    obs, next_obs = np.empty((rows, stack * size), frames.dtype), np.empty((rows, stack * size), frames.dtype)
    actions = np.empty((rows, slots.actions.shape[2]), np.float32)
    rewards, discounts, weights = np.empty(rows, np.float32), np.empty(rows, np.float32), np.empty(rows, np.float32)
    priorities, least = slots.tree[len(slots.tree) // 2 :], np.inf
    for place in places:
        least = min(least, priorities[place])
    for row in range(rows):
        env, slot = divmod(places[row], length)
        rewards[row], discounts[row] = 0, 1
        weights[row] = (least / priorities[places[row]]) ** beta if beta else 1  # (N·P)^-β, over the batch's largest
        _gather(frames, stack, env, slot, obs[row])
        for i in range(actions.shape[1]):
            actions[row, i] = slots.actions[env, slot, i]
        for _ in range(n):
            if kinds[env, slot] == NO_STEP:  # the episode's end, or the newest observation
                break
            rewards[row] += discounts[row] * slots.rewards[env, slot]
            discounts[row] *= gamma if kinds[env, slot] == STEP else 0
            slot = slot + 1 if slot + 1 < length else 0
        _gather(frames, stack, env, slot, next_obs[row])
        ends[row] = env * length + slot
    return places, ends, obs, actions, rewards, next_obs, discounts, weights


@kernel(allocates=False)
def _prioritize(tree: np.ndarray, largest: np.ndarray, places: np.ndarray, errors: np.ndarray, alpha: float) -> None:
    for i in range(len(places)):
        weight = max(abs(errors[i]), 1e-6) ** alpha  # a step with no error must still be seen again
        largest[0] = max(largest[0], weight)
        set_weight(tree, places[i], weight)
