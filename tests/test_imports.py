"""Others' results: score files and Stable-Baselines3's logs."""

import io
from pathlib import Path

import gymnasium as gym
import pandas as pd
import pytest
from stable_baselines3 import A2C
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.vec_env import DummyVecEnv, VecMonitor

from rlbench_cli.errors import UsageError

from helpers import rlb, summary

FRAME = pd.DataFrame({"algo": "métode", "env": "E-v0", "seed": [0, 1], "score": [1234.5, -0.25], "steps": 10**6})
HEADER = "algo,env,seed,score\n"


@pytest.mark.parametrize(
    "data",
    [
        FRAME.to_csv().encode(),
        FRAME.to_csv(index=False, sep=";", decimal=",", lineterminator="\r\n").encode("cp1252"),
        FRAME.to_csv(index=False, sep="\t").encode("utf-16"),
        FRAME.astype({"seed": float, "steps": float}).to_csv(index=False, quoting=1).encode("utf-8-sig"),
        'My results,,\n\nScore, ENV ,Algo,Seed,Steps\n"1,234.5",E-v0,métode,0,"1,000,000"\n,,,\n−0.25,E-v0,métode,1,1e6,\n'.encode(),  # noqa: E501
        "sep=;\ralgo;env;seed;score;steps\rmétode;E-v0;0;1.234,5;1.000.000\rmétode;E-v0;1;-0,25;1 000 000".encode(),
    ],
)
def test_a_score_file_reads_the_same_however_it_was_saved(data):
    Path("scores.csv").write_bytes(data)
    (cell,) = summary("scores.csv").cells
    assert (cell.env, cell.row, cell.steps, cell.scores) == ("E-v0", "métode", 10**6, [1234.5, -0.25])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("algo,env,return\na,e,1", "no header"),
        (HEADER, "no scores"),
        (HEADER + 'a,e,0,"1,234"', "line 2.*decimals or thousands"),
        (HEADER + "a,e,0,1\na,e,1,good", "line 3.*'good'"),
        (HEADER + "a,e,0,1,5", "line 2: 5 field"),
        (HEADER + ",e,0,1", "algo is empty"),
        (HEADER + "a,e,0,1\na,e,0,2", "two different scores"),
        ("algo,env,seed,score,steps\na,e,0,1,1.5", "not a whole number"),
        ("PK\x03\x04\0\0\x08", "not text"),
    ],
)
def test_a_bad_score_file_is_refused_with_its_cause(text, message):
    Path("scores.csv").write_text(text)
    with pytest.raises(UsageError, match=message):
        summary("scores.csv")


def test_a_blank_score_is_a_failed_seed_and_a_file_is_not_pooled_with_runs(store):
    store([10, 20])
    Path("scores.csv").write_text("algo,env,seed,score,steps\nrandom,CartPole-v1,5,7,50\nrandom,CartPole-v1,6,,50")
    assert [(cell.row, cell.scores, cell.missing_text) for cell in summary("runs", "scores.csv").cells] == [
        ("random", [10, 20], ""),
        ("random (score file)", [7], "1 failed"),
    ]


def test_logs_that_stable_baselines3_wrote_give_its_own_score():
    expected = []
    for seed, steps in enumerate([4000, 4000, 1000]):
        envs = make_vec_env("CartPole-v1", 4, seed, monitor_dir=f"logs/a2c/CartPole-v1_{seed}")
        model = A2C("MlpPolicy", envs, n_steps=50, seed=seed, device="cpu").learn(steps)
        expected.append(pd.DataFrame(model.ep_info_buffer)["r"].mean())
    frame = pd.read_csv(io.StringIO(rlb("report logs --format csv").stdout))
    assert frame[["env", "algo", "seeds", "metric"]].to_numpy().tolist() == [
        ["CartPole-v1", "sb3 a2c", count, "train"] for count in (1, 2)
    ]
    assert frame["mean"].tolist() == pytest.approx([expected[2], sum(expected[:2]) / 2])
    assert summary("logs", metric="train", at=2000).cells[1].scores


def test_a_vec_monitors_log_is_named_by_its_path():
    Path("ppo-CartPole-v1-seed7").mkdir()
    envs = VecMonitor(DummyVecEnv([lambda: gym.make("CartPole-v1")]), "ppo-CartPole-v1-seed7")
    envs.reset()
    for _ in range(50):
        envs.step([0])
    (cell,) = summary("ppo-CartPole-v1-seed7/monitor.csv", metric="train").cells
    assert (cell.env, cell.label, cell.results[0].seed, 8 < cell.scores[0] < 12) == ("CartPole-v1", "sb3 ppo", 7, True)
