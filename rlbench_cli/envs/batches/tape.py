"""Every action that a run has given to a user's environment.

Such an environment may carry anything from one episode to the next: a level, a place in a data set, a generator of its
own. Playing the tape to new copies brings all of that back, wherever they keep it.
"""

import json
import logging
import time
import zlib
from array import array
from functools import partial
from typing import TYPE_CHECKING, Any

import gymnasium as gym
import numpy as np

from rlbench_cli.envs.batches.transitions import Transitions
from rlbench_cli.envs.spare import Spare
from rlbench_cli.seeds import Streams

if TYPE_CHECKING:
    from rlbench_cli.envs.batches.batch import EnvBatch

log = logging.getLogger(__name__)

MOST_BYTES = 64 * 2**20  # every checkpoint holds all of it
MOST_SECONDS, SECONDS_TO_JUDGE = 300, 2.0  # of replaying

TOO_LONG = "the run is too long to replay"
NOT_REPEATED = "the same seeds and actions gave other episodes"
NOT_RECORDED = "the checkpoint does not hold the run's actions"


class Tape:
    def __init__(self, spare: Spare) -> None:
        self.spare, spare.tape = spare, self
        self.lost = ""  # why the tape has stopped, if it has
        self.actions = bytearray()
        self.stretches = array("I")  # for each one that was entered: its steps, and a checksum of how it went
        self.loans: list[dict[str, Any]] = []  # what evaluation did to the spare

    @property
    def position(self) -> int:
        return len(self.stretches) // 2

    def record(self, played: Transitions, obs: np.ndarray) -> None:
        if not self.lost:
            self.actions += played.actions.tobytes()
            self.stretches.extend((len(played.rewards), _checksum(played.rewards, obs)))
            if len(self.actions) + 4 * len(self.stretches) > MOST_BYTES:
                self._stop(TOO_LONG)

    def record_restart(self, index: int) -> None:
        """As a stretch of no steps, with the copy's index in place of the checksum."""
        if not self.lost:
            self.stretches.extend((0, index))

    def record_loan(self, env: gym.Env, asked_at: int, streams: Streams) -> gym.Env:
        if self.lost:
            return env
        self.loans.append({"at": asked_at, "seed": streams.seed, "path": streams.path, "episodes": []})
        return _Recorded(env, self.loans[-1]["episodes"])

    def _stop(self, reason: str) -> None:
        self.lost, self.actions, self.stretches, self.loans = reason, bytearray(), array("I"), []

    def save(self) -> dict[str, np.ndarray]:
        return {
            "tape/lost": np.array(self.lost),
            "tape/actions": np.frombuffer(bytes(self.actions), np.float32),
            "tape/stretches": np.array(self.stretches),
            "tape/loans": np.array(json.dumps(self.loans).encode()),
        }

    def replay(self, batch: EnvBatch, saved: dict[str, np.ndarray]) -> bool:
        """To a new batch, which records the tape anew. Returns whether the batch is now where it was."""
        lost = str(saved.get("tape/lost", NOT_RECORDED)) or self._play(batch, saved)
        if lost:
            self._stop(lost)
            self.spare.waiting = None
        return not lost

    def _play(self, batch: EnvBatch, saved: dict[str, np.ndarray]) -> str:
        actions = saved["tape/actions"].reshape(-1, batch.count, batch.task.actions.width)
        loans, started, done, announced = json.loads(saved["tape/loans"].item()), time.monotonic(), 0, False

        def lend_as_before() -> None:
            while loans and loans[0]["at"] == self.position:
                loan = loans.pop(0)
                self.spare.lend(Streams(loan["seed"], tuple(loan["path"])), partial(_repeat, loan["episodes"]))

        for steps, checksum in saved["tape/stretches"].reshape(-1, 2).tolist():
            lend_as_before()
            if not steps:
                batch.restart(index=checksum)  # see `record_restart`
                continue
            played = batch.blank(steps)
            played.actions[...] = actions[done : done + steps]
            for t in range(steps):
                batch.send(played, t, batch.groups[0])
                if (spent := time.monotonic() - started) > SECONDS_TO_JUDGE:
                    if (expected := spent * len(actions) / (done + t + 1)) > MOST_SECONDS:
                        return TOO_LONG
                    if not announced:
                        log.info("Replaying the run's actions to restore %s: about %.0f s.", batch.task.id, expected)
                        announced = True
            if _checksum(played.rewards, batch.obs) != checksum:
                return NOT_REPEATED
            self.record(played, batch.obs)
            done += steps
        lend_as_before()
        return ""


def _checksum(rewards: np.ndarray, obs: np.ndarray) -> int:
    return zlib.crc32(obs.data, zlib.crc32(rewards.tobytes()))


class _Recorded(gym.Wrapper):
    def __init__(self, env: gym.Env, episodes: list[tuple[int | None, list[Any]]]) -> None:
        super().__init__(env)
        self.episodes = episodes

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict]:
        self.episodes.append((seed, []))
        return self.env.reset(seed=seed, options=options)

    def step(self, action: Any) -> Any:
        self.episodes[-1][1].append(self.action_space.to_jsonable([action]))
        return self.env.step(action)


def _repeat(episodes: list[tuple[int, list[Any]]], env: gym.Env) -> None:
    space = env.action_space
    for seed, actions in episodes:
        env.reset(seed=seed)
        for (action,) in map(space.from_jsonable, actions):
            if any(env.step(int(action) if isinstance(space, gym.spaces.Discrete) else action)[2:4]):
                break
