"""Deep Q-learning (Mnih et al., 2015) and the six extensions of Rainbow (Hessel et al., 2018), each a switch."""

import math
from collections.abc import Iterator
from typing import Annotated, Any, Self

import numpy as np
import torch
from gymnasium.spaces import Discrete
from pydantic import Field, model_validator
from torch import Tensor

from rlbench_cli.agents.base import Job, Metrics
from rlbench_cli.engine.learner import Learner
from rlbench_cli.envs.task import Task
from rlbench_cli.nets.q_network import QNetwork
from rlbench_cli.nets.q_policy import QPolicy
from rlbench_cli.nets.senses import Senses, features
from rlbench_cli.ops.categorical import project
from rlbench_cli.replay.buffer import Replay
from rlbench_cli.settings import Count, Fraction, GradientSettings, NumEnvs, Positive, Real, Rows, Share, Whole


class DQN:
    class Settings(GradientSettings):
        num_envs: NumEnvs
        buffer_size: Count
        learning_starts: Whole
        train_every: Annotated[Count, Field(le=100_000)]
        updates_per_train: Count
        minibatch_size: Rows
        target_every: Count
        epsilon: Fraction
        final_epsilon: Fraction
        exploration_fraction: Share
        eval_epsilon: Fraction
        huber_delta: Positive | None
        normalize_obs: bool
        double: bool
        dueling: bool
        prioritized: bool
        priority_alpha: Fraction
        priority_beta: Fraction
        n_step: Annotated[Count, Field(le=1000)]
        categorical: bool
        atoms: Annotated[Count, Field(ge=2, le=1001)]
        v_min: Real
        v_max: Real
        noisy: bool
        noisy_sigma: Positive

        @model_validator(mode="after")
        def _support(self) -> Self:
            if self.v_min >= self.v_max:
                raise ValueError("v_min must be below v_max")
            return self

    @staticmethod
    def obstacle(task: Task) -> str | None:
        return None if isinstance(task.actions.space, Discrete) else "needs Discrete actions"

    def __init__(self, settings: Settings, job: Job) -> None:
        self.settings, self.ledger, self.rng = settings, job.ledger, job.streams.rng("actions")
        seen, budget, device = job.task.observations, job.ledger.budget, job.engine.device
        size = min(settings.buffer_size, 2 * budget)  # twice, since each episode's first observation takes room too
        self.replay = Replay(size, settings.num_envs, seen.size, seen.dtype, seen.stack, job.task.actions.width)
        self.envs = job.envs(settings.num_envs)

        atoms = np.linspace(settings.v_min, settings.v_max, settings.atoms if settings.categorical else 1, dtype="f")
        self.atoms = torch.tensor(atoms, device=device)
        self.senses = Senses(seen, settings.normalize_obs, job.streams.rng("cnn"), job.engine)
        head = job.task.actions.outputs, len(atoms), settings.dueling, settings.noisy_sigma if settings.noisy else None
        self.q = QNetwork([self.senses.size, *settings.hidden], *head, job.streams.rng("q"), device)
        self.policy = QPolicy(job.task, self.senses, self.q, atoms, settings.eval_epsilon)

        self.online = {"q": self.q, **self.senses.networks}
        self.targets = {f"target_{name}": network.twin() for name, network in self.online.items()}
        updates = max(budget - settings.learning_starts, 0) // settings.train_every * settings.updates_per_train
        limits = settings.max_grad_norm, settings.adam_eps
        self.learner = Learner(
            job.engine, self.loss, self.online, updates, settings.minibatch_size, *limits, self.targets
        )
        self.state = {
            "model": {"q": self.q.flat, **self.senses.state, **{name: net.flat for name, net in self.targets.items()}},
            "adam": self.learner.state,
            "envs": self.envs,
            "rng": self.rng,
        }

    @property
    def updates(self) -> int:
        return self.learner.updates

    def values(self, outputs: Tensor) -> Tensor:
        """[batch, actions, atoms] to Q."""
        return (outputs.softmax(2) * self.atoms).sum(2) if self.settings.categorical else outputs[:, :, 0]

    def loss(self, nets: Any, batch: Any, knobs: Any) -> tuple[Tensor, dict[str, Tensor]]:
        def of_action(outputs: Tensor, actions: Tensor) -> Tensor:
            chosen = actions[:, None] == torch.arange(outputs.shape[1], device=outputs.device)
            return (outputs * chosen[:, :, None]).sum(1)

        with torch.no_grad():
            onward = chooser = nets.target_q(features(nets, batch.next_obs, "target_cnn"), batch.noise[0])
            if self.settings.double:  # the online network chooses (van Hasselt et al., eq. 4)
                chooser = nets.q(features(nets, batch.next_obs), batch.noise[1])
            onward = of_action(onward, self.values(chooser).argmax(1))
        taken = of_action(nets.q(features(nets, batch.obs), batch.noise[2]), batch.actions[:, 0])

        if self.settings.categorical:  # Bellemare et al., algorithm 1
            target = project(onward.softmax(1), batch.rewards, batch.discounts, self.atoms)
            log_probs = taken.log_softmax(1)
            errors = losses = -(target * log_probs).sum(1)
            q = (log_probs.exp() * self.atoms).sum(1)
        else:
            q = taken[:, 0]
            errors = (batch.rewards + batch.discounts * onward[:, 0] - q).abs()
            inside = errors.detach().minimum(knobs.huber_delta)
            losses = inside * errors - inside.square() / 2  # Huber's: squared up to δ, linear beyond
        return (batch.weights * losses).mean(), {"mean_q": q.mean(), "errors": errors}

    def learn(self) -> Metrics:
        settings, progress, normalize = self.settings, self.ledger.progress, self.senses.normalizer
        beta = settings.priority_beta + progress * (1 - settings.priority_beta) if settings.prioritized else 0.0
        draws = self.rng.random(settings.minibatch_size)
        places, sample = self.replay.sample(draws, settings.n_step, settings.gamma, beta)
        batch = sample._asdict() | {"obs": normalize(sample.obs), "next_obs": normalize(sample.next_obs)}
        batch["noise"] = self.q.noise(self.rng, 3)  # an independent draw for each pass
        metrics = self.learner.step(
            batch, lr=settings.lr * settings.decay(progress), huber_delta=settings.huber_delta or math.inf
        )
        if settings.prioritized:
            self.replay.prioritize(places, self.learner.per_sample("errors"), settings.priority_alpha)
        return metrics

    def epsilon(self) -> float:
        settings = self.settings
        if self.ledger.steps < settings.learning_starts:
            return settings.epsilon
        explored = min(self.ledger.progress / settings.exploration_fraction, 1)
        return 0.0 if settings.noisy else settings.epsilon + explored * (settings.final_epsilon - settings.epsilon)

    def copy_to_targets(self) -> None:
        for name, network in self.online.items():
            self.targets[f"target_{name}"].flat.copy_(network.flat)

    def train(self) -> Iterator[Metrics]:
        """Algorithm 1. Its periods count agent steps, however many environments share them."""
        settings, ledger, envs = self.settings, self.ledger, self.envs
        metrics: Metrics = {}
        while length := min(max(settings.train_every // envs.count, 1), ledger.remaining // envs.count):
            before, epsilon = ledger.steps, self.epsilon()
            noise = self.policy.noise(self.rng, epsilon, length, envs.count)
            rollout = envs.collect(self.policy.actor(self.rng), noise, read=self.senses.reader())
            self.replay.add(rollout)
            self.senses.normalizer.update(rollout.obs.reshape(length * envs.count, -1))

            due = ledger.steps // settings.train_every - max(before, settings.learning_starts) // settings.train_every
            for _ in range(due * settings.updates_per_train):
                metrics = self.learn()
            if ledger.steps // settings.target_every > before // settings.target_every:
                self.copy_to_targets()
            yield metrics | {"epsilon": epsilon} if due > 0 else {}
