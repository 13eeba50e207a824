"""A user's `VectorEnv` as the batch that it is."""

import copy
from collections.abc import Callable
from contextlib import ExitStack, closing
from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode

from rlbench_cli.envs import masks
from rlbench_cli.envs.batches.batch import EnvBatch
from rlbench_cli.envs.batches.ledger import Ledger
from rlbench_cli.envs.batches.transitions import Transitions
from rlbench_cli.envs.own_randomness import OwnRandomness, build_seeded
from rlbench_cli.envs.spaces.observations import Masked, Observations
from rlbench_cli.envs.task import Task
from rlbench_cli.envs.tidy import as_array
from rlbench_cli.envs.vector import Moment
from rlbench_cli.errors import NotFiniteError, UsageError
from rlbench_cli.info_figures import figures_in
from rlbench_cli.seeds import Streams


def plays_as_a_batch(task: Task) -> bool:
    """Wrappers are for one environment, and a time limit needs some way to end one lane's episode."""
    if not task.is_vector or task.wrappers:
        return False
    lanes = task.example.unwrapped.env  # type: ignore[attr-defined]
    return bool(lanes.keeps_time or lanes.resets_some)


class VectorBatch(EnvBatch):
    """A lane that resets on its next step plays nothing in that step, and no lane can wait for another. Its row
    then repeats the first step of the episode that has ended, as cut off after that step. That is a real transition,
    chosen whatever came of it, and a recurrent policy has the right state for it. It is part of no recorded episode."""

    def __init__(self, task: Task, seeds: list[int], ledger: Ledger, observations: Observations) -> None:
        super().__init__(task, len(seeds), ledger, observations, history=0)
        self.streams = Streams(seeds[0])
        self.on_step: Callable[[int, Any, dict[str, Any]], None] | None = None  # a lane, its observation, its info
        self.firsts = Transitions(*(column[0] for column in self.blank(1)))
        self.first_sights: dict[int, tuple[Any, dict[str, Any]]] = {}
        with ExitStack() as on_failure, self.streams.as_globals():
            self.lanes = on_failure.enter_context(closing(build_seeded(lambda: task.make_lanes(len(seeds)))))
            if self.lanes.count != self.count:
                raise UsageError(f"{task.id} is a batch of {self.lanes.count}. Add algo.num_envs={self.lanes.count}.")
            self.env = OwnRandomness(self.lanes)
            self._start(seeds[0])
            on_failure.pop_all()

    def _start(self, seed: int) -> None:
        self.resetting = np.zeros(self.count, np.bool_)
        self.returns[:], self.lengths[:] = 0, 0
        self._encode(self.env.reset(seed=seed)[0], ~self.resetting, self.obs)

    def _seen(self, obs: Any, info: dict[str, Any], terminated: bool = False, last: bool = False) -> Any:
        if not self.task.masked:
            return obs
        mask = None if terminated else masks.offered(self.lanes, obs, info)
        return Masked(obs, masks.checked(mask, self.task.actions, self.task.id, last))

    def _encode(self, moment: Moment, which: np.ndarray, rows: np.ndarray) -> None:
        if self.observations.is_vector:
            np.copyto(rows, as_array(moment.obs).reshape(rows.shape), "unsafe", which[:, None])
            return
        for lane in np.flatnonzero(which).tolist():
            rows[lane] = self.observations.encode(self._seen(*moment.of(lane)))

    def blank(self, steps: int) -> Transitions:
        self.episodes: list[tuple[float, ...]] = []  # as the ledger takes them
        return super().blank(steps)

    def send(self, played: Transitions, t: int, group: slice) -> None:
        row, idle = Transitions(*(column[t] for column in played)), self.resetting
        row.obs[...] = self.obs
        moment, row.rewards[:], row.terminated[:], row.truncated[:] = self.env.step(
            self.task.actions.decode(row.actions)
        )
        if idle.any() and (row.rewards[idle].any() or row.terminated[idle].any() or row.truncated[idle].any()):
            raise self.lanes.misdeclared()
        self.returns += row.rewards
        self.lengths += ~idle
        by_itself = row.terminated | row.truncated
        if self.task.time_limit:
            row.truncated[self.lengths >= self.task.time_limit] = True
        ended = row.terminated | row.truncated
        restarted = by_itself & (self.lanes.mode == AutoresetMode.SAME_STEP)

        self._encode(moment, ~ended | restarted, self.obs)
        row.next_obs[...] = self.obs
        for lane in range(self.count) if self.on_step else np.flatnonzero(ended).tolist():
            obs, info = self.lanes.last(moment, lane, row.terminated[lane]) if by_itself[lane] else moment.of(lane)
            seen = self._seen(obs, info, row.terminated[lane], ended[lane])
            if self.on_step:
                if self.lengths[lane] == 1:
                    self.first_sights[lane] = copy.deepcopy((seen, info))
                self.on_step(lane, *self.first_sights[lane] if idle[lane] else (seen, info))
            if ended[lane]:
                row.next_obs[lane] = self.observations.encode(seen)
                self.final_infos.append(figures_in(info))
                self.episodes.append((t * self.count + lane + 1, self.returns[lane], self.lengths[lane], 0))
        if self.lanes.mode == AutoresetMode.NEXT_STEP and not self.lanes.resets_some:
            self._stand_in(row, idle)
        self.resetting = ended & ~restarted
        if ended.any():
            self.returns[ended], self.lengths[ended] = 0, 0
            self._restart(overdue=(ended & ~by_itself).any())

    def _stand_in(self, row: Transitions, idle: np.ndarray) -> None:
        if (begun := self.lengths == 1).any():
            for column, first in zip(row, self.firsts, strict=True):
                first[begun] = column[begun]
        if idle.any():
            for column, first in zip(row, self.firsts, strict=True):
                column[idle] = first[idle]
            row.truncated[idle] = ~row.terminated[idle]

    def _restart(self, overdue: bool) -> None:
        """At once where that can be done, and otherwise in the next step."""
        due = self.resetting
        if due.all() or (due.any() and self.lanes.resets_some):
            options = {"reset_mask": due.copy()} if self.lanes.resets_some else None
            self._encode(self.env.reset(options=options)[0], due, self.obs)
            due[:] = False
        elif overdue:
            raise UsageError(f"{self.task.id} was given max_episode_steps={self.task.time_limit}, and played past it.")
        self.obs[due] = self.firsts.obs[due]

    def _begin_again(self, index: int) -> bool:
        if self.lanes.resets_some:
            self.resetting[index] = True
            self._restart(overdue=False)
        return bool(self.lanes.resets_some)

    def enter(self, played: Transitions) -> Transitions:
        paid = np.isfinite(played.rewards)
        if not (finite := paid & (np.isfinite(played.obs) & np.isfinite(played.next_obs)).all(2)).all():
            source = "An observation" if paid.flat[fault := int(finite.argmin())] else "A reward"
            raise NotFiniteError(f"{source} from {self.task.id}", self.ledger.steps + fault + 1)
        self.ledger.add(played.rewards.size, np.array(self.episodes, np.float64).reshape(-1, 4))
        self.ledger.add_figures(self.final_infos)
        if self.tape:
            self.tape.record(played, self.obs)
        return played

    def close(self) -> None:
        self.env.close()

    def generator_states(self) -> list[Any]:
        return []

    def replay_episodes(self, saved: dict[str, np.ndarray], rewind: bool) -> None:
        """Lanes share their randomness, so only a tape of the whole run can bring them back."""
        self.ledger.restarted += self.count
        self._start(self.streams.child(self.ledger.steps).env_seeds(1)[0])
