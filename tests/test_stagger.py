"""Copies whose episodes all have one length are spread over its stages."""

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.vector import SyncVectorEnv

from rlbench_cli.collect.stagger import Stagger
from rlbench_cli.envs.batches import factory
from rlbench_cli.errors import InterruptedRunError

from helpers import make_agent, stopping_after, table, train
from probes import Season

SMALL = "algo.num_envs=4 algo.rollout_steps=5"


gym.register("Seasons-v0", vector_entry_point=lambda num_envs: SyncVectorEnv([Season] * num_envs))


def restarts(length_of_each, steps, rollouts=100):
    """When each copy is restarted, and how far into their episodes they all end up."""
    stagger, lengths, times = Stagger(), np.zeros(len(length_of_each), int), {}
    for rollout in range(rollouts):
        for index in stagger.due(lengths, steps):
            assert index not in times
            lengths[index], times[index] = 0, rollout * steps
        lengths = (lengths + steps) % length_of_each
    return times, lengths


def test_each_copy_but_the_first_is_restarted_once_after_the_first_episodes():
    assert restarts([20] * 4, steps=5)[0] == {1: 25, 2: 30, 3: 35}
    assert restarts([20, 20, 7, 20], steps=2)[0] == {1: 26, 2: 32, 3: 38}


@pytest.mark.parametrize(
    ("copies", "length", "steps"), [(16, 200, 128), (16, 1000, 64), (8, 200, 32), (256, 500, 32), (2, 100, 60)]
)
def test_a_rollout_then_shows_every_stage(copies, length, steps):
    seen = (restarts([length] * copies, steps)[1][:, None] + np.arange(steps)) % length
    assert len(np.unique(seen)) > 0.75 * length > steps


@pytest.mark.parametrize("length_of_each", [[20, 21, 23, 24], [20, 20, 23, 24], [5] * 4, [3] * 4, [20]])
def test_episodes_that_differ_or_fit_in_a_rollout_are_left_alone(length_of_each):
    assert not restarts(length_of_each, steps=5)[0]


@pytest.mark.parametrize("algo", ["a2c", "q_actor_critic", "trpo", "ppo", "pqn"])
def test_a_users_task_is_staggered_by_default(algo):
    def days(more):
        experience = make_agent(f"algo={algo} env=probes:Season steps=400 {SMALL} {more}").experience
        *_, last = experience.rollouts(5)
        return set(last.rollout.transitions.obs.flat)

    assert days("") == set(range(20))
    assert days("algo.stagger=false") == set(range(15, 20))


@pytest.mark.parametrize(
    ("env", "workers"),
    [("probes:Season", 0), ("probes:Season", 2), ("test_stagger:Seasons-v0", 0), ("Swimmer-v4", 0)],
)
def test_only_whole_episodes_are_recorded_and_a_resume_is_exact(env, workers, monkeypatch):
    monkeypatch.setattr(factory, "workers_worth_having", lambda *_: workers)
    words = f"algo=a2c env={env} max_episode_steps=20 steps=320 {SMALL} algo.stagger=true"
    words += " eval.every=0 checkpoint.every=20 threads=1"
    whole = train(f"{words} out=whole")
    with pytest.raises(InterruptedRunError):
        train(words, **stopping_after(130))
    resumed = train(words)
    assert resumed.read().resumes[0]["restarted_episodes"] == 0
    assert table(resumed).equals(table(whole)) and table(resumed, "metrics").equals(table(whole, "metrics"))
    ends = [20] * 4 + [40, 45, 50, 55, 60, 65, 70, 75, 80]
    assert list((table(whole).step + 3) // 4) == ends and set(table(whole).length) == {20}
