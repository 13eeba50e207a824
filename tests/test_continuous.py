"""SAC, TD3 and TD7."""

from types import SimpleNamespace

import numpy as np
import pytest
import torch
from scipy import signal, stats
from torch.distributions import Normal, TanhTransform, TransformedDistribution

from rlbench_cli.agents import sac
from rlbench_cli.errors import UsageError
from rlbench_cli.ops.pink_noise import PinkNoise

from helpers import make_agent, shaken, train, trained_agent, vector

SMALL = "env=Pendulum-v1 algo.hidden=[8] algo.learning_starts=10 algo.minibatch_size=8"


def test_the_squashed_density_is_torchs_and_acting_samples_from_it():
    policy = shaken(make_agent(f"algo=sac {SMALL} env=Reacher-v4").policy)
    obs, draws = (torch.tensor(np.random.default_rng(0).standard_normal((5, size), np.float32)) for size in (11, 2))
    actions, log_probs = policy(obs).sample_with_log_prob(draws)
    mean, log_std = policy.head(obs).chunk(2, 1)
    expected = TransformedDistribution(Normal(mean, log_std.exp()), TanhTransform()).log_prob(actions).sum(1)
    torch.testing.assert_close(log_probs, expected, atol=2e-3, rtol=0)
    torch.testing.assert_close(policy.act(obs, None, None, draws)[0], actions)


def test_sacs_objectives_by_hand(monkeypatch):
    monkeypatch.setattr(sac, "frozen", lambda network: network)

    def constant(*values):
        return lambda *_: [torch.tensor([value]) for value in values] if values[1:] else torch.tensor(values)

    critics = {"q1": constant(2.0), "q2": constant(4.0)}
    nets = SimpleNamespace(
        policy=lambda _: SimpleNamespace(sample_with_log_prob=constant(0.0, -2.0)),
        log_alpha=lambda: torch.tensor(0.5).log(),
        target_q1=constant(7.0),
        target_q2=constant(5.0),
        **critics,
    )
    batch = SimpleNamespace(obs=0, next_obs=0, actions=0, noise=[0, 0], rewards=1, discounts=0.5)
    loss, diagnostics = make_agent(f"algo=sac {SMALL}").loss(nets, batch, SimpleNamespace(target_entropy=-1))
    assert diagnostics["critic_loss"] == 2  # the target is 1 + 0.5 × (5 + 0.5 × 2) = 4
    assert loss == pytest.approx(2 + (0.5 * -2 - 2) + np.log(0.5) * (2 + 1))


def test_the_temperature_steers_the_entropy_to_its_target():
    words = "algo=sac env=probes:Aim-v0 steps=1500 algo.hidden=[16] algo.lr=0.02 algo.learning_starts=50"
    agent = make_agent(f"{words} algo.train_every=2 algo.target_entropy=-0.5")
    assert np.mean([row["entropy"] for row in agent.train() if row][-200:]) == pytest.approx(-0.5, abs=0.2)


def test_td3_delays_its_policy_and_moves_every_target_with_it():
    agent = make_agent(f"algo=td3 {SMALL} steps=16 algo.tau=0.25 algo.policy_delay=3")
    model = agent.state["model"]
    start = {name: vector(model[name]) for name in ("policy", "q1", "q2")}
    rounds = agent.train()
    while agent.updates < 2:
        next(rounds)
    assert [torch.equal(vector(model[name]), start[name]) for name in start] == [True, False, False]
    assert all(torch.equal(vector(model[f"target_{name}"]), start[name]) for name in start)
    next(rounds)
    assert not torch.equal(vector(model["policy"]), start["policy"])
    for name, before in start.items():
        torch.testing.assert_close(vector(model[f"target_{name}"]), 0.75 * before + 0.25 * vector(model[name]))


def test_the_compiled_update_learns_what_the_eager_one_does():
    eager, compiled = (trained_agent(f"algo=sac {SMALL} steps=40", compile=choice) for choice in (False, True))
    for name in ("policy", "q1", "target_q2", "log_alpha"):
        torch.testing.assert_close(
            vector(compiled.state["model"][name]), vector(eager.state["model"][name]), atol=1e-4, rtol=0
        )


def test_td7s_objectives_by_hand():
    def policy(obs, zs):
        return SimpleNamespace(action=torch.zeros(1, 1))

    policy.f = lambda obs: obs
    nets = SimpleNamespace(
        f=lambda obs: obs,
        g=lambda both: both.sum(1, keepdim=True),
        critics=lambda *_: torch.tensor([[3.5, 7.0]]),
        target_critics=lambda *_: torch.tensor([[9.0, 8.0]]),
        policy=policy,
        target_policy=policy,
        fixed_g=None,
        target_fixed_g=None,
    )
    obs, actions, next_obs = torch.tensor([1.0, 0.5, 3.5]).view(3, 1, 1)
    batch = SimpleNamespace(obs=obs, actions=actions, next_obs=next_obs, noise=0, rewards=1, discounts=0.5)
    loss, diagnostics = make_agent(f"algo=td7 {SMALL}").loss(nets, batch, SimpleNamespace(lowest=0, highest=6))
    assert diagnostics["targets"] == 4  # the lower critic's 8, clipped to 6
    assert diagnostics["errors"] == 3
    assert loss == (1.5 - 3.5) ** 2 + 0.5**2 / 2 + (3 - 0.5)


def test_td7s_embeddings_reach_its_critics_one_copy_late_and_its_targets_two():
    agent = make_agent(f"algo=td7 {SMALL} steps=30 algo.copy_every=4")
    nets, rounds, learnt = agent.nets, agent.train(), []
    for updates in 0, 4, 8, 11:
        while agent.updates < updates:
            next(rounds)
        learnt.append(torch.cat([vector(nets.f), vector(nets.g)]))
    assert len({tuple(weights.tolist()) for weights in learnt}) == 4
    assert torch.equal(torch.cat([vector(nets.policy.f), vector(nets.fixed_g)]), learnt[2])
    assert torch.equal(torch.cat([vector(nets.target_policy.f), vector(nets.target_fixed_g)]), learnt[1])


def test_pink_noise_is_standard_normal_with_a_spectrum_of_one_over_f():
    rng = np.random.default_rng(0)
    pink = PinkNoise(500, 2)
    noise = np.concatenate([pink(rng, 1, np.full(500, age)) for age in range(1024)]).reshape(1024, -1)
    assert min(stats.kstest(noise[t], "norm").pvalue for t in (0, -1)) > 0.01
    next_episode = pink.uniform(rng, 1, np.zeros(500, np.int64)).ravel()
    assert stats.kstest(next_episode, stats.uniform(-1, 2).cdf).pvalue > 0.01
    assert np.corrcoef([noise[-1], noise[-2], next_episode])[0, 1:] == pytest.approx([pink.kept.mean(), 0], abs=0.1)
    frequencies, power = signal.periodogram(noise, axis=0)
    assert np.polyfit(np.log(frequencies[2:200]), np.log(power[2:200].mean(1)), 1)[0] == pytest.approx(-1, abs=0.1)


def test_td7_refuses_an_image_inside_a_dict():
    with pytest.raises(UsageError, match="does not take images"):
        train("algo=td7 env=probes:Spaces-v0 env_kwargs.obs=cameras env_kwargs.act=box steps=10")


@pytest.mark.parametrize("algo", ["td3", "td7"])
def test_a_policy_deep_in_the_flat_part_of_tanh_is_pulled_back(algo):
    agent = make_agent(f"algo={algo} {SMALL} steps=200 algo.lr=0.03 algo.bound_weight=0.1")
    [*agent.policy.head.parameters()][-1].detach().fill_(20)  # the last bias, where tanh's slope rounds to zero
    list(agent.train())
    assert agent.policy(torch.zeros(1, 3)).parameters.item() < 15
