import json
import subprocess
from pathlib import Path

import pytest

from helpers import config, rlb, table, train, wait_until

TINY = "algo=random env=CartPole-v1 steps=100 eval.episodes=1"
HELD = "algo=a2c env=CartPole-v1 algo.num_envs=1 steps=9000 eval.episodes=2 wrappers=[probes:Gate] compile=false"


def slurm(*command):
    return subprocess.check_output(command, text=True).split()


def test_arrays_keep_to_the_limit_and_a_queued_run_is_not_submitted_twice():
    words = f"sweep {TINY} launcher=slurm launcher.partition=closed launcher.pack_minutes=0 launcher.time=1:30:00"
    rlb(f"{words} launcher.memory=2G seeds=3")
    assert slurm("squeue", "-hr", "-o%l,%m") == ["1:30:00,2G"] * 3
    assert "2 run(s) in 2 job(s); 3 were queued already" in rlb(f"{words} seeds=5").stderr
    assert len(slurm("squeue", "-hr", "-o%i")) == 5
    assert [one["states"] for one in json.loads(rlb("status --json").stdout)] == [{"queued": 5}]
    slurm("scancel", "--partition=closed")
    assert "5 run(s) in 5 job(s)" in rlb(f"{words} seeds=5").stderr


def test_short_runs_share_a_job_and_waiting_ends_with_the_table_and_its_failures():
    words = ["algo=random", "env=probes:Counter-v0", "steps=99", "env_kwargs.at=50", "env_kwargs.fault=null,segfault"]
    done = rlb(["sweep", *words, "seeds=2", "out=my $(touch pwned) runs; é", "launcher=slurm", "--wait"], expect=1)
    assert "4 run(s) in 1 job(s)" in done.stderr
    assert ("2 of 4 runs failed" in done.stderr, "6.000 ± 0.000 (2)" in done.stdout) == (True, True)
    assert [path.name for path in Path().iterdir()] == ["my $(touch pwned) runs; é"]


def test_slurms_refusal_is_a_clear_error():
    done = rlb(f"sweep {TINY} launcher=slurm launcher.partition=nowhere", expect=2)
    assert ("invalid partition" in done.stderr, "Traceback" in done.stderr) == (True, False)


@pytest.mark.parametrize("cause", ["time", "pre-emption"])
def test_a_stopped_job_checkpoints_requeues_and_resumes(cause):
    Path("hold").touch()
    rlb(f"sweep {HELD} launcher=slurm checkpoint.every=1e6")
    wait_until(Path("held").exists)
    (job,), folder = slurm("squeue", "-h", "-o%i"), config(HELD).folder
    if cause == "time":
        slurm("scontrol", "update", f"JobId={job}", "TimeLimit=2")  # its notice then comes within half a minute
    else:
        slurm("sbatch", "--partition=urgent", "--exclusive", "--output=/dev/null", "--wrap=true")
    wait_until(lambda: slurm("squeue", "-h", f"-j{job}", "-o%T") == ["PENDING"])
    stopped = folder.read()
    assert (stopped.status, stopped.steps > 700) == ("interrupted", True)
    assert "1 were queued already" in rlb(f"sweep {HELD} launcher=slurm").stderr

    Path("hold").unlink()
    slurm("scontrol", "update", f"JobId={job}", "TimeLimit=60", "StartTime=now")  # Slurm would wait two minutes
    rlb(f"sweep {HELD} launcher=slurm --wait")
    assert [resume["step"] for resume in folder.read().resumes] == [stopped.steps]
    assert table(folder).equals(table(train(f"{HELD} out=whole")))
