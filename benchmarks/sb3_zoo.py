"""Trains Stable-Baselines3's PPO with the RL Zoo's tuned settings and then ours, each on one thread, into results/zoo.

python benchmarks/sb3_zoo.py ENV SEED    give it a core to itself: the times are compared

The values are those of hyperparams/ppo.yml in github.com/DLR-RM/rl-baselines3-zoo.
"""

import shutil
import sys
import tempfile
from pathlib import Path

import torch
from keep_records import keep
from stable_baselines3 import PPO
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.vec_env import VecNormalize

from rlbench_cli import train

KEPT = Path(__file__).parents[1] / "results" / "zoo"
STEPS, ROLLOUT = 1_000_000, 512
WIDE = {"log_std_init": -2, "ortho_init": False, "activation_fn": torch.nn.ReLU, "net_arch": [256, 256]}
TASKS = "Hopper-v4", "Walker2d-v4", "HalfCheetah-v4"
SETTINGS = {
    "batch_size": (32, 32, 64),
    "n_epochs": (5, 20, 20),
    "learning_rate": (9.80828e-05, 5.05041e-05, 2.0633e-05),
    "gamma": (0.999, 0.99, 0.98),
    "gae_lambda": (0.99, 0.95, 0.92),
    "clip_range": (0.2, 0.1, 0.1),
    "ent_coef": (0.00229519, 0.000585045, 0.000401762),
    "vf_coef": (0.835671, 0.871923, 0.58096),
    "max_grad_norm": (0.7, 1, 0.8),
    "policy_kwargs": (WIDE, {}, WIDE),
}


def theirs(env: str, seed: int) -> None:
    torch.set_num_threads(1)
    settings = {name: values[TASKS.index(env)] for name, values in SETTINGS.items()}
    with tempfile.TemporaryDirectory() as scratch:  # a log that was cut short would pass for a shorter run
        envs = VecNormalize(make_vec_env(env, seed=seed, monitor_dir=scratch), gamma=settings["gamma"])
        PPO("MlpPolicy", envs, n_steps=ROLLOUT, seed=seed, device="cpu", **settings).learn(STEPS)
        envs.close()
        shutil.copytree(scratch, KEPT / "sb3-zoo" / f"{env}_{seed}", dirs_exist_ok=True)


def ours(env: str, seed: int) -> None:
    with tempfile.TemporaryDirectory() as warm_up, tempfile.TemporaryDirectory() as out:
        train(algo="ppo", env=env, threads=1, steps=10_000, compile=True, out=warm_up)
        train(algo="ppo", env=env, threads=1, seed=seed, out=out)
        keep(Path(out), KEPT)


if __name__ == "__main__":
    for side in (theirs, ours):
        side(sys.argv[1], int(sys.argv[2]))
