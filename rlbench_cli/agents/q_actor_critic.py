"""Actor-critic with a learned Q(s,a): ∇J = E[Q(s,a) ∇ln π(a|s)]  (Sutton et al., 2000), the critic by Sarsa(λ)."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from torch import Tensor

from rlbench_cli.agents import networks
from rlbench_cli.agents.base import Job, Learns, Metrics
from rlbench_cli.agents.experience import Experience
from rlbench_cli.agents.on_policy import RolloutSettings, adam, policy_network
from rlbench_cli.engine.learner import Losses
from rlbench_cli.nets.policy import PolicyNetwork
from rlbench_cli.nets.squashed import Critic
from rlbench_cli.settings import Positive, Whole


class Nets(NamedTuple):
    policy: PolicyNetwork
    q: Critic


class Batch(NamedTuple):
    obs: Tensor
    actions: Tensor
    encoded_actions: Tensor
    targets: Tensor
    baseline: Tensor


class Hyper(NamedTuple):
    entropy_weight: Tensor


class PerActionCritic(Critic):
    """The head has an output for each discrete action, so that without hidden layers it is a table of Q(s,a)."""

    def forward(self, obs: Tensor, actions: Tensor) -> Tensor:  # type: ignore[override]
        return (self.head(self.encoder(obs)) * actions).sum(1)


class QActorCritic(Learns):
    class Settings(RolloutSettings):
        value_lr: Positive
        baseline_samples: Whole
        q_per_action: bool = False

    def __init__(self, settings: Settings, job: Job) -> None:
        self.settings, self.actions = settings, job.task.actions
        self.policy = policy_network(settings, job)
        encoder, rng = self.policy.encoder, job.streams.rng("value")
        self.per_action, width = settings.q_per_action and self.actions.discrete, self.actions.outputs
        inputs, outputs = (encoder.size, width) if self.per_action else (encoder.size + width, 1)
        head = networks.head(settings, job, inputs, outputs, rng)
        self.q = (PerActionCritic if self.per_action else Critic)(encoder, head)
        self.experience = Experience(settings, job, self.policy, settings.num_envs)
        self.rng = job.streams.rng("critic's actions")
        updates = job.ledger.budget // settings.batch_size
        self.learner = adam(settings, job, self.loss, updates, settings.batch_size, policy=self.policy, q=self.q)
        self.state = self.experience.checkpoint(self.learner, q=self.q.head) | {"rng": self.rng}
        self.q_head = self.experience.running(self.q.head)

    def sampled_q(self, obs: np.ndarray, samples: int = 1) -> np.ndarray:
        """The mean of Q(s,a) over fresh draws of a ~ π(·|s)."""
        runner, mean = self.experience.runner, np.zeros(len(obs), np.float32)
        features = runner.encode(obs)
        each = self.q_head(features) if self.per_action else None
        for actions in runner.sample(obs, features, self.policy.noise(self.rng, samples, len(obs))):
            encoded = self.actions.features(actions)
            q = self.q_head(np.hstack([features, encoded])) if each is None else each * encoded
            mean += q.sum(1) / samples
        return mean

    def loss(self, nets: Nets, batch: Batch, hyper: Hyper) -> Losses:
        policy, q = nets.policy(batch.obs), nets.q(batch.obs, batch.encoded_actions)
        q_loss = 0.5 * (batch.targets - q).square().mean()
        objective = ((q.detach() - batch.baseline) * policy.log_prob(batch.actions)).mean()
        entropy = policy.entropy().mean()
        return q_loss - objective - hyper.entropy_weight * entropy, {"value_loss": q_loss, "entropy": entropy}

    def train(self) -> Iterator[Metrics]:
        settings = self.settings
        for batch in self.experience.rollouts(settings.rollout_steps):
            # The critic's opinion of other actions in the same state adds no bias, and removes most variance.
            baseline = self.sampled_q(batch.obs, settings.baseline_samples)
            data = {
                "obs": batch.obs,
                "actions": batch.actions,
                "encoded_actions": self.actions.features(batch.actions),
                "targets": batch.returns(self.sampled_q(batch.next_obs), settings.gamma, settings.gae_lambda),
                "baseline": baseline,
            }
            sizes = {"lr": settings.lr * batch.decay, "q_lr": settings.value_lr * batch.decay}
            yield self.learner.step(data, entropy_weight=settings.entropy_weight, **sizes) | sizes
