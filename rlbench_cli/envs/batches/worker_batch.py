"""A batch of slow environments, shared out among processes. It plays the same episodes as one process would."""

import json
import math
import multiprocessing
import statistics
import time
from collections.abc import Sequence
from contextlib import ExitStack, closing, suppress
from itertools import chain
from multiprocessing.connection import Connection
from typing import Any

import gymnasium as gym
import numpy as np

from rlbench_cli.envs.batches.batch import EnvBatch
from rlbench_cli.envs.batches.gym_batch import GymBatch, restorable_steps
from rlbench_cli.envs.batches.ledger import Ledger
from rlbench_cli.envs.batches.transitions import Transitions
from rlbench_cli.envs.names import family
from rlbench_cli.envs.own_randomness import OwnRandomness
from rlbench_cli.envs.random_play import episode
from rlbench_cli.envs.task import Task
from rlbench_cli.processes import become_helper, receive, send_failure, starting_helpers

WHO = "An environment worker"
SECONDS_A_MESSAGE, SECONDS_TO_START, SECONDS_TO_CLOSE = 150e-6, 2.0, 5.0
TIMED_STEPS, SHORTEST_RUN = 5, 1000


def workers_worth_having(task: Task, count: int, threads: int, budget: int) -> int:
    """0 if one process is faster. The episodes are the same either way, so this may go by timing."""
    importable = (family(task.spec) or ":" in task.id) and "__main__" not in repr(task)
    if count < 2 or budget < SHORTEST_RUN or not importable or (threads < 2 and task.is_built_in):
        return 0
    step = _seconds_a_step(task)  # even on one thread, or what the spare has played would depend on their number
    costs = {
        workers: step * math.ceil(count / workers) + workers * SECONDS_A_MESSAGE + SECONDS_TO_START * count / budget
        for workers in range(2, min(count, threads) + 1)
    } | {0: step * count}
    return min(costs, key=costs.__getitem__)


def _seconds_a_step(task: Task) -> float:
    with closing(task.spare()) as env, suppress(Exception):  # training will meet the same fault, and record it
        timed = _Timed(env if task.is_built_in else OwnRandomness(env))
        for _ in chain.from_iterable(episode(timed, task.actions, 0) for _ in range(TIMED_STEPS)):
            if len(timed.seconds) == TIMED_STEPS:
                return statistics.median(timed.seconds)
    return 0.0


class _Timed(gym.Wrapper):
    def __init__(self, env: gym.Env) -> None:
        super().__init__(env)
        self.seconds: list[float] = []

    def step(self, action: Any) -> Any:
        started = time.perf_counter()
        result = self.env.step(action)
        self.seconds.append(time.perf_counter() - started)
        return result


class WorkerBatch(EnvBatch):
    def __init__(self, task: Task, seeds: list[int], ledger: Ledger, workers: int) -> None:
        super().__init__(task, len(seeds), ledger, task.observations, restorable_steps(task))
        self.shares = [slice(part[0], part[-1] + 1) for part in np.array_split(range(len(seeds)), workers)]
        self.pipes, context = [], multiprocessing.get_context("spawn")
        with ExitStack() as cleanup:
            for share in self.shares:
                ours, theirs = context.Pipe()
                process = context.Process(target=_serve, args=(task, seeds[share], theirs), daemon=True)
                with starting_helpers(), theirs:
                    process.start()
                cleanup.callback(process.kill)
                cleanup.callback(process.join, SECONDS_TO_CLOSE)
                self.pipes.append(cleanup.enter_context(ours))
            self.obs[...] = np.concatenate([receive(pipe, WHO) for pipe in self.pipes])
            self._cleanup = cleanup.pop_all()

    def _ask(self, request: str, arguments: Sequence[Any]) -> list[Any]:
        for pipe, argument in zip(self.pipes, arguments, strict=True):
            with suppress(ConnectionError):  # the reply will say that it died
                pipe.send((request, argument))
        return [receive(pipe, WHO) for pipe in self.pipes]

    def send(self, played: Transitions, t: int, group: slice) -> None:
        _, actions, rewards, next_obs, terminated, truncated = (column[t] for column in played)
        replies = self._ask("step", [actions[share] for share in self.shares])
        for share, (seen, rewards[share], terminated[share], truncated[share], infos, firsts) in zip(
            self.shares, replies, strict=True
        ):
            self.obs[share] = next_obs[share] = seen
            if firsts is not None:
                self.obs[share] = firsts
                self.final_infos += infos

    def _begin_again(self, index: int) -> bool:
        self.obs[...] = np.concatenate(self._ask("restart", [index - share.start for share in self.shares]))
        return True

    def close(self) -> None:
        self._cleanup.close()

    def generator_states(self) -> list[Any]:
        return [state for part in self._ask("generators", self.shares) for state in part]

    def replay_episodes(self, saved: dict[str, np.ndarray], rewind: bool) -> None:
        arrays, generators = dict(saved), json.loads(saved["generators"].item())
        del arrays["generators"]
        parts = [
            {name: array[share] for name, array in arrays.items()}
            | {"generators": np.array(json.dumps(generators[share]))}
            for share in self.shares
        ]
        replies = self._ask("restore", [(part, rewind, self.ledger.steps) for part in parts])
        for share, (restored, restarted) in zip(self.shares, replies, strict=True):
            self.obs[share], self.returns[share], self.lengths[share] = (
                restored[k] for k in ("obs", "returns", "lengths")
            )
            self.history[share, : restored["actions"].shape[1]] = restored["actions"]
            self.ledger.restarted += restarted


def _serve(task: Task, seeds: list[int], pipe: Connection) -> None:
    become_helper()
    try:
        with closing(GymBatch(task, seeds, Ledger(0), task.observations)) as batch:
            pipe.send(batch.obs)
            while True:
                try:
                    request, argument = pipe.recv()
                except EOFError, ConnectionError:
                    return
                pipe.send(_answer(batch, request, argument))
    except Exception as error:
        with suppress(ConnectionError):
            send_failure(pipe, error, WHO)


def _answer(batch: GymBatch, request: str, argument: Any) -> Any:
    if request == "step":
        step = batch.step(argument)
        rewards, terminated, truncated = (
            column[0].tolist() for column in (step.rewards, step.terminated, step.truncated)
        )
        firsts = batch.obs if any(terminated + truncated) else None
        return step.next_obs[0], rewards, terminated, truncated, batch.final_infos, firsts
    if request == "restart":
        if argument in range(batch.count):
            batch.restart(argument)
        return batch.obs
    if request == "generators":
        return batch.generators
    saved, rewind, batch.ledger.steps = argument
    batch.replay_episodes(saved, rewind)
    return batch.save(), batch.ledger.restarted
