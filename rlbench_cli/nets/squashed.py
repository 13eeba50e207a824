"""The networks of SAC and TD3: a policy whose actions pass through tanh, and critics of (state, action)."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from rlbench_cli.engine.options import Engine
from rlbench_cli.envs.task import Task
from rlbench_cli.errors import NotFiniteError
from rlbench_cli.nets.acting import encode_one
from rlbench_cli.nets.distributions import LOG_SQRT_2PI
from rlbench_cli.nets.mlp import MLP
from rlbench_cli.nets.senses import Senses

LOG_STD_RANGE = -20.0, 2.0


class _ReluNetwork(MLP):
    def __init__(self, sizes: Sequence[int], rng: np.random.Generator, engine: Engine, head_gain: float) -> None:
        super().__init__(sizes, "relu", rng, engine.device, head_gain)
        self.bfloat16 = engine.has_bfloat16()


class Critic(_ReluNetwork):
    def __init__(self, inputs: int, hidden: Sequence[int], rng: np.random.Generator, engine: Engine) -> None:
        super().__init__([inputs, *hidden, 1], rng, engine, head_gain=1.0)

    def forward(self, weights: list[Tensor], *inputs: Tensor) -> Any:
        """(observations, actions) to Q."""
        return super().forward(weights, torch.cat(inputs, 1))[:, 0]


def twin_critics(inputs: int, hidden: Sequence[int], rng: np.random.Generator, engine: Engine) -> dict[str, Critic]:
    return {name: Critic(inputs, hidden, rng, engine) for name in ("q1", "q2")}


class SquashedPolicy(_ReluNetwork):
    """With `noise=None` a Gaussian before the tanh, of learned spread; else deterministic, plus that much noise."""

    def __init__(
        self,
        task: Task,
        senses: Senses,
        hidden: Sequence[int],
        noise: float | None,
        rng: np.random.Generator,
        engine: Engine,
    ) -> None:
        self.task, self.senses, self.noise, self.width = task, senses, noise, task.actions.width
        super().__init__([senses.size, *hidden, self.width * (1 + (noise is None))], rng, engine, head_gain=0.01)

    def forward(self, weights: list[Tensor], *inputs: Tensor) -> Any:
        """Observations to actions; or with standard normal draws, to sampled actions and their log-density."""
        outputs = super().forward(weights, inputs[0])
        if len(inputs) == 1:
            return outputs[:, : self.width].tanh()
        (mean, log_std), draws = outputs.chunk(2, 1), inputs[1]
        log_std = log_std.clamp(*LOG_STD_RANGE)
        raw = mean + log_std.exp() * draws
        log_slope = 2 * (math.log(2) - raw - functional.softplus(-2 * raw))  # ln(1 - tanh²), without its underflow
        return raw.tanh(), (-draws.square() / 2 - log_std - LOG_SQRT_2PI - log_slope).sum(1)

    def scores(self, features: Tensor) -> Tensor:
        self.bfloat16 = False
        return self.forward(self.unflatten(self.flat), features)

    def act(self, obs: np.ndarray, rng: np.random.Generator | None) -> np.ndarray:
        """Rows of raw observations to rows of actions, without torch."""
        outputs = self.predict(self.senses.normalizer(obs))
        if not np.isfinite(outputs).all():
            raise NotFiniteError("The policy's output" if np.isfinite(obs).all() else "An observation")
        mean = outputs[:, : self.width]
        if rng is None:
            return np.tanh(mean)
        draws = rng.standard_normal(mean.shape, np.float32)
        if self.noise is None:
            return np.tanh(mean + np.exp(outputs[:, self.width :].clip(*LOG_STD_RANGE)) * draws)
        return (np.tanh(mean) + self.noise * draws).clip(-1, 1)

    def __call__(self, observation: Any, rng: np.random.Generator | None = None) -> Any:
        return self.task.actions.decode(self.act(encode_one(self.task, observation), rng))[0]
