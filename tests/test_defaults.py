"""What a task without a preset gets: persistent exploration, a table for Discrete states, and a horizon to fit."""

from pathlib import Path

import numpy as np
import pytest
import torch
from scipy import stats

from rlbench_cli.config.compose import compose
from rlbench_cli.errors import InterruptedRunError
from rlbench_cli.ops.pink_noise import PinkNoise

from helpers import config, make_agent, shaken, stopping_after, table, train, vector

POLICY_GRADIENTS = ["reinforce_baseline", "actor_critic", "q_actor_critic", "a2c", "trpo", "ppo"]


@pytest.mark.parametrize("share", [0.1, 0.6, 1.0])
def test_blended_noise_persists_by_its_share_and_each_draw_is_the_policys_own(share):
    pink, logits = PinkNoise(20_000, 4), np.log([0.6, 0.3, 0.1])
    noise = pink.blended(np.random.default_rng(0), 2, np.zeros(20_000, np.int64), share, options=3)
    assert np.bincount((logits + noise[1, :, :3]).argmax(1)) / 20_000 == pytest.approx(np.exp(logits), abs=0.01)
    assert stats.kstest(noise[1, :, 3], "norm").pvalue > 0.001
    assert np.corrcoef(noise[:, :, 3])[0, 1] == pytest.approx(share * pink.kept.mean(), abs=0.02)


def test_exploration_stops_persisting_at_its_share_of_the_budget():
    words = "algo=a2c env=Pendulum-v1 steps=10_000 algo.num_envs=1 algo.pink_fraction=0.5"
    experience, persistence = make_agent(words).experience, []
    for experience.ledger.steps in 0, 2500, 5000:
        noise = experience.noise(np.random.default_rng(0), 100_000, 1).ravel()
        persistence.append(np.corrcoef(noise[1:], noise[:-1])[0, 1] / experience.pink.kept.mean())
    assert persistence == pytest.approx([1, 0.5, 0], abs=0.03)


def test_persistent_noise_swings_the_mountain_car_further():
    def swing(share):
        experience = make_agent(f"algo=a2c env=MountainCar-v0 algo.pink_fraction={share}").experience
        return next(experience.rollouts(1000)).rollout.transitions.obs[..., 0].std()

    assert swing(1) > 1.5 * swing(0)


@pytest.mark.parametrize("words", ["algo=ppo env=MountainCar-v0", "algo=q_actor_critic env=FrozenLake-v1"])
def test_a_resumed_run_goes_on_with_the_same_noise_and_table(words):
    words += " steps=3000 algo.num_envs=2 algo.rollout_steps=50 algo.pink_fraction=1 eval.every=0"
    with pytest.raises(InterruptedRunError):
        train(f"{words} out=stopped", **stopping_after(1000))
    whole, resumed = train(words), train(f"{words} out=stopped")
    assert resumed.read().resumes
    assert table(whole, "metrics").equals(table(resumed, "metrics"))


@pytest.mark.parametrize("algo", POLICY_GRADIENTS)
def test_a_users_discrete_states_get_a_table_unless_the_user_chooses_a_network(algo):
    words = f"algo={algo} env=probes:Fork-v0" + " algo.stagger=false" * (algo != "reinforce_baseline")
    assert (config(words).algo.hidden, config(words).algo.table_scale) == ([], 50)
    for network in "algo.hidden=[64,64]", "algo.network=impala":
        assert config(f"{words} {network}").hash == config(f"{words} {network} algo.preset=null").hash


def test_the_label_tells_hidden_layers_from_the_table():
    labels = [compose(["algo=ppo", "env=Taxi-v4", *more]).label for more in ([], ["algo.hidden=[64,64]"])]
    assert labels == ["ppo", "ppo hidden=[64,64]"]
    assert compose([], train("algo=dqn env=Taxi-v4 steps=8").config).label == "dqn"


def test_a_table_scales_the_state_but_not_its_mask_and_starts_from_the_same_function():
    words = "algo=ppo env=Taxi-v4 action_masks=true"
    scaled, plain = make_agent(words), make_agent(f"{words} algo.table_scale=null")
    row = np.zeros((1, 506), np.float32)
    row[0, [7, 500, 503]] = 1
    scaled.policy.normalizer.update(row)
    assert (seen := scaled.policy.normalizer(row))[0, seen[0] != 0].tolist() == [50, 1, 1]
    torch.testing.assert_close(50 * vector(scaled.value), vector(plain.value))


def test_a_critic_with_an_output_for_each_action_values_samples_as_its_loss_does():
    agent = make_agent("algo=q_actor_critic env=FrozenLake-v1 algo.initial_probs=[1e-9,1e-9,1,1e-9]")
    obs, third = 50 * np.eye(16, dtype=np.float32), torch.eye(4)[[2] * 16]
    expected = 50 * shaken(agent.q).head[0].weight[2] + agent.q.head[0].bias[2]
    torch.testing.assert_close(agent.q(torch.tensor(obs), third), expected)
    np.testing.assert_allclose(agent.sampled_q(obs), expected.detach(), atol=1e-4)


@pytest.mark.parametrize("algo", ["reinforce_baseline", "q_actor_critic"])
def test_the_bare_command_crosses_the_frozen_lake(algo):
    folder = train(f"algo={algo} env=FrozenLake-v1 steps=100_000 eval.every=0 eval.episodes=100 seed=1000")
    assert folder.read().eval_score > 0.3


@pytest.mark.parametrize(("limit", "gamma"), [(20, 0.99), (500, 0.99), (501, 0.995)])
def test_a_long_time_limit_lengthens_the_horizon(limit, gamma):
    assert config(f"algo=ppo env=probes:Drift max_episode_steps={limit}").algo.gamma == gamma


def test_a_users_preset_for_any_task_outranks_what_the_environment_shows():
    (folder := Path("own/preset").absolute()).mkdir(parents=True)
    (folder / "ppo.yaml").write_text("defaults: [_learning, _self_]\nany: {algo: {gamma: 0.9, hidden: [32]}}")
    settings = compose(["algo=ppo", "env=probes:Fork-v0", "max_episode_steps=1000"], None, folder.parent).config.algo
    assert (settings.gamma, settings.hidden) == (0.9, [32])
