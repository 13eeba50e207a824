"""Soft actor-critic with a learned temperature (Haarnoja et al., 2018, arXiv:1812.05905)."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from torch import Tensor

from rlbench_cli.agents.base import Job, Metrics
from rlbench_cli.agents.off_policy import Practice, ReplaySettings, needs_bounded_box
from rlbench_cli.nets.mlp import Scalar
from rlbench_cli.nets.squashed import SquashedPolicy, twin_critics
from rlbench_cli.settings import Positive, Real, Share


class SAC:
    class Settings(ReplaySettings):
        tau: Share
        initial_temperature: Positive
        target_entropy: Real

    obstacle = staticmethod(needs_bounded_box)

    def __init__(self, settings: Settings, job: Job) -> None:
        self.settings, self.ledger, self.practice = settings, job.ledger, Practice(settings, job)
        self.replay, senses, rng = self.practice.replay, self.practice.senses, job.streams.rng("networks")
        self.policy = SquashedPolicy(job.task, senses, settings.hidden, None, rng, job.engine)
        critics = twin_critics(senses.size + self.policy.width, settings.hidden, rng, job.engine)
        targets = {f"target_{name}": critic.twin() for name, critic in critics.items()}
        log_alpha = Scalar(math.log(settings.initial_temperature), job.engine.device)
        networks = {"policy": self.policy, "log_alpha": log_alpha, **critics}
        self.learner = self.practice.learner(self.loss, networks, targets)
        self.state = {
            "model": senses.state | {name: network.flat for name, network in (networks | targets).items()},
            "adam": self.learner.state,
            **self.practice.state,
        }

    @property
    def updates(self) -> int:
        return self.learner.updates

    def loss(self, nets: Any, batch: Any, knobs: Any) -> tuple[Tensor, dict[str, Tensor]]:
        """The three objectives share no parameters, so one step on their sum is a step on each."""
        alpha = nets.log_alpha().exp().detach()
        with torch.no_grad():
            actions, log_probs = nets.policy(batch.next_obs, batch.noise[0])
            onward = nets.target_q1(batch.next_obs, actions).minimum(nets.target_q2(batch.next_obs, actions))
            target = batch.rewards + batch.discounts * (onward - alpha * log_probs)  # eq. 3
        q1, q2 = nets.q1(batch.obs, batch.actions), nets.q2(batch.obs, batch.actions)
        critic_loss = ((q1 - target).square() + (q2 - target).square()).mean() / 2  # eq. 5

        actions, log_probs = nets.policy(batch.obs, batch.noise[1])
        worth = nets.frozen.q1(batch.obs, actions).minimum(nets.frozen.q2(batch.obs, actions))
        policy_loss = (alpha * log_probs - worth).mean()  # eq. 9
        entropy = -log_probs.detach().mean()
        alpha_loss = nets.log_alpha() * (entropy - knobs.target_entropy)  # eq. 18, in ln α
        diagnostics = {"critic_loss": critic_loss, "mean_q": q1.mean(), "entropy": entropy, "temperature": alpha}
        return critic_loss + policy_loss + alpha_loss, diagnostics

    def learn(self) -> Metrics:
        settings, width, (_, batch) = self.settings, self.policy.width, self.practice.sample()
        batch["noise"] = self.practice.rng.standard_normal((2, settings.minibatch_size, width), np.float32)
        lr = settings.lr * settings.decay(self.ledger.progress)
        return self.learner.step(batch, lr=lr, tau=settings.tau, target_entropy=settings.target_entropy * width)

    def train(self) -> Iterator[Metrics]:
        """Algorithm 1."""
        yield from self.practice.rounds(self.practice.continuous_play(self.policy.act), self.learn)
