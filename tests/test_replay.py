from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rlbench_cli.errors import UsageError
from rlbench_cli.records.journal import Journal
from rlbench_cli.replay.buffer import Replay
from rlbench_cli.replay.sum_tree import find, new_tree, set_weight

from helpers import random_play

seeds = st.integers(0, 2**32)


def everything(replay, n=1, gamma=0.5, beta=0.0):
    return replay.sample(np.full(500, 0.5), n, gamma, beta)


def episode(rewards, terminated):
    """A rollout of one environment, whose observation is the time."""
    times, last = np.arange(len(rewards), dtype="f")[:, None, None], np.eye(len(rewards), dtype=bool)[-1][:, None]
    return times, times * 0, np.array(rewards, float)[:, None], times + 1, last & terminated, last & (not terminated)


@given(st.lists(st.integers(0, 5), min_size=1, max_size=40).filter(any), seeds)
def test_the_sum_tree_finds_what_a_cumulative_sum_does(weights, seed):
    rng, tree = np.random.default_rng(seed), new_tree(len(weights))
    for leaf, weight in [*enumerate(rng.random(len(weights)) * 1e9), *enumerate(weights)]:
        set_weight(tree, leaf, float(weight))
    draws = rng.random(16)
    expected = np.searchsorted(np.cumsum(weights), (np.arange(16) + draws) / 16 * sum(weights), side="right")
    assert find(tree, draws).tolist() == expected.tolist()
    assert weights[find(tree, np.ones(1))[0]] > 0


@pytest.mark.parametrize(("terminated", "target"), [(False, 4), (True, 2)])
def test_a_three_step_target_stops_at_the_episodes_end(terminated, target):
    replay = Replay(100, 1, 1, np.float32, 1, 1)
    replay.add(episode([1, 2], terminated))
    replay.add(episode([50, 50], True))
    _, sample = everything(replay, n=3)
    assert sample.rewards[0] + sample.discounts[0] * 8 == target
    assert (sample.obs[0, 0], sample.next_obs[0, 0]) == (0, 2)


@given(seeds, st.integers(1, 3), st.sampled_from([1, 4]), st.integers(1, 4), st.integers(1, 70))
def test_it_samples_what_a_naive_replay_of_both_observations_would(seed, envs, stack, n, steps):
    replay, played = Replay(30 * envs, envs, stack, np.float32, stack, 1), []
    for rollout in random_play(np.random.default_rng(seed), steps, envs, stack):
        replay.add(rollout)
        played.append([column[0] for column in rollout])

    naive = {}
    for start, env in np.ndindex(steps, envs):
        total, discount = 0, 1
        for _, _, rewards, following, terminated, truncated in played[start : start + n]:
            total, discount, last = total + discount * rewards[env], discount * 0.5 * ~terminated[env], following[env]
            if terminated[env] or truncated[env]:
                break
        naive[played[start][1][env, 0]] = [*played[start][0][env], total, *last, discount]

    _, sample = everything(replay, n)
    for obs, (action,), reward, following, discount, _ in zip(*sample, strict=True):
        assert np.allclose([*obs, reward, *following, discount], naive[action], rtol=0, atol=1e-5)
    kept = 30 // (stack + 1)  # even if every episode were one step long
    assert {action for step in played[-kept:] for action in step[1][:, 0]} <= set(sample.actions[:, 0])


def test_an_episode_restarted_by_a_resume_is_not_joined_to_the_one_before():
    replay = Replay(100, 1, 1, np.float32, 1, 1)
    replay.add([column[:2] for column in episode([1, 1, 1], True)])
    replay.add(episode([8], True))
    assert set(everything(replay, n=5, gamma=1.0)[1].rewards) == {2, 1, 8}


def test_priorities_weights_and_a_new_step():
    replay = Replay(100, 1, 1, np.float32, 1, 1)
    replay.add(episode([0, 0], True))
    replay.prioritize(np.array([0, 1]), np.array([1, -4], "f"), 1.0)
    places, sample = everything(replay, beta=1.0)
    assert np.bincount(places).tolist() == [100, 400]
    assert sample.weights[[0, -1]].tolist() == [1, 0.25]
    replay.add(episode([0], True))
    assert np.bincount(replay.sample(np.full(9, 0.5), 1, 0.5, 0.0)[0]).tolist() == [1, 4, 0, 4]


def test_a_million_atari_steps_take_under_8_gb(monkeypatch):
    monkeypatch.setattr("rlbench_cli.replay.buffer.free_memory", lambda: 10**9)
    with pytest.raises(UsageError, match=r"needs 7\.1 GB.*1\.0 GB is free.*buffer_size"):
        Replay(10**6, 4, 4 * 84 * 84, np.uint8, 4, 1)


@pytest.mark.parametrize("period", [1, 7, 45])
def test_the_journal_writes_each_frame_once_and_restores_them_all(period):
    replay, written = Replay(60, 2, 4, np.float32, 4, 1), {}
    journal = Journal(Path("replay"), replay.frames, replay.written)
    for step, rollout in enumerate(random_play(np.random.default_rng(0), 90, 2, 4)):
        replay.add(rollout)
        if step % period == 0:
            saved = journal.save()
            journal.prune(everything=False)
            for path in Path("replay").iterdir():
                assert written.setdefault(path, path.stat().st_ino) == path.stat().st_ino
            Journal(Path("replay"), restored := np.zeros_like(replay.frames), replay.written).restore(saved)
            assert np.array_equal(restored, replay.frames)
    assert len(list(Path("replay").iterdir())) <= 30 // period + 2
