"""TD7 (Fujimoto et al., 2023): TD3 with learnt embeddings of states and actions, and loss-adjusted priorities."""

from collections.abc import Iterator
from functools import partial
from typing import Annotated, NamedTuple

import numpy as np
import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn.functional import huber_loss

from rlbench_cli.agents import networks
from rlbench_cli.agents.base import Job, Learns, Metrics
from rlbench_cli.agents.off_policy import Batch, ReplayExperience, needs_bounded_box, targets_of
from rlbench_cli.agents.on_policy import needs_vectors
from rlbench_cli.agents.td3 import SmoothingSettings, States
from rlbench_cli.engine.learner import Losses
from rlbench_cli.envs.task import Task
from rlbench_cli.nets.mlp import WIDE
from rlbench_cli.nets.sale import EmbeddingCritics, EmbeddingPolicy, Joining, StateEmbedding, dense
from rlbench_cli.settings import Count, Fraction, Width


class Nets(NamedTuple):
    f: StateEmbedding  # observations to zs
    g: nn.Module  # zs and an action, side by side, to zsa
    critics: EmbeddingCritics
    policy: EmbeddingPolicy  # `policy.f` and `fixed_g` are f and g as they were at the last copy
    fixed_g: nn.Module
    target_critics: EmbeddingCritics
    target_policy: EmbeddingPolicy  # its f and `target_fixed_g` are from the copy before that
    target_fixed_g: nn.Module


class Hyper(NamedTuple):
    lowest: Tensor  # of the critics' targets until the last copy
    highest: Tensor


class TD7(Learns):
    class Settings(SmoothingSettings):
        hidden: Annotated[list[Width], Field(min_length=1, max_length=16)]
        copy_every: Count
        priority_alpha: Fraction

    @staticmethod
    def obstacle(task: Task) -> str | None:
        return needs_bounded_box(task) or needs_vectors(task)

    def __init__(self, settings: Settings, job: Job) -> None:
        self.settings, self.ledger = settings, job.ledger
        self.nets = nets = self.networks(job)
        self.policy, named = nets.policy, nets._asdict()
        self.experience = experience = ReplayExperience(settings, job, self.policy)
        self.replay = experience.replay
        self.learner = experience.learner(self.loss, {name: named[name] for name in ("f", "g", "critics")}, named)
        self.actor = experience.learner(self.policy_loss, {"policy": self.policy}, named, settings.policy_delay)
        self.ranges = np.array([[np.inf, -np.inf], [0, 0]])  # of the targets: until now, and until the last copy
        adam = {"critic": self.learner.state, "actor": self.actor.state}
        self.state = experience.checkpoint(adam, **named, ranges=self.ranges)

    def networks(self, job: Job) -> Nets:
        """Every one has the layers `algo.hidden`, and embeddings are as wide as the last."""
        settings, actions = self.settings, job.task.actions.width
        hidden, width = settings.hidden, settings.hidden[-1]
        layers = partial(dense, layer_norm=settings.layer_norm, bfloat16=width >= WIDE and job.engine.has_bfloat16())
        encoders = (networks.encoder(settings, job, f"{name} encoder") for name in ("f's", "policy's", "critics'"))
        f = StateEmbedding(seen := next(encoders), layers([seen.size, *hidden, width], nn.ELU))
        g = layers([width + actions, *hidden, width], nn.ELU)
        fixed_f, fixed_g = targets_of(f=f, g=g).values()
        head = Joining(seen.size, width, layers([2 * width, *hidden, actions], nn.ReLU))
        policy = EmbeddingPolicy(job.task, next(encoders), head, settings.action_noise, fixed_f)
        heads = [Joining(seen.size + actions, width, layers([3 * width, *hidden, 1], nn.ELU)) for _ in range(2)]
        copied = {"critics": EmbeddingCritics(next(encoders), heads), "policy": policy, "fixed_g": fixed_g}
        return Nets(f, g, **copied, **targets_of(**copied))

    def loss(self, nets: Nets, batch: Batch, hyper: Hyper) -> Losses:
        """The embeddings and the critics share no weights, so a step on the sum of their losses is a step on each."""
        with torch.no_grad():
            zs = nets.target_policy.f(batch.next_obs)
            actions = (nets.target_policy(batch.next_obs, zs).action + batch.noise).clamp(-1, 1)
            next_q = nets.target_critics(batch.next_obs, actions, zs, nets.target_fixed_g).amin(1)
            targets = batch.rewards + batch.discounts * next_q.clamp(hyper.lowest, hyper.highest)  # no extrapolation
            next_zs = nets.f(batch.next_obs)
        embedding_loss = (nets.g(torch.cat([nets.f(batch.obs), batch.actions], 1)) - next_zs).square().mean()  # eq. 2
        q = nets.critics(batch.obs, batch.actions, nets.policy.f(batch.obs), nets.fixed_g)
        errors = q - targets[:, None]
        critic_loss = huber_loss(errors, torch.zeros_like(errors), reduction="none").sum(1).mean()
        diagnostics = {"critic_loss": critic_loss, "embedding_loss": embedding_loss, "mean_q": q.mean()}
        return embedding_loss + critic_loss, diagnostics | {"targets": targets, "errors": errors.abs().amax(1)}

    def policy_loss(self, nets: Nets, batch: States, hyper: object) -> Losses:
        zs = nets.policy.f(batch.obs)
        loss = -nets.critics(batch.obs, (policy := nets.policy(batch.obs, zs)).action, zs, nets.fixed_g).mean()
        return self.settings.with_bound_penalty(loss, policy), {}

    def learn(self) -> Metrics:
        settings, (places, batch), (seen, allowed) = self.settings, self.experience.sample(), self.ranges
        batch["noise"] = settings.smoothing(self.experience.rng, batch["actions"].shape)
        lr = settings.lr * settings.decay(self.ledger.progress)
        metrics = self.learner.step(batch, lr=lr, lowest=allowed[0], highest=allowed[1])
        targets, errors = map(self.learner.per_sample, ("targets", "errors"))
        seen[:] = min(seen[0], targets.min()), max(seen[1], targets.max())
        # No importance weights: at α = 1, Huber's loss under these priorities has the squared error's gradient.
        self.replay.prioritize(places, errors.clip(min=1), settings.priority_alpha)
        if (updates := self.updates) % settings.policy_delay == 0:
            self.actor.step({"obs": batch["obs"]}, lr=lr)
        if updates % settings.copy_every == 0:
            self.copy_networks(self.nets)
            allowed[:] = seen
        return metrics

    def copy_networks(self, nets: Nets) -> None:
        """The targets first, so that each network goes on reading the embeddings that it learnt from."""
        copies = nets.target_critics, nets.target_policy, nets.target_fixed_g, nets.policy.f, nets.fixed_g
        for copy, original in zip(copies, (nets.critics, nets.policy, nets.fixed_g, nets.f, nets.g), strict=True):
            copy.load_state_dict(original.state_dict())

    def train(self) -> Iterator[Metrics]:
        yield from self.experience.rounds(self.experience.uniform_at_first, self.learn)
