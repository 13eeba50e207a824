"""From a loss to an update: minibatch selection, backward pass, gradient clipping and Adam, as one program."""

import math
from collections.abc import Callable, Mapping
from functools import partial
from itertools import chain
from types import SimpleNamespace
from typing import Any, Protocol

import numpy as np
import torch
from torch import Tensor

from rlbench_cli.engine.options import Engine
from rlbench_cli.engine.program import Program, Tensors, leaves
from rlbench_cli.errors import NotFiniteError

Metrics = dict[str, float]
# (networks, minibatch, knobs), each a namespace by name, to the loss and its diagnostics.
Loss = Callable[[Any, Any, Any], tuple[Tensor, Tensors]]
MAX_METRICS = 16
SMALL_NETWORK = 10_000  # parameters; a row through a larger one counts as several
ADAM_BETAS = 0.9, 0.999


class Network(Protocol):
    flat: Tensor

    def unflatten(self, flat: Tensor) -> list[Tensor]: ...

    def forward(self, weights: list[Tensor], *inputs: Any) -> Any: ...


def _frozen(network: Network, weights: list[Tensor], *inputs: Any) -> Any:
    return network.forward([weight.detach() for weight in weights], *inputs)


class Learner:
    """Trains `networks` on `loss`, `updates` times in the whole run, on minibatches of `rows` samples.

    Knobs are the numbers that a loss reads (a clip range, a weight). They are passed as tensors, so
    changing one needs no new compile. The knob `lr` is the step size, and `NAME_lr` that of one network.
    With `updates=0` batches may vary in size, and nothing is compiled.

    The loss may also call `fixed` networks, which are not trained, and `nets.frozen.NAME`, which passes no gradient
    to NAME's weights. With the knob `tau`, each fixed `target_NAME` moves that share of the way to NAME.
    """

    def __init__(
        self,
        engine: Engine,
        loss: Loss,
        networks: Mapping[str, Network],
        updates: int,
        rows: int,
        max_grad_norm: float | None,
        adam_eps: float,
        fixed: Mapping[str, Network] | None = None,
    ) -> None:
        self.loss, self.networks, self.rows = loss, networks, rows
        self.fixed = fixed or {}
        self.constants = {"adam_eps": adam_eps, "max_grad_norm": max_grad_norm or math.inf}
        self.state = {"steps": torch.zeros(1, dtype=torch.float64, device=engine.device)}
        for name, network in networks.items():
            self.state[f"{name}_mean"] = torch.zeros_like(network.flat)
            self.state[f"{name}_square"] = torch.zeros_like(network.flat)
        resident = {name: network.flat for name, network in {**networks, **self.fixed}.items()} | self.state
        weight_ratio = max(sum(len(network.flat) for network in networks.values()) // SMALL_NETWORK, 1)
        self.program = Program(engine, self._update, resident, updates, rows * weight_ratio)
        self._columns: dict[str, None] = {}
        self._knobs: list[str] = []
        self._metrics: list[str] = []
        self._per_sample: list[str] = []
        self._zeros = np.zeros(MAX_METRICS, np.float32)

    @property
    def updates(self) -> int:
        return int(self.state["steps"])

    def step(self, batch: Mapping[str, np.ndarray], **knobs: float) -> Metrics:
        """One update on the whole batch."""
        return self._train(batch, knobs, 1)

    def epoch(self, batch: Mapping[str, np.ndarray], rng: np.random.Generator, **knobs: float) -> Metrics:
        """One shuffled pass in minibatches. A short last one is filled up from the start of the pass.

        A column that is left out stays on the device as it was last given.
        """
        size = len(next(iter(batch.values())) if batch else self.program.tensors[next(iter(self._columns))])
        minibatches = math.ceil(size / self.rows)
        order = np.resize(rng.permutation(size), (minibatches, self.rows))
        self.program.load(order=order, cursor=np.zeros(1, np.int64))
        return self._train(batch, knobs, minibatches)

    def per_sample(self, name: str) -> np.ndarray:
        """A diagnostic of the last update that has a value for each sample."""
        return self._results[self._per_sample.index(name) + 1].numpy(force=True)

    def _train(self, batch: Mapping[str, np.ndarray], knobs: dict[str, float], updates: int) -> Metrics:
        knobs |= self.constants
        self._columns, self._knobs = self._columns | dict.fromkeys(batch), list(knobs)
        self.program.load(**batch, knobs=np.array(list(knobs.values()), np.float32), totals=self._zeros)
        for _ in range(updates):
            self._results = self.program()
        totals = self.program.tensors["totals"].tolist()
        if not math.isfinite(totals[0] + totals[1]):
            raise NotFiniteError("The gradient" if math.isfinite(totals[0]) else "The loss")
        return {name: total / updates for name, total in zip(self._metrics, totals, strict=False)}

    def _update(self, tensors: Tensors) -> list[Tensor]:
        knobs = dict(zip(self._knobs, tensors["knobs"].unbind(), strict=True))
        batch = {name: tensors[name] for name in self._columns}
        if "order" in tensors:
            chosen = tensors["order"].index_select(0, tensors["cursor"])[0]
            batch = {name: column.index_select(0, chosen) for name, column in batch.items()}
            tensors["cursor"].add_(1)

        weights = {name: leaves(network.unflatten(tensors[name])) for name, network in self.networks.items()}
        networks = {name: partial(network.forward, weights[name]) for name, network in self.networks.items()}
        networks |= {name: partial(net.forward, net.unflatten(tensors[name])) for name, net in self.fixed.items()}
        frozen = {name: partial(_frozen, network, weights[name]) for name, network in self.networks.items()}
        networks["frozen"] = SimpleNamespace(**frozen)  # type: ignore[assignment]
        loss, diagnostics = self.loss(*(SimpleNamespace(**part) for part in (networks, batch, knobs)))
        pieces = iter(torch.autograd.grad(loss, [*chain(*weights.values())], materialize_grads=True))
        gradients = {name: torch.cat([next(pieces).reshape(-1) for _ in parts]) for name, parts in weights.items()}

        norm = torch.stack([gradient.square().sum() for gradient in gradients.values()]).sum().sqrt()
        clipping = (knobs["max_grad_norm"] / (norm + 1e-6)).clamp(max=1)
        self._adam(tensors, {name: gradient * clipping for name, gradient in gradients.items()}, knobs)
        for name in self.fixed if "tau" in knobs else []:
            if name.startswith("target_"):
                tensors[name].lerp_(tensors[name.removeprefix("target_")], knobs["tau"])

        metrics = {"loss": loss, "grad_norm": norm} | {
            name: value for name, value in diagnostics.items() if not value.ndim
        }
        self._metrics, self._per_sample = list(metrics), [name for name in diagnostics if name not in metrics]
        tensors["totals"][: len(metrics)].add_(torch.stack(list(metrics.values())).detach())
        return [norm, *(diagnostics[name].detach() for name in self._per_sample)]

    def _adam(self, tensors: Tensors, gradients: Tensors, knobs: Tensors) -> None:
        """Kingma and Ba (2015), algorithm 1."""
        beta1, beta2 = ADAM_BETAS
        steps = tensors["steps"].add_(1)
        # Stacking makes the compiler work these out once, not again for every parameter.
        corrections = torch.cat([1 / (1 - beta1**steps), (1 - beta2**steps).rsqrt()]).float()
        for name, gradient in gradients.items():
            mean = tensors[f"{name}_mean"].lerp_(gradient, 1 - beta1)
            square = tensors[f"{name}_square"].lerp_(gradient.square(), 1 - beta2)
            size = knobs.get(f"{name}_lr", knobs["lr"]) * corrections[0]
            tensors[name].sub_(size * mean / (square.sqrt() * corrections[1] + knobs["adam_eps"]))
