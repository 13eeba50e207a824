"""Atari games as a batch. The ledger gets whole games and their scores; the agent gets learning signals."""

import numpy as np

from rlbench_cli.envs import atari
from rlbench_cli.envs.batch import Choose, EnvBatch
from rlbench_cli.envs.ledger import Ledger
from rlbench_cli.envs.rollout import Rollout
from rlbench_cli.envs.spaces import Observations
from rlbench_cli.envs.task import Task
from rlbench_cli.seeds import Streams


class AtariBatch(EnvBatch):
    def __init__(
        self, task: Task, count: int, streams: Streams, ledger: Ledger, threads: int, observations: Observations
    ) -> None:
        super().__init__(task, count, ledger, observations, history=0)
        self.streams = streams
        self.emulators = atari.emulators(task.spec, task.kwargs, task.time_limit or atari.MAX_STEPS, count, threads)
        self._start(streams)

    def _start(self, streams: Streams) -> None:
        obs, info = self.emulators.reset(seed=np.array(streams.env_seeds(self.count)))
        self.obs[...], self.lives = obs.reshape(self.count, -1), info["lives"]

    def _play(self, choose: Choose, noise: np.ndarray, rollout: Rollout, stop_at_end: bool) -> tuple[int, bool]:
        self._life_lost = np.zeros_like(rollout.terminated)
        for t, (obs, actions, rewards, next_obs, terminated, truncated) in enumerate(zip(*rollout, strict=True)):
            obs[...] = self.obs
            if not choose(obs, noise[t], actions):
                return t, False
            seen, rewards[:], terminated[:], truncated[:], info = self.emulators.step(actions[:, 0].astype(np.int64))
            next_obs[...] = self.obs[...] = seen.reshape(self.count, -1)
            ended = terminated | truncated
            if ended.any():
                next_obs[ended] = info["final_obs"].reshape(self.count, -1)[ended]
            self._life_lost[t], self.lives = (info["lives"] < self.lives) & ~ended, info["lives"]
        return len(noise), True

    def _enter(self, rollout: Rollout, played: int, ok: bool) -> Rollout:
        """Rewards become their sign, and a lost life a termination, though the game goes on."""
        rollout = super()._enter(rollout, played, ok)
        return rollout._replace(rewards=np.sign(rollout.rewards), terminated=rollout.terminated | self._life_lost)

    def close(self) -> None:
        self.emulators.close()

    def save(self) -> dict[str, np.ndarray]:
        return {}  # the vector environment gives no access to its emulators' state

    def restore(self, saved: dict[str, np.ndarray]) -> None:
        self.ledger.restarted += self.count
        self._start(self.streams.child(f"resumed at {self.ledger.steps}"))
