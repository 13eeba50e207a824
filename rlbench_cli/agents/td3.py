"""Twin delayed deep deterministic policy gradient (Fujimoto et al., 2018)."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from torch import Tensor

from rlbench_cli.agents.base import Job, Metrics
from rlbench_cli.agents.off_policy import Practice, ReplaySettings, needs_bounded_box
from rlbench_cli.nets.squashed import SquashedPolicy, twin_critics
from rlbench_cli.settings import Count, NonNegative, Share


class TD3:
    class Settings(ReplaySettings):
        tau: Share
        policy_delay: Count
        action_noise: NonNegative
        target_noise: NonNegative
        target_noise_clip: NonNegative

    obstacle = staticmethod(needs_bounded_box)

    def __init__(self, settings: Settings, job: Job) -> None:
        self.settings, self.ledger, self.practice = settings, job.ledger, Practice(settings, job)
        self.replay, senses, rng = self.practice.replay, self.practice.senses, job.streams.rng("networks")
        self.policy = SquashedPolicy(job.task, senses, settings.hidden, settings.action_noise, rng, job.engine)
        critics = twin_critics(senses.size + self.policy.width, settings.hidden, rng, job.engine)
        networks = {"policy": self.policy, **critics}
        targets = {f"target_{name}": network.twin() for name, network in networks.items()}
        self.critic = self.practice.learner(self.critic_loss, critics, targets)
        self.actor = self.practice.learner(
            self.policy_loss, {"policy": self.policy}, critics | targets, settings.policy_delay
        )
        self.state = {
            "model": senses.state | {name: network.flat for name, network in (networks | targets).items()},
            "adam": {"critic": self.critic.state, "actor": self.actor.state},
            **self.practice.state,
        }

    @property
    def updates(self) -> int:
        return self.critic.updates

    def critic_loss(self, nets: Any, batch: Any, knobs: Any) -> tuple[Tensor, dict[str, Tensor]]:
        with torch.no_grad():
            actions = (nets.target_policy(batch.next_obs) + batch.noise).clamp(-1, 1)  # eq. 14
            onward = nets.target_q1(batch.next_obs, actions).minimum(nets.target_q2(batch.next_obs, actions))  # eq. 10
            target = batch.rewards + batch.discounts * onward
        q1, q2 = nets.q1(batch.obs, batch.actions), nets.q2(batch.obs, batch.actions)
        return ((q1 - target).square() + (q2 - target).square()).mean(), {"mean_q": q1.mean()}

    def policy_loss(self, nets: Any, batch: Any, knobs: Any) -> tuple[Tensor, dict[str, Tensor]]:
        return -nets.q1(batch.obs, nets.policy(batch.obs)).mean(), {}

    def learn(self) -> Metrics:
        settings, (_, batch) = self.settings, self.practice.sample()
        noise = settings.target_noise * self.practice.rng.standard_normal(batch["actions"].shape, np.float32)
        batch["noise"] = noise.clip(-settings.target_noise_clip, settings.target_noise_clip)
        lr = settings.lr * settings.decay(self.ledger.progress)
        metrics = self.critic.step(batch, lr=lr)
        if self.updates % settings.policy_delay == 0:
            self.actor.step({"obs": batch["obs"]}, lr=lr, tau=settings.tau)  # which moves all three targets
        return metrics

    def train(self) -> Iterator[Metrics]:
        """Algorithm 1."""
        yield from self.practice.rounds(self.practice.continuous_play(self.policy.act), self.learn)
