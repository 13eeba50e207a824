"""Environments that step together, reset themselves, and keep the ledger. They never call a policy."""

import json
import math
from abc import ABC, abstractmethod
from typing import Any

import numpy as np

from rlbench_cli.envs.batches.ledger import LENGTH, RETURN, STEP, Ledger
from rlbench_cli.envs.batches.tape import Tape
from rlbench_cli.envs.batches.transitions import Transitions
from rlbench_cli.envs.spaces.observations import Observations
from rlbench_cli.envs.task import Task
from rlbench_cli.errors import NotFiniteError
from rlbench_cli.ops.jit import kernel

type Info = dict[str, float]  # the numbers in an episode's last `info`, by their columns' names


class EnvBatch(ABC):
    """To play some steps: take `blank` transitions; for each row and group fill in `obs` and `actions`, `send` them
    and `receive` the outcome; and then `enter` the transitions."""

    def __init__(self, task: Task, count: int, ledger: Ledger, observations: Observations, history: int) -> None:
        self.task, self.ledger, self.count, self.observations = task, ledger, count, observations
        self.obs: np.ndarray = np.zeros((count, observations.size), observations.dtype)
        # Of each episode in flight: its return, its length, and its first `history` actions.
        self.returns, self.lengths = np.zeros(count), np.zeros(count, np.int64)
        self.history = np.zeros((count, history, task.actions.width), np.float32)
        self.groups = [slice(0, count)]  # one group may step while another's actions are chosen
        self.final_infos: list[Info] = []  # of the episodes that ended since `blank`, if this kind of batch has them
        self.tape: Tape | None = None

    @abstractmethod
    def send(self, played: Transitions, t: int, group: slice) -> None:
        """Start a group's step with the actions in row `t`."""

    def receive(self, played: Transitions, t: int, group: slice) -> None:  # noqa: B027
        """Finish that step. Row `t` is then complete, and `obs` is what the next one starts from."""

    def step(self, actions: np.ndarray) -> Transitions:
        """One step of every environment, not yet entered."""
        played = self.blank(1)
        played.obs[0], played.actions[0] = self.obs, actions
        for group in self.groups:
            self.send(played, 0, group)
            self.receive(played, 0, group)
        return played

    def restart(self, index: int) -> bool:
        """Between rollouts, drop one copy's episode, unrecorded, and begin another. Returns whether this kind can."""
        if restarted := self._begin_again(index):
            self.returns[index], self.lengths[index] = 0, 0
            if self.tape:
                self.tape.record_restart(index)
        return restarted

    def _begin_again(self, index: int) -> bool:
        return False

    @abstractmethod
    def close(self) -> None: ...

    def save(self) -> dict[str, np.ndarray]:
        """A run that is over needs no tape."""
        return self._in_flight() | (self.tape.save() if self.tape and self.ledger.remaining >= self.count else {})

    def restore(self, saved: dict[str, np.ndarray]) -> None:
        """Replay the whole run if there is a tape of it, and otherwise the episodes in flight."""
        if self.tape and self.tape.replay(self, saved):
            self.returns[...], self.lengths[...] = saved["returns"], saved["lengths"]
            self.history[:, : saved["actions"].shape[1]] = saved["actions"]
            return
        if self.tape and self.ledger.remaining >= self.count:
            self.ledger.state_lost = self.tape.lost
        in_flight = {name: array for name, array in saved.items() if not name.startswith("tape/")}
        self.replay_episodes(in_flight, rewind=len(saved.get("tape/stretches", ())) > 0)

    def replay_episodes(self, saved: dict[str, np.ndarray], rewind: bool) -> None:
        """Those in flight. `rewind` says that the copies have played since their first reset."""
        raise NotImplementedError

    def generator_states(self) -> list[Any]:
        """Each copy's as it was before its last reset; None before the first."""
        raise NotImplementedError

    def _in_flight(self) -> dict[str, np.ndarray]:
        return {
            "obs": self.obs,
            "returns": self.returns,
            "lengths": self.lengths,
            "actions": self.history[:, : self.lengths.max()],
            "generators": np.array(json.dumps(self.generator_states(), default=np.ndarray.tolist)),
        }

    def blank(self, steps: int) -> Transitions:
        self.final_infos = []
        shape, (_, size) = (steps, self.count), self.obs.shape
        return Transitions(
            np.zeros((*shape, size), self.obs.dtype),
            np.zeros((*shape, self.task.actions.width), np.float32),
            np.zeros(shape),
            np.zeros((*shape, size), self.obs.dtype),
            np.zeros(shape, np.bool_),
            np.zeros(shape, np.bool_),
        )

    def enter(self, played: Transitions) -> Transitions:
        """Check what was played, and put it in the ledger. Returns it as an agent should learn from it."""
        episodes, fault = _account(*played, self.returns, self.lengths, self.history)
        if fault >= 0:
            source = "An observation" if math.isfinite(played.rewards.flat[fault]) else "A reward"
            raise NotFiniteError(f"{source} from {self.task.id}", self.ledger.steps + fault + 1)
        self.ledger.add(played.rewards.size, episodes)
        if self.final_infos and not self.task.is_built_in:  # the shortcuts for built-in tasks have no infos
            self.ledger.add_figures(self.final_infos)
        if self.tape:
            self.tape.record(played, self.obs)
        return played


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
