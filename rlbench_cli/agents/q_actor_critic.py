"""Actor-critic with a learned Q(s,a): ∇J = E[Q(s,a) ∇ln π(a|s)]  (Sutton et al., 2000), the critic by Sarsa(λ)."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from torch import Tensor

from rlbench_cli.agents.base import Job, Metrics
from rlbench_cli.agents.experience import Experience
from rlbench_cli.agents.on_policy import RolloutSettings, adam, needs_vectors, policy_network, value_network
from rlbench_cli.settings import Positive, Whole


class QActorCritic:
    class Settings(RolloutSettings):
        value_lr: Positive
        baseline_samples: Whole

    obstacle = staticmethod(needs_vectors)

    def __init__(self, settings: Settings, job: Job) -> None:
        self.settings, self.actions = settings, job.task.actions
        self.policy = policy_network(settings, job)
        self.q = value_network(settings, job, self.policy, extra_inputs=self.actions.outputs)
        self.experience = Experience(settings, job, self.policy, settings.num_envs)
        self.rng = job.streams.rng("critic's actions")
        updates = job.ledger.budget // settings.batch_size
        self.learner = adam(settings, job, self.loss, updates, settings.batch_size, policy=self.policy, q=self.q)
        self.state = {
            "model": self.experience.model(q=self.q),
            "experience": self.experience.state,
            "adam": self.learner.state,
            "rng": self.rng,
        }

    @property
    def updates(self) -> int:
        return self.learner.updates

    def pairs(self, obs: np.ndarray, actions: np.ndarray) -> np.ndarray:
        """The critic's input."""
        return np.concatenate([obs, self.actions.features(actions)], 1)

    def sampled_q(self, obs: np.ndarray) -> np.ndarray:
        """Q(s,a) for a fresh a ~ π(·|s)."""
        return self.q.predict(self.pairs(obs, self.policy.sample(obs, self.rng))).ravel()

    def loss(self, nets: Any, batch: Any, knobs: Any) -> tuple[Tensor, dict[str, Tensor]]:
        policy, q = nets.policy(batch.obs), nets.q(batch.pairs)[:, 0]
        q_loss = 0.5 * (batch.targets - q).square().mean()
        objective = ((q.detach() - batch.baseline) * policy.log_prob(batch.actions)).mean()
        entropy = policy.entropy().mean()
        return q_loss - objective - knobs.entropy_weight * entropy, {"value_loss": q_loss, "entropy": entropy}

    def train(self) -> Iterator[Metrics]:
        settings = self.settings
        for batch in self.experience.rollouts(settings.rollout_steps):
            # The critic's opinion of other actions in the same state adds no bias, and removes most variance.
            baseline = np.zeros(len(batch.obs), np.float32)
            for _ in range(settings.baseline_samples):
                baseline += self.sampled_q(batch.obs) / settings.baseline_samples
            data = {
                "obs": batch.obs,
                "actions": batch.actions,
                "pairs": self.pairs(batch.obs, batch.actions),
                "targets": batch.returns(self.sampled_q(batch.next_obs), settings.gamma, settings.gae_lambda),
                "baseline": baseline,
            }
            sizes = {"lr": settings.lr * batch.decay, "q_lr": settings.value_lr * batch.decay}
            yield self.learner.step(data, entropy_weight=settings.entropy_weight, **sizes) | sizes
