"""Twin delayed deep deterministic policy gradient (Fujimoto et al., 2018)."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from rlbench_cli.agents import networks
from rlbench_cli.agents.base import Job, Learns, Metrics
from rlbench_cli.agents.off_policy import (
    Batch,
    ContinuousSettings,
    ReplayExperience,
    needs_bounded_box,
    targets_of,
    twin_critics,
)
from rlbench_cli.engine.learner import Losses
from rlbench_cli.nets.distributions import NoisyTanh
from rlbench_cli.nets.squashed import DeterministicPolicy
from rlbench_cli.settings import Count, NonNegative, Share

TANH_FLATTENS = 2.0  # at 96% of the way to a bound


class Nets(NamedTuple):
    policy: DeterministicPolicy
    q1: nn.Module  # (observations, actions) to Q, as [batch]
    q2: nn.Module
    target_policy: DeterministicPolicy
    target_q1: nn.Module
    target_q2: nn.Module


class States(NamedTuple):
    obs: Tensor


class SmoothingSettings(ContinuousSettings):
    policy_delay: Count
    action_noise: NonNegative
    target_noise: NonNegative
    target_noise_clip: NonNegative
    bound_weight: NonNegative | None = None

    def with_bound_penalty(self, loss: Tensor, policy: NoisyTanh) -> Tensor:
        """Where tanh is flat, no other gradient leads back."""
        if not self.bound_weight:
            return loss
        return loss + self.bound_weight * (policy.parameters.abs() - TANH_FLATTENS).relu().square().mean()

    def smoothing(self, rng: np.random.Generator, shape: tuple[int, ...]) -> np.ndarray:
        """The noise on a target's actions."""
        noise = self.target_noise * rng.standard_normal(shape, np.float32)
        return noise.clip(-self.target_noise_clip, self.target_noise_clip)


class TD3(Learns):
    class Settings(SmoothingSettings):
        tau: Share

    obstacle = staticmethod(needs_bounded_box)

    def __init__(self, settings: Settings, job: Job) -> None:
        self.settings, self.ledger = settings, job.ledger
        self.policy, q1, q2 = self.networks(job)
        actor, critics = {"policy": self.policy}, {"q1": q1, "q2": q2}
        targets = targets_of(**actor, **critics)
        self.experience = experience = ReplayExperience(settings, job, self.policy)
        self.replay, self.learner = experience.replay, experience.learner(self.critic_loss, critics, actor | targets)
        self.actor = experience.learner(self.policy_loss, actor, critics | targets, settings.policy_delay)
        adam = {"critic": self.learner.state, "actor": self.actor.state}
        self.state = experience.checkpoint(adam, **actor, **critics, **targets)

    def networks(self, job: Job) -> tuple[DeterministicPolicy, nn.Module, nn.Module]:
        """The policy and the two critics. To change one, override this."""
        settings, rng = self.settings, job.streams.rng("networks")
        encoder = networks.encoder(settings, job)
        head = networks.head(settings, job, encoder.size, job.task.actions.width, rng, gain=0.01, bfloat16=True)
        return DeterministicPolicy(job.task, encoder, head, settings.action_noise), *twin_critics(settings, job, rng)

    def critic_loss(self, nets: Nets, batch: Batch, hyper: object) -> Losses:
        with torch.no_grad():
            actions = (nets.target_policy(batch.next_obs).action + batch.noise).clamp(-1, 1)  # eq. 14
            next_q = nets.target_q1(batch.next_obs, actions).minimum(nets.target_q2(batch.next_obs, actions))  # eq. 10
            target = batch.rewards + batch.discounts * next_q
        q1, q2 = nets.q1(batch.obs, batch.actions), nets.q2(batch.obs, batch.actions)
        return ((q1 - target).square() + (q2 - target).square()).mean(), {"mean_q": q1.mean()}

    def policy_loss(self, nets: Nets, batch: States, hyper: object) -> Losses:
        loss = -nets.q1(batch.obs, (policy := nets.policy(batch.obs)).action).mean()
        return self.settings.with_bound_penalty(loss, policy), {}

    def learn(self) -> Metrics:
        settings, (_, batch) = self.settings, self.experience.sample()
        batch["noise"] = settings.smoothing(self.experience.rng, batch["actions"].shape)
        lr = settings.lr * settings.decay(self.ledger.progress)
        metrics = self.learner.step(batch, lr=lr)
        if self.updates % settings.policy_delay == 0:
            self.actor.step({"obs": batch["obs"]}, lr=lr, tau=settings.tau)  # which moves all three targets
        return metrics

    def train(self) -> Iterator[Metrics]:
        """Algorithm 1."""
        yield from self.experience.rounds(self.experience.uniform_at_first, self.learn)
