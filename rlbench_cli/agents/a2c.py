"""Advantage actor-critic (Mnih et al., 2016, algorithm S3), with its environments stepping in lockstep."""

from collections.abc import Iterator
from typing import Any

from torch import Tensor

from rlbench_cli.agents.base import Job, Metrics
from rlbench_cli.agents.experience import Experience
from rlbench_cli.agents.on_policy import RolloutSettings, adam, policy_network, standardized, value_network
from rlbench_cli.nets.senses import features
from rlbench_cli.settings import NonNegative, Positive


class A2C:
    class Settings(RolloutSettings):
        value_lr: Positive | None
        value_weight: NonNegative
        normalize_advantages: bool

    def __init__(self, settings: Settings, job: Job) -> None:
        self.settings = settings
        self.policy = policy_network(settings, job)
        self.value = value_network(settings, job, self.policy)
        self.experience = Experience(settings, job, self.policy, settings.num_envs)
        updates = job.ledger.budget // settings.batch_size
        networks = {"policy": self.policy, "value": self.value, **self.policy.senses.networks}
        self.learner = adam(settings, job, self.loss, updates, settings.batch_size, **networks)
        self.state = {
            "model": self.experience.model(value=self.value),
            "experience": self.experience.state,
            "adam": self.learner.state,
        }

    @property
    def updates(self) -> int:
        return self.learner.updates

    def loss(self, nets: Any, batch: Any, knobs: Any) -> tuple[Tensor, dict[str, Tensor]]:
        seen = features(nets, batch.obs)
        policy = nets.policy(seen)
        advantages = standardized(batch.advantages) if self.settings.normalize_advantages else batch.advantages
        objective = (advantages * policy.log_prob(batch.actions)).mean()  # (R - V(s)) ∇ln π(a|s)
        value_loss = (nets.value(seen)[:, 0] - batch.returns).square().mean()
        entropy = policy.entropy().mean()
        loss = -objective + knobs.value_weight * value_loss - knobs.entropy_weight * entropy
        return loss, {"value_loss": value_loss, "entropy": entropy}

    def train(self) -> Iterator[Metrics]:
        settings = self.settings
        weights = {"value_weight": settings.value_weight, "entropy_weight": settings.entropy_weight}
        for batch in self.experience.rollouts(settings.rollout_steps):
            values, returns = batch.targets(self.value, settings.gamma, settings.gae_lambda)  # λ=1 is n-step
            data = {"obs": batch.obs, "actions": batch.actions, "returns": returns, "advantages": returns - values}
            sizes = {"lr": settings.lr * batch.decay, "value_lr": (settings.value_lr or settings.lr) * batch.decay}
            yield self.learner.step(data, **sizes, **weights) | sizes
