"""REINFORCE (Williams, 1992; Sutton and Barto, 2018, sections 13.3 and 13.4), with or without a baseline."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from torch import Tensor

from rlbench_cli.agents.base import Job, Metrics
from rlbench_cli.agents.experience import Experience
from rlbench_cli.agents.on_policy import (
    NetworkSettings,
    adam,
    needs_vectors,
    policy_network,
    standardized,
    value_loss,
    value_network,
)
from rlbench_cli.settings import Count, Positive


class Reinforce:
    class Settings(NetworkSettings):
        rollout_steps: Count
        baseline: bool
        value_lr: Positive
        value_updates: Count
        discount_steps: bool
        normalize_advantages: bool

    obstacle = staticmethod(needs_vectors)

    def __init__(self, settings: Settings, job: Job) -> None:
        self.settings = settings
        self.policy = policy_network(settings, job)
        self.experience = Experience(settings, job, self.policy, num_envs=1)
        # Batches vary in length and take one pass each, so these updates are never compiled.
        self.learner = adam(settings, job, self.loss, 0, 0, policy=self.policy)
        self.state = {"model": self.experience.model(), "experience": self.experience.state, "adam": self.learner.state}
        if settings.baseline:
            self.value = value_network(settings, job, self.policy)
            self.value_learner = adam(settings, job, value_loss, 0, 0, value=self.value)
            self.state |= {"model": self.experience.model(value=self.value), "value_adam": self.value_learner.state}

    @property
    def updates(self) -> int:
        return self.learner.updates

    def loss(self, nets: Any, batch: Any, knobs: Any) -> tuple[Tensor, dict[str, Tensor]]:
        """θ ← θ + α γ^t (G_t - b(S_t)) ∇ln π(A_t | S_t)  (eq. 13.8, 13.11), summed over each episode."""
        policy = nets.policy(batch.obs)
        advantages = standardized(batch.advantages) if self.settings.normalize_advantages else batch.advantages
        # A mean over these very steps would bias the gradient towards what works in short episodes.
        objective = (batch.weights * advantages * policy.log_prob(batch.actions)).sum() / knobs.typical_steps
        entropy = policy.entropy().mean()
        return -objective - knobs.entropy_weight * entropy, {"entropy": entropy}

    def train(self) -> Iterator[Metrics]:
        settings = self.settings
        for batch, times in self.experience.episodes(settings.rollout_steps):
            # Monte Carlo: nothing is bootstrapped, not even at a time limit.
            returns = batch.returns(np.zeros_like(batch.rewards, np.float32), settings.gamma, lam=1.0)
            baseline = self.value.predict(batch.obs).ravel() if settings.baseline else 0
            weights = (settings.gamma if settings.discount_steps else 1.0) ** times
            data = {"obs": batch.obs, "actions": batch.actions, "weights": weights.astype(np.float32)}
            lr = settings.lr * batch.decay
            metrics = self.learner.step(
                data | {"advantages": returns - baseline},
                lr=lr,
                entropy_weight=settings.entropy_weight,
                typical_steps=settings.rollout_steps,
            )
            for _ in range(settings.value_updates if settings.baseline else 0):
                fit = self.value_learner.step(
                    {"obs": batch.obs, "returns": returns}, lr=settings.value_lr * batch.decay
                )
                metrics["value_loss"] = fit["loss"]
            yield metrics | {"lr": lr}
