"""Environments that step together under a policy, reset themselves, and can be put back mid-episode."""

import json
import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from rlbench_cli.envs.ledger import LENGTH, RETURN, STEP, Ledger
from rlbench_cli.envs.rollout import Rollout
from rlbench_cli.envs.spaces import Observations
from rlbench_cli.envs.stepper import Stepper, find_twin
from rlbench_cli.envs.task import Task
from rlbench_cli.errors import NotFiniteError
from rlbench_cli.ops.dense import Actor, act
from rlbench_cli.ops.jit import kernel
from rlbench_cli.seeds import Streams

LONGEST_RESTORABLE_EPISODE = 100_000


class EnvBatch:
    def __init__(
        self, task: Task, count: int, streams: Streams, ledger: Ledger, threads: int, observations: Observations
    ) -> None:
        self.task, self.ledger, self.count, self.observations = task, ledger, count, observations
        self.envs = [task.make() for _ in range(count)]
        self.obs = np.zeros((count, observations.size), np.float32)
        self.returns = np.zeros(count)  # of the episodes in flight
        self.lengths = np.zeros(count, np.int64)
        # Each episode's actions so far, and its generator as it was before the reset (None for the first).
        kept = min(task.time_limit or LONGEST_RESTORABLE_EPISODE, LONGEST_RESTORABLE_EPISODE)
        self._history = np.zeros((count, kept, task.actions.width), np.float32)
        self._generators: list[Any] = [None] * count
        self._seeds = streams.env_seeds(count)
        for index, env in enumerate(self.envs):
            self.obs[index] = observations.encode(env.reset(seed=self._seeds[index])[0])
        self.fast = Stepper(twin, task, self.envs, threads) if (twin := find_twin(task)) else None

    def collect(self, actor: Actor, noise: np.ndarray, stop_at_end: bool = False) -> Rollout:
        """One step for each row of `noise`, which is [steps, envs, outputs].

        With `stop_at_end`, a batch of one environment stops when its episode does.
        """
        assert self.count == 1 or not stop_at_end
        rollout = Rollout.zeros(len(noise), self.count, self.obs.shape[1], self.task.actions.width)
        if self.fast:
            played, ok = self.fast.play(actor, noise, rollout, self.obs, self.lengths, self._reset, stop_at_end)
        else:
            played, ok = self._play(partial(act, *actor), noise, rollout, stop_at_end)
        return self._enter(rollout, played, ok)

    def step(self, actions: np.ndarray) -> Rollout:
        """One step with given actions, for an agent that chooses them itself."""
        rollout = Rollout.zeros(1, self.count, self.obs.shape[1], self.task.actions.width)
        rollout.actions[0] = actions
        return self._enter(rollout, *self._play(lambda *_: True, rollout.actions, rollout, stop_at_end=False))

    def _enter(self, rollout: Rollout, played: int, ok: bool) -> Rollout:
        """Check what was played, and put it in the ledger."""
        if played < len(rollout.rewards):
            rollout = rollout.head(played)
        episodes, fault = _account(*rollout, self.returns, self.lengths, self._history)
        if fault >= 0:
            source = "An observation" if math.isfinite(rollout.rewards.flat[fault]) else "A reward"
            raise NotFiniteError(f"{source} from {self.task.id}", self.ledger.steps + fault + 1)
        if not ok:
            source = "The policy's output" if np.isfinite(self.obs).all() else f"An observation from {self.task.id}"
            raise NotFiniteError(source, self.ledger.steps + played * self.count + 1)
        self.ledger.add(played * self.count, episodes)
        return rollout

    def _play(
        self, choose: Callable[..., bool], noise: np.ndarray, rollout: Rollout, stop_at_end: bool
    ) -> tuple[int, bool]:
        """The path for any environment: the steps played, and whether the policy stayed finite."""
        decode, encode = self.task.actions.decode, None if self.observations.is_vector else self.observations.encode
        steps = [env.step for env in self.envs]
        # Each observation is written once, to next_obs. Resets go on top, and are sorted out at the end.
        obs, finals, rewards, ok = self.obs, [], [], True
        for t, (noise_now, actions, next_obs) in enumerate(zip(noise, rollout.actions, rollout.next_obs, strict=True)):
            if not (ok := choose(obs, noise_now, actions)):
                break
            obs = next_obs
            for index, action in enumerate(decode(actions)):
                seen, reward, terminated, truncated, _ = steps[index](action)
                obs[index] = encode(seen) if encode else seen
                rewards.append(reward)
                if terminated or truncated:
                    rollout.terminated[t, index], rollout.truncated[t, index] = terminated, truncated
                    finals.append((t, index, obs[index].copy()))
                    obs[index] = self._reset(index)
            if stop_at_end and finals:
                break
        rollout.rewards.flat[: len(rewards)] = rewards
        rollout.obs[0], rollout.obs[1:] = self.obs, rollout.next_obs[:-1]
        self.obs[...] = obs
        for t, index, final in finals:
            rollout.next_obs[t, index] = final
        return len(rewards) // self.count, ok

    def _reset(self, index: int) -> np.ndarray:
        env = self.envs[index]
        self._generators[index] = getattr(getattr(env.np_random, "bit_generator", None), "state", {})
        return self.observations.encode(env.reset()[0])

    def close(self) -> None:
        if self.fast:
            self.fast.close()
        for env in self.envs:
            env.close()

    def save(self) -> dict[str, np.ndarray]:
        return {
            "obs": self.obs,
            "returns": self.returns,
            "lengths": self.lengths,
            "actions": self._history[:, : self.lengths.max()],
            "generators": np.array(json.dumps(self._generators, default=np.ndarray.tolist)),
        }

    def restore(self, saved: dict[str, np.ndarray]) -> None:
        """Replay each episode in flight. One that does not end up where it was starts afresh."""
        for index, generator in enumerate(json.loads(saved["generators"].item())):
            env, length = self.envs[index], int(saved["lengths"][index])
            if generator:
                env.np_random.bit_generator.state = generator
            if generator is not None:
                self.obs[index] = self._reset(index)
            actions = saved["actions"][index, :length]
            total, ended = 0.0, False
            for action in self.task.actions.decode(actions) if len(actions) == length else []:
                seen, reward, terminated, truncated, _ = env.step(action)
                self.obs[index], total = self.observations.encode(seen), total + float(reward)
                if ended := terminated or truncated:
                    break
            same = np.array_equal(self.obs[index], saved["obs"][index]) and total == saved["returns"][index]
            if same and not ended and len(actions) == length:
                self.returns[index], self.lengths[index], self._history[index, :length] = (
                    total,
                    length,
                    actions,
                )
            else:
                self.ledger.restarted += 1
                fresh = Streams(self._seeds[index]).child(self.ledger.steps).env_seeds(1)[0]
                env.reset(seed=fresh)  # or an environment with a generator of its own would repeat itself
                self.obs[index] = self._reset(index)


@kernel()
def _account(
    obs: np.ndarray,
    actions: np.ndarray,
    rewards: np.ndarray,
    next_obs: np.ndarray,
    terminated: np.ndarray,
    truncated: np.ndarray,
    returns: np.ndarray,
    lengths: np.ndarray,
    history: np.ndarray,
) -> tuple[np.ndarray, int]:
    """Add a rollout to the episodes in flight. Returns those that ended, as the ledger takes them, and the
    position of the first transition that is not finite, or -1."""
    steps, envs = rewards.shape
    episodes, count = np.empty((steps * envs, 4)), 0
    for t in range(steps):
        for env in range(envs):
            finite = math.isfinite(rewards[t, env])
            for i in range(obs.shape[2]):
                finite &= math.isfinite(obs[t, env, i]) & math.isfinite(next_obs[t, env, i])
            if not finite:
                return episodes, t * envs + env
            if lengths[env] < history.shape[1]:
                for i in range(actions.shape[2]):
                    history[env, lengths[env], i] = actions[t, env, i]
            returns[env] += rewards[t, env]
            lengths[env] += 1
            if terminated[t, env] or truncated[t, env]:
                episodes[count, STEP] = t * envs + env + 1
                episodes[count, RETURN] = returns[env]
                episodes[count, LENGTH] = lengths[env]
                returns[env], lengths[env] = 0.0, 0
                count += 1
    return episodes[:count].copy(), -1
