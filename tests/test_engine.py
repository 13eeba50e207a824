import copy
import logging
import os
import shutil
from typing import NamedTuple

import numpy as np
import pytest
import torch

from rlbench_cli.engine import aot
from rlbench_cli.engine.learner import Learner
from rlbench_cli.engine.options import Engine
from rlbench_cli.engine.signature import UntraceableError, signature
from rlbench_cli.errors import NotFiniteError, UsageError
from rlbench_cli.nets.mlp import MLP

from helpers import config, make_agent, rlb, running, table, trained_agent, vector

needs_compiler = pytest.mark.skipif(not shutil.which("g++"), reason="no C++ compiler")


def squared_error(nets, batch, hyper):
    return (nets.net(batch.x)[:, 0] - batch.y).square().mean(), {"mean_y": batch.y.mean()}


def regression(size, rows, max_grad_norm=None):
    rng = np.random.default_rng(0)
    network = MLP([3, 8, 1], "tanh", rng)
    data = {"x": rng.normal(size=(size, 3)).astype(np.float32), "y": np.arange(size, dtype=np.float32)}
    return network, data, Learner(Engine(compile=False), squared_error, {"net": network}, 1, rows, max_grad_norm, 1e-5)


@pytest.mark.parametrize("max_grad_norm", [None, 0.5])
def test_the_update_is_torchs_adam_after_torchs_clipping(max_grad_norm):
    network, data, learner = regression(10, 10, max_grad_norm)
    twin = copy.deepcopy(network)
    optimizer = torch.optim.Adam(twin.parameters(), lr=0.01, eps=1e-5)
    for _ in range(20):
        learner.step(data, lr=0.01)
        optimizer.zero_grad()
        outputs = twin(torch.from_numpy(data["x"]))
        (outputs[:, 0] - torch.from_numpy(data["y"])).square().mean().backward()
        torch.nn.utils.clip_grad_norm_(twin.parameters(), max_grad_norm or np.inf)
        optimizer.step()
    torch.testing.assert_close(vector(network), vector(twin))


def test_an_epoch_sees_each_sample_once():
    _, data, learner = regression(12, 4)
    assert learner.epoch(data, np.random.default_rng(0), lr=0.01)["mean_y"] == pytest.approx(5.5)
    assert learner.updates == 3


def test_a_network_can_have_its_own_step_size():
    network, data, learner = regression(4, 4)
    before = vector(network)
    learner.step(data, lr=1.0, net_lr=0.001)
    assert (vector(network) - before).abs().max() == pytest.approx(0.001, rel=0.01)


def test_steps_and_epochs_mix_with_any_number_of_diagnostics_in_any_order_of_hyperparameters():
    def loss(nets, batch, hyper):
        many = {f"d{n}": batch.y.mean() + n for n in range(40)}
        return squared_error(nets, batch, hyper)[0], many | {"difference": hyper.a - hyper.b}

    network, data, _ = regression(12, 4)
    learner = Learner(Engine(compile=False), loss, {"net": network}, 1, 4, None, 1e-5)
    assert learner.epoch(data, np.random.default_rng(0), lr=0.01, a=3, b=1)["d39"] == pytest.approx(44.5)
    for rows in (12, 1, 3):
        metrics = learner.step({name: column[:rows] for name, column in data.items()}, b=1, a=5, lr=0.01)
        assert (metrics["d0"], metrics["difference"]) == ((rows - 1) / 2, 4)
    assert learner.epoch({}, np.random.default_rng(0), b=2, lr=0.01, a=9)["difference"] == 7
    assert learner.updates == 9


def test_a_loss_gets_the_types_that_it_names():
    class Batch(NamedTuple):
        x: torch.Tensor
        z: torch.Tensor

    def loss(nets, batch: Batch, hyper):
        return nets.net(batch.x).sum(), {"typed": torch.tensor(float(isinstance(batch, Batch)))}

    network, data, _ = regression(4, 4)
    learner = Learner(Engine(compile=False), loss, {"net": network}, 1, 4, None, 1e-5)
    with pytest.raises(UsageError, match="'z'"):
        learner.step(data, lr=0.01)
    assert learner.step(data | {"z": data["y"]}, lr=0.01)["typed"] == 1


def test_a_frozen_network_passes_gradients_on_and_takes_none():
    first, second = (MLP([3, 3], "tanh", np.random.default_rng(seed)) for seed in (0, 1))
    before = vector(first), vector(second)

    def loss(nets, batch, hyper):
        return nets.frozen.second(nets.first(batch.x)).sum(), {}

    Learner(Engine(), loss, {"first": first, "second": second}, 0, 0, None, 1e-5).step(regression(4, 4)[1], lr=0.1)
    assert [torch.equal(vector(net), old) for net, old in zip((first, second), before, strict=True)] == [False, True]


def test_a_minibatch_that_cannot_fit_is_refused_at_once():
    with pytest.raises(UsageError, match=r"algo\.minibatch_size"):
        make_agent("algo=dqn env=CartPole-v1 algo.minibatch_size=1e7 algo.hidden=[8192]")


def test_layers_added_after_the_learner_are_refused():
    network, data, learner = regression(4, 4)
    network.insert(1, torch.nn.LayerNorm(8))
    with pytest.raises(UsageError, match="layers changed"):
        learner.step(data, lr=0.01)


@pytest.mark.parametrize(
    "function",
    [
        lambda a: a if a.sum() > 0 else -a,
        lambda a: a * a[0].item(),
        lambda a: a[a > 0.5],
        lambda a: torch.tensor(a.tolist()),
        lambda a: torch.from_numpy(a.numpy() + 1),
    ],
)
def test_what_depends_on_values_has_no_signature(function):
    with pytest.raises(UntraceableError):
        signature(lambda a: [function(a)], [torch.rand(3)])


def test_a_loss_that_is_not_finite_is_refused():
    _, data, learner = regression(4, 4)
    with pytest.raises(NotFiniteError, match="The loss"):
        learner.step(data | {"y": np.full(4, 1e30, np.float32)}, lr=0.01)


def test_a_signature_follows_the_computation_and_nothing_else():
    def of(function, size=3):
        return signature(function, [torch.rand(size), torch.rand(size)]).name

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
    assert (vector(eager.policy) - vector(start.policy)).abs().max() > 1e-3
    torch.testing.assert_close(vector(compiled.policy), vector(eager.policy), atol=1e-4, rtol=0)
    torch.testing.assert_close(vector(compiled.value), vector(eager.value), atol=1e-4, rtol=0)


@needs_compiler
def test_compiled_code_reads_stacked_frames_exactly():
    def see(rows, chosen):
        frames = rows.index_select(0, chosen).view(-1, 4, 6, 7)
        return [frames.contiguous(memory_format=torch.channels_last).float()]

    buffers = [torch.from_numpy(np.random.default_rng(0).integers(256, size=(5, 168), dtype="B")), torch.tensor([4, 1])]
    run = aot.compiled(see, buffers, signature(see, buffers), Engine())
    assert torch.equal(run()[0], see(*buffers)[0])


@needs_compiler
def test_compiled_exponential_units_are_torchs():
    def activate(x):
        return [torch.nn.ELU()(x), torch.nn.ELU(0.5)(x), torch.nn.SELU()(x), torch.nn.CELU(2.0)(x)]

    buffers = [torch.cat([torch.linspace(-20, 20, 4001), torch.tensor([-1e30, -1e-9, 0, 1e-9, 1e30])])]
    run = aot.compiled(activate, buffers, signature(activate, buffers), Engine())
    torch.testing.assert_close(list(run()), activate(*buffers), atol=3e-7, rtol=2e-7)


ONNX_CASES = {
    "ppo": "env=Taxi-v4 action_masks=true algo.num_envs=4 algo.rollout_steps=16 algo.memory=gru algo.memory_steps=2",
    "a2c": "env=Pendulum-v1 algo.network=own_networks:Everything algo.network_kwargs.convolves=false",
    "trpo": "env=Pendulum-v1 algo.num_envs=4 algo.rollout_steps=32 algo.cg_iterations=3",
    "rainbow": "env=Acrobot-v1 algo.learning_starts=64 algo.train_every=16 algo.target_every=32",
    "sac": "env=Pendulum-v1 algo.learning_starts=64 algo.train_every=16",
    "td3": "env=Pendulum-v1 algo.learning_starts=64 algo.train_every=16",
    "td7": "env=Pendulum-v1 algo.learning_starts=64 algo.train_every=16 algo.copy_every=3",
}


@pytest.mark.parametrize("algo", ONNX_CASES)
def test_onnx_runtime_learns_what_eager_updates_do(algo, monkeypatch):
    monkeypatch.setenv("CXX", "no-such-compiler")
    words = f"algo={algo} steps=256 algo.hidden=[8] algo.adam_eps=1e-3 {ONNX_CASES[algo]}"
    start, eager, fast = make_agent(words), trained_agent(words), trained_agent(words, compile=True)
    assert fast.experience.engine.compiled and not fast.experience.engine.slowed
    assert (vector(eager.policy) - vector(start.policy)).abs().max() > 1e-3
    torch.testing.assert_close(vector(fast.policy), vector(eager.policy), atol=1e-4, rtol=0)


def test_the_length_of_a_run_chooses_its_back_end():
    chosen = [Engine().back_ends(calls, 64) for calls in (1_000, 4_000, 20_000, 100_000)]
    assert chosen == [[], ["onnx"], ["onnx", "c++"], ["c++", "onnx"]]
    assert Engine().back_ends(100_000, 1, learns=False)[0] == "onnx"
    assert [Engine(compile=mode).back_ends(1, 64) for mode in (True, "onnx", False)] == [["c++", "onnx"], ["onnx"], []]
    assert Engine(shares_weights=True).back_ends(20_000, 64) == ["c++"]


def test_what_only_cpp_can_run_goes_eagerly_without_a_compiler_and_says_so_once(monkeypatch, caplog):
    monkeypatch.setenv("CXX", "no-such-compiler")
    with caplog.at_level(logging.WARNING):
        agent = trained_agent("algo=a2c env=probes:Light-v0 steps=160", compile=True)
    assert agent.updates > 0
    assert [message.startswith("No C++ compiler") for message in caplog.messages] == [True]


def test_an_operation_that_onnx_lacks_runs_eagerly():
    def loss(nets, batch, hyper):
        return torch.special.bessel_j0(batch.y).mean() * squared_error(nets, batch, hyper)[0], {}

    network, data, _ = regression(4, 4)
    learner, before = Learner(Engine(compile="onnx"), loss, {"net": network}, 1, 4, None, 1e-5), vector(network)
    learner.step(data, lr=0.01)
    assert not learner.engine.compiled and not torch.equal(vector(network), before)


def test_a_dead_units_moments_reach_zero():
    _, data, learner = regression(4, 4)
    learner.state["net_mean"].fill_(1e-29)
    for _ in range(30):
        learner.step(data | {"x": 0 * data["x"]}, lr=0.0)
    assert not learner.state["net_mean"][:24].any()


def test_parallel_cold_runs_share_one_compile_and_a_warm_run_repeats_them(tmp_path):
    words, env = "algo=a2c env=CartPole-v1 steps=4000 compile=onnx", os.environ | {"RLB_CACHE_DIR": str(tmp_path / "c")}
    with running(f"train {words}", env=env) as first, running(f"train {words} algo.lr=2e-3", env=env) as second:
        messages = first.communicate()[1] + second.communicate()[1]
    assert (first.returncode, second.returncode, messages.count("Compiling")) == (0, 0, 1), messages
    assert "Compiling" not in rlb(f"train {words} out=warm", env=env).stderr
    cold, warm = config(words).folder, config(f"{words} out=warm").folder
    assert cold.read().compiled
    assert table(cold).equals(table(warm))
    assert table(cold, "metrics").equals(table(warm, "metrics"))
