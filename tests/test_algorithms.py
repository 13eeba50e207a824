"""What every algorithm must do."""

import numpy as np
import pytest
import torch

from rlbench_cli.collect.player import at_rest
from rlbench_cli.config import yaml_files
from rlbench_cli.errors import InterruptedRunError
from rlbench_cli.run.stored import play

from helpers import stopping_after, table, train, trained_agent

SMALL = "algo.hidden=[16] algo.lr=0.01 algo.num_envs=4"
REPLAY = (
    "algo.learning_starts=50 algo.train_every=8 algo.target_every=40 algo.buffer_size=500 algo.minibatch_size=32 "
    "algo.v_min=-1 algo.v_max=14 algo.atoms=31 algo.final_epsilon=0.3 algo.noisy_sigma=0.05"
)
CONTINUOUS = f"{SMALL} algo.learning_starts=50 algo.train_every=8 algo.minibatch_size=32"
VALUE_BASED = ["dqn", "double_dqn", "dueling_dqn", "per_dqn", "c51", "noisy_dqn", "rainbow"]
QUICK = {
    "random": "",
    "q_learning": "algo.lr_decay=0.1",
    "explicit_pg": "algo.rollout_steps=30",
    "reinforce": "algo.hidden=[16] algo.lr=0.01 algo.rollout_steps=20",
    "reinforce_baseline": "algo.hidden=[16] algo.lr=0.01 algo.rollout_steps=20 algo.value_lr=0.01 algo.value_updates=1",
    "actor_critic": f"{SMALL} algo.num_envs=8 algo.value_lr=0.03",
    "q_actor_critic": f"{SMALL} algo.rollout_steps=3 algo.value_lr=0.03 algo.lr=0.003",
    "a2c": f"{SMALL} algo.rollout_steps=3",
    "a3c": f"{SMALL} algo.rollout_steps=3",
    "trpo": f"{SMALL} algo.rollout_steps=16",
    "trpo_penalty": f"{SMALL} algo.rollout_steps=16",
    "ppo": f"{SMALL} algo.rollout_steps=16 algo.epochs=4",
    "ppo_penalty": f"{SMALL} algo.rollout_steps=16 algo.epochs=4",
    "pqn": f"{SMALL} algo.rollout_steps=4 algo.epochs=1 algo.final_epsilon=0.3",
    "sac": f"{CONTINUOUS} algo.tau=0.2 algo.initial_temperature=0.05",
    "td3": f"{CONTINUOUS} algo.tau=0.2 algo.action_noise=0.3",
    "td7": f"{CONTINUOUS} algo.copy_every=8 algo.action_noise=0.3",
} | dict.fromkeys(VALUE_BASED, f"{SMALL} {REPLAY}")
TWIN_CRITICS = ["sac", "td3", "td7"]
LEARNERS = [algo for algo in QUICK if algo not in ("random", *TWIN_CRITICS)]  # of Discrete actions
TABULAR = ["q_learning", "explicit_pg"]
NEURAL = [algo for algo in LEARNERS if algo not in [*TABULAR, *VALUE_BASED, "pqn"]]


def words(algo, env, steps):
    return f"algo={algo} env={env} steps={steps} {QUICK[algo]}"


def value_in_raw_units(agent):
    agent = getattr(agent, "snapshot", agent)
    if not hasattr(agent, "experience"):
        return agent.policy.q.max()
    obs = agent.policy.normalizer(np.ones((1, 1), np.float32))
    if hasattr(agent, "replay"):
        return agent.experience.reward_scale * agent.q.scores(torch.tensor(obs)).max().item()
    value = agent.sampled_q if hasattr(agent, "sampled_q") else agent.experience.running(agent.value)
    return agent.experience.scaler.scale * value(obs).item()


def twin_value(agent):
    nets, zero = agent.learner.networks, torch.zeros(1, 1)
    q = nets["q1"](zero, zero) if "q1" in nets else nets["critics"](zero, zero, agent.policy.f(zero), nets["fixed_g"])
    return agent.experience.reward_scale * q.mean().item()


def test_this_suite_covers_every_algorithm():
    assert {*QUICK, "scripted"} == yaml_files.group_files("algo").keys()


@pytest.mark.parametrize("algo", [algo for algo in LEARNERS if algo not in ("explicit_pg", "reinforce")])
def test_a_critic_looks_past_a_time_limit(algo):
    agent = trained_agent(words(algo, "probes:Forever-v0", 6000) + " algo.gamma=0.9")
    monte_carlo = np.mean([sum(0.9**t for t in range(left)) for left in range(1, 6)])  # which bootstraps nothing
    assert value_in_raw_units(agent) == pytest.approx(monte_carlo if algo == "reinforce_baseline" else 10, rel=0.03)


@pytest.mark.parametrize("algo", [algo for algo in LEARNERS if algo not in ("explicit_pg", "reinforce")])
def test_a_critic_stops_at_a_termination(algo):
    unscaled = "algo.normalize_rewards=false" * (algo in [*NEURAL, "pqn"])
    agent = trained_agent(
        words(algo, "probes:Forever-v0", 1500 if algo not in VALUE_BASED else 5000)
        + f" env_kwargs.terminates=true {unscaled}"
    )
    assert value_in_raw_units(agent) == pytest.approx(1, rel=0.03)


@pytest.mark.parametrize("algo", LEARNERS)
def test_it_passes_up_a_small_reward_for_a_later_larger_one(algo):
    policy = at_rest(trained_agent(words(algo, "probes:Fork-v0", 4000)).policy)
    assert [policy(state) for state in range(3)] == [1, 0, 1]


@pytest.mark.parametrize(("ending", "value"), [("max_episode_steps=5", 10), ("env_kwargs.terminates=true", 1)])
@pytest.mark.parametrize("algo", ["sac algo.initial_temperature=1e-9", "td3", "td7"])
def test_twin_critics_look_past_a_time_limit_and_stop_at_a_termination(algo, ending, value):
    name, _, extra = algo.partition(" ")
    agent = trained_agent(f"{words(name, 'probes:Drift', 5000)} algo.gamma=0.9 {ending} {extra}")
    assert twin_value(agent) == pytest.approx(value, rel=0.03)


@pytest.mark.parametrize("algo", [*VALUE_BASED, *TWIN_CRITICS])
def test_a_rare_reward_in_a_replay_counts_for_its_share(algo):
    twins = algo in TWIN_CRITICS
    steady = "algo.lr_schedule=linear algo.minibatch_size=128"
    agent = trained_agent(f"{words(algo, 'probes:Lottery', 5000)} env_kwargs.continuous={twins} {steady}")
    assert (twin_value if twins else value_in_raw_units)(agent) == pytest.approx(1, abs=0.15)


@pytest.mark.parametrize("algo", [*NEURAL, *TWIN_CRITICS])
def test_it_finds_the_best_continuous_action(algo):
    # At this step size an unlucky race can throw a3c's mean past a bound, where no gradient brings it back.
    # Most ReLUs in td7's policy die on so small a task, and on some seeds all 16 would.
    extra = {"a3c": "algo.workers=1", "td7": "algo.hidden=[64] algo.lr=0.003"}.get(algo, "")
    policy = at_rest(trained_agent(f"{words(algo, 'probes:Aim-v0', 6000)} {extra}").policy)
    assert [policy([seen]).item() for seen in (0, 1)] == pytest.approx([11, 13], abs=0.3)


@pytest.mark.parametrize(
    ("algo", "env"),
    [(algo, "FrozenLake-v1" if algo in TABULAR else "CartPole-v1") for algo in ["random", *LEARNERS] if algo != "a3c"]
    + [
        ("sac", "Pendulum-v1"),
        ("td3", "Pendulum-v1"),
        ("td7", "Pendulum-v1"),
        ("ppo", "probes:Dice"),
        ("q_learning", "Blackjack-v1"),
        ("ppo", "Hopper-v4"),
        ("ppo", "Acrobot-v1"),
        ("reinforce", "Hopper-v4"),
        ("a2c", "Swimmer-v5"),
    ],
)
def test_it_resumes_exactly_and_its_saved_policy_repeats_its_evaluation(algo, env):
    command = words(algo, env, 1203) + " eval.max_steps=50 checkpoint.every=100"
    whole = train(f"{command} out=whole")
    for stop_at in (200, 700):
        with pytest.raises(InterruptedRunError):
            train(command, **stopping_after(stop_at))
    resumed = train(command)
    record = resumed.read()
    assert [resume["restarted_episodes"] for resume in record.resumes] == [0, 0]
    assert (record.train_score, record.updates) == (whole.read().train_score, whole.read().updates)
    assert 1203 - 8 < record.steps <= 1203
    for name in ("episodes", "evals", "metrics"):
        assert table(resumed, name).equals(table(whole, name))
    assert play(resumed.path).returns == table(resumed, "evals").query("final")["return"].tolist()


def test_a3c_resumes_with_fresh_episodes_and_keeps_to_its_budget():
    command = words("a3c", "CartPole-v1", 6003) + " checkpoint.every=500"
    with pytest.raises(InterruptedRunError):
        train(command, **stopping_after(1000))
    folder = train(command)
    record, episodes = folder.read(), table(folder)
    assert record.steps == 6000
    assert record.updates == 500
    assert record.resumes[0]["step"] >= 1000
    assert record.resumes[0]["restarted_episodes"] > 0
    assert episodes["step"].is_monotonic_increasing
    assert episodes["length"].sum() <= 6000
    assert play(folder.path).mean == record.eval_score
