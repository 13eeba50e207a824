"""On-policy experience: playing the policy, normalising what it saw, and the targets to learn from."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from torch import nn

from rlbench_cli.agents.base import Job
from rlbench_cli.agents.on_policy import Scaling
from rlbench_cli.collect.collector import Rollout, collect
from rlbench_cli.collect.runner import PolicyRunner, Runner
from rlbench_cli.collect.stagger import Stagger
from rlbench_cli.engine.learner import Learner
from rlbench_cli.errors import RunError, UsageError
from rlbench_cli.nets.mlp import Network
from rlbench_cli.nets.policy import Policy
from rlbench_cli.ops.normalize import RewardScaler
from rlbench_cli.ops.pink_noise import PinkNoise
from rlbench_cli.ops.returns import lambda_returns

MAX_ROLLOUT_BYTES = 4e9
MAX_EPISODE_STEPS = 1_000_000  # for those that wait for an episode's end
EPISODE_CHUNK = 128


@dataclass
class Batch:
    """A rollout ready to learn from. `obs`, `actions` and `next_obs` have one row a transition."""

    experience: Experience
    rollout: Rollout
    obs: np.ndarray  # normalised as they were when the policy acted on them
    actions: np.ndarray
    next_obs: np.ndarray
    rewards: np.ndarray  # scaled, [steps, envs]
    decay: float  # what the schedule leaves of a step size
    first_times: np.ndarray  # how far into its episode each environment was at the first row
    changes: int  # the engine's count of changes to any weights, when it was played

    def policy(self) -> np.ndarray:
        """The parameters of π(· | s), with the weights as they are now."""
        return self.experience.runner(self.obs, self._features(self.experience.policy))

    def sequences(self) -> np.ndarray | None:
        """For a policy with a memory: the rows of each stretch of successive steps, as [stretches, steps]."""
        if self.experience.memory is None:
            return None
        length, envs = self.experience.policy.encoder.length, self.rewards.shape[1]
        return np.arange(len(self.obs)).reshape(-1, length, envs).transpose(0, 2, 1).reshape(-1, length)

    def returns(self, next_values: np.ndarray, gamma: float, lam: float) -> np.ndarray:
        ends = self.rollout.transitions.terminated, self.rollout.transitions.truncated
        return lambda_returns(self.rewards, next_values.reshape(self.rewards.shape), *ends, gamma, lam).ravel()

    def targets(self, critic: nn.Module, gamma: float, lam: float) -> tuple[np.ndarray, np.ndarray]:
        """V(s) and the λ-returns; their difference is GAE (Schulman et al., 2016, eq. 16)."""
        envs, value = self.rewards.shape[1], self.experience.running(critic)
        # V(s') is the following row's V(s), except after the last step and after a truncation.
        cut = self.rollout.transitions.truncated.ravel().nonzero()[0]
        ends = np.concatenate([self.next_obs[-envs:], self.next_obs[cut]]) if len(cut) else self.next_obs[-envs:]
        if (features := self._features(critic)) is None:
            both = value(np.concatenate([self.obs, ends])).ravel()
            values, at_ends = both[: len(self.obs)], both[len(self.obs) :]
        else:
            values, at_ends = value(self.obs, features).ravel(), value(ends).ravel()
        next_values = np.concatenate([values[envs:], at_ends[:envs]])
        next_values[cut] = at_ends[envs:]
        return values, self.returns(next_values, gamma, lam)

    def _features(self, network: nn.Module) -> np.ndarray | None:
        """What the encoder made of `obs` while acting, if this network has that encoder and nothing has changed."""
        experience, features = self.experience, self.rollout.columns.get("features")
        if features is None or experience.engine.changes != self.changes or not experience.shares_encoder(network):
            return None
        return features.reshape(len(self.obs), -1)


class Experience:
    """Plays the policy, and keeps the statistics that normalise what it sees."""

    def __init__(self, settings: Scaling, job: Job, policy: Policy, num_envs: int) -> None:
        self.settings, self.ledger, self.engine, self.policy = settings, job.ledger, job.engine, policy
        self.envs = job.envs(num_envs)
        self.runner = PolicyRunner(policy, job.engine, job.ledger.budget // num_envs)
        self.rng = job.streams.rng("actions")
        self.scaler = RewardScaler(num_envs, settings.gamma, settings.normalize_rewards)
        self.state = {"envs": self.envs, "rng": self.rng, "discounted_returns": self.scaler.carried}
        self.memory = np.zeros((num_envs, size), np.float32) if (size := policy.encoder.state_size) else None
        self.state |= {} if self.memory is None else {"memory": self.memory}
        usual_noise = type(policy).noise is Policy.noise  # another policy's may have any shape and meaning
        self.pink_fraction = getattr(settings, "pink_fraction", 0.0) * usual_noise
        self.pink = PinkNoise(num_envs, policy.actions.outputs) if self.pink_fraction else None
        self.state |= {"pink_noise": self.pink.levels} if self.pink else {}
        self.stagger = Stagger() if getattr(settings, "stagger", False) else None
        self.state |= {"stagger": self.stagger.state} if self.stagger else {}
        self._runners: dict[nn.Module, Runner] = {}

    def running(self, network: nn.Module) -> Runner:
        """A network as a function of arrays, for use outside a loss."""
        if network not in self._runners:
            self._runners[network] = Runner(network, self.engine)
        return self._runners[network]

    def shares_encoder(self, network: nn.Module) -> bool:
        return getattr(network, "encoder", None) is self.policy.encoder

    def model(self, **critics: nn.Module) -> dict[str, object]:
        """The agent's `state["model"]`. A critic's values mean nothing without the scale of its rewards."""
        own = {
            name: net.head if type(net) is Network and self.shares_encoder(net) else net
            for name, net in critics.items()
        }
        return {"policy": self.policy.state, "reward_moments": self.scaler.moments, **own}

    def checkpoint(self, learner: Learner, **critics: nn.Module) -> dict[str, Any]:
        """The `state` of an agent with one learner."""
        return {"model": self.model(**critics), "experience": self.state, "adam": learner.state}

    def noise(self, rng: np.random.Generator, steps: int, envs: int) -> np.ndarray:
        """Early in a run it persists from step to step, less and less. Each draw alone is as the policy's own."""
        if not self.pink or (progress := self.ledger.progress) >= self.pink_fraction:
            return self.policy.noise(rng, steps, envs)
        share = 1 - progress / self.pink_fraction
        return self.pink.blended(rng, steps, self.envs.lengths, share, self.policy.actions.options)

    def rollouts(self, steps: int, draw: Callable[..., np.ndarray] | None = None) -> Iterator[Batch]:
        """Until the budget is spent. A last, shorter rollout is played but not handed out.

        `draw` takes the place of `noise`.
        """
        envs = self.envs.count
        self._check_size(steps * envs)
        while length := min(steps, self.ledger.remaining // envs):
            for index in self.stagger.due(self.envs.lengths, steps) if self.stagger else ():
                if self.envs.restart(index):
                    self.scaler.carried[index] = 0
            progress, times = self.ledger.progress, self.envs.lengths.copy()
            noise = (draw or self.noise)(self.rng, length, envs)
            rollout = collect(self.envs, self.runner.actor(), noise, state=self.memory)
            if length == steps:
                yield self._prepare(rollout, progress, times)

    def episodes(self, steps: int) -> Iterator[tuple[Batch, np.ndarray]]:
        """From one environment, whole episodes that add up to at least `steps`, and each row's time in its own.

        The budget may cut the last batch short; that is played but not handed out.
        """
        self._check_size(steps)
        while True:
            progress, first = self.ledger.progress, self.ledger.steps
            pieces, times = [], []
            while self.ledger.steps - first < steps or self.envs.lengths[0]:
                if not (length := min(EPISODE_CHUNK, self.ledger.remaining)):
                    return
                if (elapsed := int(self.envs.lengths[0])) > MAX_EPISODE_STEPS:
                    raise RunError(f"An episode has passed {MAX_EPISODE_STEPS:,} steps. Set max_episode_steps.")
                noise = self.noise(self.rng, length, 1)
                pieces.append(collect(self.envs, self.runner.actor(), noise, stop_at_end=True))
                times.append(elapsed + np.arange(len(pieces[-1].transitions.rewards)))
            yield self._prepare(Rollout.joined(pieces), progress, times[0][:1]), np.concatenate(times)

    def _check_size(self, steps: int) -> None:
        if min(steps, self.ledger.budget) * self.envs.obs[0].nbytes > MAX_ROLLOUT_BYTES:
            raise UsageError(f"A rollout of {steps:,} steps passes the limit of 4 GB of observations.")

    def _prepare(self, rollout: Rollout, progress: float, times: np.ndarray) -> Batch:
        played, normalizer = rollout.transitions, self.policy.normalizer
        obs = played.obs.reshape(rows := played.rewards.size, -1)
        batch = Batch(
            self,
            rollout,
            normalizer(obs),
            played.actions.reshape(rows, -1),
            normalizer(played.next_obs.reshape(rows, -1)),
            self.scaler(played.rewards, played.terminated | played.truncated),
            self.settings.decay(progress),
            times,
            self.engine.changes,
        )
        if self.memory is not None:
            before, after = (rollout.columns[name].reshape(rows, -1) for name in ("state", "next_state"))
            batch.obs, batch.next_obs = map(
                self.policy.encoder.join, (batch.obs, batch.next_obs), (before, after), strict=True
            )
        normalizer.update(obs)  # only now, so that the batch is exactly what the policy saw
        return batch
