import logging
import os
import shutil

import numpy as np
import pytest
import torch

from rlbench_cli.engine.learner import Learner
from rlbench_cli.engine.options import Engine
from rlbench_cli.engine.signature import signature
from rlbench_cli.errors import NotFiniteError
from rlbench_cli.nets.mlp import MLP

from helpers import config, make_agent, rlb, running, table, trained_agent

needs_compiler = pytest.mark.skipif(not shutil.which("g++"), reason="no C++ compiler")


def squared_error(nets, batch, knobs):
    return (nets.net(batch.x)[:, 0] - batch.y).square().mean(), {"mean_y": batch.y.mean()}


def regression(size, rows, max_grad_norm=None):
    rng = np.random.default_rng(0)
    network = MLP([3, 8, 1], "tanh", rng, "cpu")
    data = {"x": rng.normal(size=(size, 3)).astype(np.float32), "y": np.arange(size, dtype=np.float32)}
    return network, data, Learner(Engine(compile=False), squared_error, {"net": network}, 1, rows, max_grad_norm, 1e-5)


@pytest.mark.parametrize("max_grad_norm", [None, 0.5])
def test_the_update_is_torchs_adam_after_torchs_clipping(max_grad_norm):
    network, data, learner = regression(10, 10, max_grad_norm)
    twin = network.flat.clone().requires_grad_()
    optimizer = torch.optim.Adam([twin], lr=0.01, eps=1e-5)
    for _ in range(20):
        learner.step(data, lr=0.01)
        optimizer.zero_grad()
        outputs = network.forward(network.unflatten(twin), torch.from_numpy(data["x"]))
        (outputs[:, 0] - torch.from_numpy(data["y"])).square().mean().backward()
        torch.nn.utils.clip_grad_norm_([twin], max_grad_norm or np.inf)
        optimizer.step()
    torch.testing.assert_close(network.flat, twin.detach())


def test_an_epoch_sees_each_sample_once():
    _, data, learner = regression(12, 4)
    assert learner.epoch(data, np.random.default_rng(0), lr=0.01)["mean_y"] == pytest.approx(5.5)
    assert learner.updates == 3


def test_a_network_can_have_its_own_step_size():
    network, data, learner = regression(4, 4)
    before = network.flat.clone()
    learner.step(data, lr=1.0, net_lr=0.001)
    assert (network.flat - before).abs().max() == pytest.approx(0.001, rel=0.01)


def test_a_loss_that_is_not_finite_is_refused():
    _, data, learner = regression(4, 4)
    with pytest.raises(NotFiniteError, match="The loss"):
        learner.step(data | {"y": np.full(4, 1e30, np.float32)}, lr=0.01)


def test_a_signature_follows_the_computation_and_nothing_else():
    def of(function, size=3):
        return signature(function, [torch.rand(size), torch.rand(size)])

    variants = [
        of(lambda a, b: [a - b]),
        of(lambda a, b: [b - a]),
        of(lambda a, b: [a - b], size=4),
        of(lambda a, b: [a * 2]),
        of(lambda a, b: [a * 3]),
        of(lambda a, b: [a * torch.tensor([1.0, 2.0, 3.0])]),
        of(lambda a, b: [a * torch.tensor([1.0, 2.0, 4.0])]),
        of(lambda a, b: [a.sub_(b)]),
    ]
    assert len(set(variants)) == len(variants)
    assert of(lambda x, y: [x - y]) == variants[0]


@needs_compiler
@pytest.mark.parametrize(
    "words",
    [
        "algo=ppo env=Hopper-v4 steps=512 algo.num_envs=4 algo.rollout_steps=64 algo.epochs=2",
        "algo=a2c env=CartPole-v1 steps=512",
        "algo=trpo env=Hopper-v4 steps=1024 algo.num_envs=16 algo.rollout_steps=64 algo.cg_iterations=3",
    ],
)
def test_compiled_updates_learn_what_eager_ones_do(words):
    start, eager, compiled = make_agent(words), trained_agent(words), trained_agent(words, compile=True)
    assert (eager.policy.flat - start.policy.flat).abs().max() > 1e-3
    torch.testing.assert_close(compiled.policy.flat, eager.policy.flat, atol=1e-4, rtol=0)
    torch.testing.assert_close(compiled.value.flat, eager.value.flat, atol=1e-4, rtol=0)


def test_only_long_runs_compile(monkeypatch):
    monkeypatch.setattr(shutil, "which", lambda name: name)
    assert not Engine().should_compile(calls=1_000, rows=64)
    assert Engine().should_compile(calls=100_000, rows=64)
    assert Engine(compile=True).should_compile(calls=1, rows=64)
    assert not Engine(compile=False).should_compile(calls=100_000, rows=64)


def test_without_a_compiler_it_runs_eagerly_and_says_so_once(monkeypatch, caplog):
    monkeypatch.setenv("CXX", "no-such-compiler")
    with caplog.at_level(logging.WARNING):
        agent = trained_agent("algo=trpo env=CartPole-v1 steps=2048", compile=True)
    assert agent.updates > 0
    assert [message.startswith("No C++ compiler") for message in caplog.messages] == [True]


@needs_compiler
def test_parallel_cold_runs_share_one_compile_and_a_warm_run_repeats_them(tmp_path):
    words, env = "algo=a2c env=CartPole-v1 steps=4000 compile=true", os.environ | {"RLB_CACHE_DIR": str(tmp_path / "c")}
    with running(f"train {words}", env=env) as first, running(f"train {words} algo.lr=2e-3", env=env) as second:
        messages = first.communicate()[1] + second.communicate()[1]
    assert (first.returncode, second.returncode, messages.count("Compiling")) == (0, 0, 1), messages
    assert "Compiling" not in rlb(f"train {words} out=warm", env=env).stderr
    cold, warm = config(words).folder, config(f"{words} out=warm").folder
    assert cold.read().compiled
    assert table(cold).equals(table(warm))
    assert table(cold, "metrics").equals(table(warm, "metrics"))
