"""Any Gymnasium environment as a batch, which can be put back in the middle of its episodes."""

import json
from collections.abc import Callable
from contextlib import ExitStack, closing
from functools import partial
from operator import call
from typing import Any

import gymnasium as gym
import numpy as np

from rlbench_cli.envs.batches.batch import EnvBatch
from rlbench_cli.envs.batches.ledger import Ledger
from rlbench_cli.envs.batches.transitions import Transitions
from rlbench_cli.envs.own_randomness import OwnRandomness
from rlbench_cli.envs.spaces.observations import Observations
from rlbench_cli.envs.spare import Spare
from rlbench_cli.envs.task import Task
from rlbench_cli.info_figures import figures_in
from rlbench_cli.seeds import Streams

LONGEST_RESTORABLE_EPISODE = 100_000


def restorable_steps(task: Task) -> int:
    return min(task.time_limit or LONGEST_RESTORABLE_EPISODE, LONGEST_RESTORABLE_EPISODE)


class GymBatch(EnvBatch):
    def __init__(
        self,
        task: Task,
        seeds: list[int],
        ledger: Ledger,
        observations: Observations,
        watch: Callable[[Callable[[], None]], None] = call,
        only_copy: Spare | None = None,
    ) -> None:
        """`watch` makes each copy's first reset. `only_copy` is used in place of building one."""
        super().__init__(task, len(seeds), ledger, observations, restorable_steps(task))
        self._seeds, self._only_copy = seeds, only_copy
        self._encode = None if observations.is_vector else observations.encode
        self.generators: list[Any] = [None] * len(seeds)
        with ExitStack() as cleanup:
            self.envs: list[gym.Env] = (
                [OwnRandomness(only_copy.env)]
                if only_copy
                else [cleanup.enter_context(closing(task.make_copy(seed))) for seed in seeds]
            )
            for index in range(self.count):
                watch(partial(self._first_reset, index))
            self._cleanup = cleanup.pop_all()

    def _first_reset(self, index: int) -> None:
        self.obs[index] = self.observations.encode(self.envs[index].reset(seed=self._seeds[index])[0])
        self.generators[index] = None

    def send(self, played: Transitions, t: int, group: slice) -> None:
        obs, encode = self.obs, self._encode
        for index, action in enumerate(self.task.actions.decode(played.actions[t])):
            seen, played.rewards[t, index], terminated, truncated, info = self.envs[index].step(action)
            obs[index] = played.next_obs[t, index] = encode(seen) if encode else seen
            if terminated or truncated:
                played.terminated[t, index], played.truncated[t, index] = terminated, truncated
                self.final_infos.append(figures_in(info))  # now, since a reset may clear it
                obs[index] = self.reset(index)

    def reset(self, index: int) -> np.ndarray:
        if self._only_copy and self._only_copy.waiting:
            self._only_copy.waiting()
        env = self.envs[index]
        self.generators[index] = getattr(getattr(env.np_random, "bit_generator", None), "state", {})
        return self.observations.encode(env.reset()[0])

    def _begin_again(self, index: int) -> bool:
        self.obs[index] = self.reset(index)
        return True

    def close(self) -> None:
        self._cleanup.close()

    def generator_states(self) -> list[Any]:
        return self.generators

    def replay_episodes(self, saved: dict[str, np.ndarray], rewind: bool) -> None:
        """One that does not end up where it was starts afresh."""
        for index, generator in enumerate(json.loads(saved["generators"].item())):
            env, length = self.envs[index], int(saved["lengths"][index])
            if generator:
                env.np_random.bit_generator.state = generator
            if generator is not None:
                self.obs[index] = self.reset(index)
            elif rewind:
                self._first_reset(index)
            actions = saved["actions"][index, :length]
            total, ended = 0.0, False
            for action in self.task.actions.decode(actions) if len(actions) == length else []:
                seen, reward, terminated, truncated, _ = env.step(action)
                self.obs[index], total = self.observations.encode(seen), total + float(reward)
                if ended := terminated or truncated:
                    break
            same = np.array_equal(self.obs[index], saved["obs"][index]) and total == saved["returns"][index]
            if same and not ended and len(actions) == length:
                self.returns[index], self.lengths[index], self.history[index, :length] = total, length, actions
            else:
                self.ledger.restarted += 1
                fresh = Streams(self._seeds[index]).child(self.ledger.steps).env_seeds(1)[0]
                env.reset(seed=fresh)  # or an environment with a generator of its own would repeat itself
                self.obs[index] = self.reset(index)
