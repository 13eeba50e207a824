"""One-step actor-critic (Sutton and Barto, 2018, section 13.5): an update after every step."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from torch import Tensor, nn

from rlbench_cli.agents.base import Job, Learns, Metrics
from rlbench_cli.agents.experience import Experience
from rlbench_cli.agents.on_policy import NetworkSettings, adam, policy_network, value_network
from rlbench_cli.engine.learner import Losses
from rlbench_cli.nets.policy import PolicyNetwork
from rlbench_cli.settings import NumEnvs, Positive


class Nets(NamedTuple):
    policy: PolicyNetwork
    value: nn.Module


class Batch(NamedTuple):
    obs: Tensor
    actions: Tensor
    targets: Tensor
    discount: Tensor


class Hyper(NamedTuple):
    entropy_weight: Tensor


class ActorCritic(Learns):
    class Settings(NetworkSettings):
        num_envs: NumEnvs
        value_lr: Positive
        discount_steps: bool
        stagger: bool = False

    def __init__(self, settings: Settings, job: Job) -> None:
        self.settings = settings
        self.policy = policy_network(settings, job)
        self.value = value_network(settings, job, self.policy)
        self.experience = Experience(settings, job, self.policy, settings.num_envs)
        updates = job.ledger.budget // settings.num_envs
        self.learner = adam(settings, job, self.loss, updates, settings.num_envs, policy=self.policy, value=self.value)
        self.state = self.experience.checkpoint(self.learner, value=self.value)

    def loss(self, nets: Nets, batch: Batch, hyper: Hyper) -> Losses:
        policy = nets.policy(batch.obs)
        delta = batch.targets - nets.value(batch.obs)[:, 0]  # δ = R + γ V(S') - V(S)
        value_loss = 0.5 * delta.square().mean()  # w ← w + α_w δ ∇V(S)
        objective = (batch.discount * delta.detach() * policy.log_prob(batch.actions)).mean()  # θ ← θ + α_θ I δ ∇ln π
        entropy = policy.entropy().mean()
        return value_loss - objective - hyper.entropy_weight * entropy, {"value_loss": value_loss, "entropy": entropy}

    def train(self) -> Iterator[Metrics]:
        settings = self.settings
        base = settings.gamma if settings.discount_steps else 1.0
        for batch in self.experience.rollouts(1):
            data = {
                "obs": batch.obs,
                "actions": batch.actions,
                "targets": batch.returns(self.experience.running(self.value)(batch.next_obs), settings.gamma, lam=0.0),
                "discount": (base**batch.first_times).astype(np.float32),  # I ← γI, from 1 at each reset
            }
            sizes = {"lr": settings.lr * batch.decay, "value_lr": settings.value_lr * batch.decay}
            yield self.learner.step(data, entropy_weight=settings.entropy_weight, **sizes) | sizes
