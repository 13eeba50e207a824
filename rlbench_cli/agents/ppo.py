"""Proximal policy optimisation (Schulman et al., 2017), with the clipped or the KL-penalised objective."""

from collections.abc import Iterator
from typing import Any, Literal

import numpy as np
import torch
from torch import Tensor

from rlbench_cli.agents.base import Job, Metrics
from rlbench_cli.agents.experience import Experience
from rlbench_cli.agents.on_policy import EpochSettings, adam, policy_network, standardized, value_network
from rlbench_cli.nets.senses import features
from rlbench_cli.ops.returns import explained_variance
from rlbench_cli.settings import LogStd, NonNegative, Positive


class PPO:
    class Settings(EpochSettings):
        objective: Literal["clip", "penalty"]
        clip: Positive
        kl_target: Positive
        initial_kl_weight: Positive
        value_weight: NonNegative
        normalize_advantages: bool
        recompute_advantages: bool
        final_log_std: LogStd | None = None
        bound_weight: NonNegative | None = None

        added_later = "final_log_std", "bound_weight"

    def __init__(self, settings: Settings, job: Job) -> None:
        self.settings, self.ledger, actions = settings, job.ledger, job.task.actions
        self.policy = policy_network(settings, job)
        self.value = value_network(settings, job, self.policy)
        self.experience = Experience(settings, job, self.policy, settings.num_envs)
        self.shuffle = job.streams.rng("minibatches")
        self.kl_weight = np.array(settings.initial_kl_weight)  # β
        self.final_log_std = None if actions.discrete else settings.final_log_std
        bounded = not actions.discrete and settings.bound_weight is not None
        self.bounds = torch.tensor(actions.limit, device=job.engine.device) if bounded else None

        updates, rows = settings.minibatches(job.ledger.budget)
        networks = {"policy": self.policy, "value": self.value, **self.policy.senses.networks}
        self.learner = adam(settings, job, self.loss, updates, rows, **networks)
        self.state = {
            "model": self.experience.model(value=self.value),
            "experience": self.experience.state,
            "adam": self.learner.state,
            "shuffle": self.shuffle,
            "kl_weight": self.kl_weight,
        }

    @property
    def updates(self) -> int:
        return self.learner.updates

    def loss(self, nets: Any, batch: Any, knobs: Any) -> tuple[Tensor, dict[str, Tensor]]:
        seen = features(nets, batch.obs)
        policy, old_policy = nets.policy(seen), self.policy.distribution(batch.old_policy)
        if self.final_log_std is not None:
            policy.log_std = policy.log_std.detach()
        advantages = standardized(batch.advantages) if self.settings.normalize_advantages else batch.advantages

        ratio = (policy.log_prob(batch.actions) - old_policy.log_prob(batch.actions)).exp()  # eq. 6
        kl = old_policy.kl(policy).mean()
        if self.settings.objective == "clip":
            clipped = ratio.clamp(1 - knobs.clip, 1 + knobs.clip)
            objective = torch.minimum(ratio * advantages, clipped * advantages).mean()  # eq. 7
        else:
            objective = (ratio * advantages).mean() - knobs.kl_weight * kl  # eq. 8

        value_loss = (nets.value(seen)[:, 0] - batch.returns).square().mean()
        entropy = policy.entropy().mean()
        loss = -objective + knobs.value_weight * value_loss - knobs.entropy_weight * entropy  # eq. 9
        if self.bounds is not None:  # past a bound every sample is clipped to one action, and nothing leads back
            loss = loss + knobs.bound_weight * (policy.mean.abs() - self.bounds).relu().square().sum(1).mean()
        return loss, {
            "policy_loss": -objective,
            "value_loss": value_loss,
            "entropy": entropy,
            "kl": kl,
            "clip_fraction": ((ratio - 1).abs() > knobs.clip).float().mean(),
        }

    def train(self) -> Iterator[Metrics]:
        """Algorithm 1. The diagnostics are means over the last epoch."""
        settings = self.settings
        knobs = {name: getattr(settings, name) for name in ("clip", "value_weight", "entropy_weight")}
        if self.bounds is not None:
            knobs["bound_weight"] = settings.bound_weight
        for batch in self.experience.rollouts(settings.rollout_steps):
            old_policy = self.policy.parameters(batch.features)
            data = {"obs": batch.obs, "actions": batch.actions, "old_policy": old_policy}
            schedule = {"lr": settings.lr * batch.decay}
            if settings.objective == "penalty":
                schedule["kl_weight"] = float(self.kl_weight)

            for epoch in range(settings.epochs):
                if epoch == 0 or settings.recompute_advantages:
                    values, returns = batch.targets(self.value, settings.gamma, settings.gae_lambda, reread=epoch > 0)
                    data |= {"returns": returns, "advantages": returns - values}  # eq. 11
                if epoch == 0:
                    explained = explained_variance(values, returns)
                metrics = self.learner.epoch(data, self.shuffle, **knobs, **schedule)
                data = {}  # the learner holds on to it

            if settings.objective == "penalty":
                self.adapt_kl_weight(self.policy.mean_kl(old_policy, self.policy.senses.reader()(batch.obs)))
            if self.final_log_std is not None:
                fall = settings.initial_log_std - self.final_log_std
                self.policy.set_log_std(settings.initial_log_std - fall * self.ledger.progress**2)
            yield metrics | schedule | {"explained_variance": explained}

    def adapt_kl_weight(self, kl: float) -> None:
        """Section 4. The bounds let β recover after a long spell on one side of the target."""
        if kl < self.settings.kl_target / 1.5:
            self.kl_weight[...] = max(self.kl_weight / 2, 1e-4)
        elif kl > self.settings.kl_target * 1.5:
            self.kl_weight[...] = min(self.kl_weight * 2, 1e4)
