"""What the policy-gradient agents are built from: their common settings, networks and loss terms."""

import math
from typing import Annotated, Literal, NamedTuple, Self

from pydantic import Field, model_validator
from torch import Tensor, nn

from rlbench_cli.agents import networks
from rlbench_cli.agents.base import Job
from rlbench_cli.engine.learner import Learner, Loss, Losses
from rlbench_cli.envs.task import Task
from rlbench_cli.nets.encoder import Encoder
from rlbench_cli.nets.memory import RecurrentEncoder, Share
from rlbench_cli.nets.mlp import Network
from rlbench_cli.nets.policy import PolicyNetwork
from rlbench_cli.settings import Count, Fraction, GradientSettings, LogStd, NonNegative, NumEnvs, Positive, Width


class PolicySettings(GradientSettings):
    activation: Literal["tanh", "relu"]
    initial_probs: list[Positive] | None
    entropy_weight: NonNegative

    @model_validator(mode="after")
    def _probabilities(self) -> Self:
        if self.initial_probs is not None and abs(sum(self.initial_probs) - 1) > 0.02:
            raise ValueError("initial_probs must sum to 1")
        return self


class Scaling(GradientSettings):
    normalize_obs: bool
    normalize_rewards: bool


class NetworkSettings(Scaling, PolicySettings):
    initial_log_std: LogStd
    pink_fraction: Fraction = 0.0
    table_scale: Positive | None = None


class Rollouts(Scaling):
    num_envs: NumEnvs
    rollout_steps: Count
    gae_lambda: Fraction
    stagger: bool = False

    @property
    def batch_size(self) -> int:
        return self.num_envs * self.rollout_steps

    @property
    def sequence_length(self) -> int:
        """How many successive steps a loss takes together."""
        return 1

    def bytes_held(self, task: Task, budget: int) -> int:
        copies = 5  # observations and their successors, each raw and normalised, and the learner's
        return copies * min(self.batch_size, budget) * task.observations.size * task.observations.dtype().itemsize


class RolloutSettings(Rollouts, NetworkSettings):
    """The same for a policy gradient."""


class MemorySettings(RolloutSettings):
    """For an algorithm that passes a batch's `sequences` to its learner."""

    memory: Literal["gru", "lstm"] | None = None
    memory_size: Width = 64
    memory_steps: Annotated[Count, Field(le=1024)] = 16

    @property
    def sequence_length(self) -> int:
        """How many steps gradients go back: the most, up to `memory_steps`, that divide a rollout."""
        lengths = range(1, self.memory_steps + 1) if self.memory else [1]
        return max(length for length in lengths if self.rollout_steps % length == 0)


class Epochs(Rollouts):
    epochs: Count
    minibatch_size: Count

    def minibatches(self, budget: int) -> tuple[int, int]:
        """How many there are in the whole run, and the samples in each."""
        rows, length = min(self.minibatch_size, self.batch_size), self.sequence_length
        rows = max(rows // length, 1) * length
        return budget // self.batch_size * self.epochs * math.ceil(self.batch_size / rows), rows


class EpochSettings(Epochs, RolloutSettings):
    """The same for a policy gradient."""


def needs_vectors(task: Task) -> str | None:
    """The `obstacle` of an agent that does not take images."""
    return "does not take images" if task.observations.images else None


def policy_network(settings: PolicySettings, job: Job) -> PolicyNetwork:
    encoder = networks.encoder(settings, job)
    if isinstance(settings, MemorySettings) and settings.memory:
        sizes = settings.memory_size, settings.sequence_length
        encoder = RecurrentEncoder(encoder, settings.memory, *sizes, job.streams.rng("memory"))
    head = networks.head(settings, job, encoder.size, job.task.actions.outputs, job.streams.rng("policy"), gain=0.01)
    log_std = getattr(settings, "initial_log_std", 0.0)
    return PolicyNetwork(job.task, encoder, _reading(encoder, 0, head), log_std, settings.initial_probs)


def value_network(settings: NetworkSettings, job: Job, policy: PolicyNetwork | None = None) -> Network:
    """Observations to V(s), as [batch, 1]. Given a `policy`, it shares that one's encoder."""
    encoder = policy.encoder if policy else networks.encoder(settings, job, "critic's encoder")
    return Network(
        encoder, _reading(encoder, 1, networks.head(settings, job, encoder.size, 1, job.streams.rng("value")))
    )


def _reading(encoder: Encoder, share: int, head: nn.Module) -> nn.Module:
    return nn.Sequential(Share(share, encoder.size), head) if encoder.state_size else head


def adam(settings: GradientSettings, job: Job, loss: Loss, updates: int, rows: int, **trained: nn.Module) -> Learner:
    return Learner(job.engine, loss, trained, updates, rows, settings.max_grad_norm, settings.adam_eps)


def standardized(advantages: Tensor) -> Tensor:
    return (advantages - advantages.mean()) / (advantages.std() + 1e-8) if len(advantages) > 1 else advantages


class ValueNets(NamedTuple):
    value: nn.Module


class ValueBatch(NamedTuple):
    obs: Tensor
    returns: Tensor


def value_loss(nets: ValueNets, batch: ValueBatch, hyper: object) -> Losses:
    return (nets.value(batch.obs)[:, 0] - batch.returns).square().mean(), {}
