"""The commands as users type them."""

import io
import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
import torch

from helpers import all_dead, config, contents, rlb, running, table, train, wait_until

SMALL = "algo=ppo env=CartPole-v1 steps=2000 algo.num_envs=2 algo.rollout_steps=32 algo.epochs=2 eval.episodes=2"
HELD = f"{SMALL} steps=4000 wrappers=[probes:Gate]"


def test_train_then_eval_then_report():
    printed, folder = rlb(f"train {SMALL}").stdout, config(SMALL).folder
    assert all(word in printed for word in ("eval score", "train score", "steps/s", str(folder.path)))
    assert "already finished" in rlb(f"train {SMALL}").stderr
    played = json.loads(rlb(f"eval {folder.path} --json").stdout)
    assert (played["mean"], played["returns"]) == (folder.read().eval_score, played["lengths"])
    reported = pd.read_csv(io.StringIO(rlb("report --format csv --metric train").stdout))
    assert reported["mean"].tolist() == [pytest.approx(folder.read().train_score)]


def test_a_sweep_gives_what_train_does_and_adds_only_new_seeds():
    assert "95% interval" in rlb(f"sweep {SMALL} seeds=2").stdout
    first = config(SMALL).folder
    before = contents(first.path)
    assert "2 already finished, 1 to do" in rlb(f"sweep {SMALL} seeds=3").stderr
    assert contents(first.path) == before
    for seed in range(3):
        assert table(config(f"{SMALL} seed={seed}").folder).equals(table(train(f"{SMALL} seed={seed} out=alone")))


def test_a_sweep_checks_every_config_first():
    assert "These can" in rlb("sweep algo=random,q_learning env=CartPole-v1", expect=2).stderr
    assert not Path("results").exists()


def test_a_sweep_goes_on_after_a_worker_dies():
    words = "algo=random env=probes:Counter-v0 steps=99 env_kwargs.at=50 env_kwargs.fault=exit,null"
    assert "1 of 2 runs failed" in rlb(f"sweep {words} threads=4096", expect=1).stderr  # one worker at a time


def test_a_sweep_refuses_values_that_share_a_folder():
    assert "same run on disk" in rlb("sweep algo=random env=CartPole-v1 eval.episodes=1,2", expect=2).stderr


def test_a_failed_run_fails_the_sweep_but_not_the_others():
    words = "algo=random env=probes:Counter-v0 steps=99 env_kwargs.at=50 env_kwargs.fault=raise,reward,null"
    done = rlb(f"sweep {words}", expect=1)
    assert "2 of 3 runs failed" in done.stderr
    assert "ZeroDivisionError" in done.stderr
    assert done.stdout.count("failed)") == 2


@pytest.mark.parametrize(("send", "stop"), [(os.killpg, signal.SIGINT), (os.kill, signal.SIGTERM), (os.kill, 9)])
def test_a_stopped_sweep_leaves_no_workers_and_resumes(send, stop):
    Path("hold").touch()
    with running(f"sweep {HELD} seeds=3") as process:
        wait_until(Path("held").exists)
        workers = process.children(recursive=True)
        send(process.pid, stop)
        assert "Traceback" not in process.communicate()[1]
    assert process.returncode == (-9 if stop == 9 else 128 + stop)
    wait_until(lambda: all_dead(workers))
    Path("hold").unlink()
    assert table(train(HELD)).equals(table(train(f"{HELD} out=whole")))


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_a3c_leaves_no_orphans(stop):
    Path("hold").touch()
    with running("train algo=a3c env=CartPole-v1 algo.num_envs=1 steps=9000 wrappers=[probes:Gate]") as process:
        wait_until(Path("held").exists)
        workers = process.children(recursive=True)
        (os.kill if stop == signal.SIGKILL else os.killpg)(process.pid, stop)
        messages = process.communicate()[1]
    assert len(workers) >= 2
    assert "does not give the same run" in messages
    assert "Traceback" not in messages
    wait_until(lambda: all_dead(workers))


@pytest.mark.parametrize(("fault", "message"), [("exit", "worker died"), ("raise", "the user's own bug")])
def test_a_failing_a3c_worker_fails_the_run(fault, message):
    words = f"algo=a3c env=probes:Counter-v0 algo.workers=1 env_kwargs.fault={fault} env_kwargs.at=50 compile=false"
    assert message in rlb(f"train {words}", expect=1).stderr


@pytest.mark.parametrize("words", ["train algo=random env=Nope-v0", "report nowhere", "eval nowhere", "solve"])
def test_a_users_mistake_is_one_line_and_exit_2(words):
    done = rlb(words, expect=2)
    assert (done.stdout, len(done.stderr.splitlines())) == ("", 1)


@pytest.mark.skipif(torch.cuda.is_available(), reason="there is a GPU")
def test_cuda_without_a_gpu_is_a_clear_error():
    assert "no CUDA GPU" in rlb(f"train {SMALL} device=cuda", expect=2).stderr


def test_a_bug_in_the_users_code_keeps_its_traceback():
    done = rlb("train algo=random env=probes:Counter-v0 env_kwargs.fault=raise env_kwargs.at=5", expect=1)
    assert "probes.py" in done.stderr


def test_list_and_config():
    assert "ppo_penalty" in rlb("list algos").stdout
    assert "rlb/ShortCorridor-v0" in rlb("list envs").stdout
    assert "steps: 7\n" in rlb("config algo=random env=CartPole-v1 steps=7").stdout
    assert not Path("results").exists()


@pytest.mark.parametrize(("words", "absent"), [("--help", "numpy"), ("report", "torch")])
def test_light_commands_import_nothing_heavy(words, absent):
    train("algo=random env=CartPole-v1 steps=50")
    command = [sys.executable, "-X", "importtime", "-m", "rlbench_cli", words]
    imports = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    assert "typer" in imports
    assert absent not in imports
