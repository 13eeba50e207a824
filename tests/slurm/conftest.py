"""A real Slurm of one node, on this machine's loopback address, as foreground processes with private files."""

import getpass
import os
import socket
import subprocess
import tempfile
from contextlib import ExitStack
from pathlib import Path

import pytest

from helpers import wait_until

CONFIG = """\
ClusterName=test
SlurmctldHost={host}(127.0.0.1)
SlurmctldPort={ports[0]}
SlurmdPort={ports[1]}
CommunicationParameters=NoInAddrAny,NoCtldInAddrAny
SlurmUser={user}
SlurmdUser={user}
AuthInfo=socket={home}/munge.socket
StateSaveLocation={home}
SlurmdSpoolDir={home}
SlurmctldPidFile={home}/slurmctld.pid
SlurmdPidFile={home}/slurmd.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
SlurmdParameters=config_overrides
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=batch_sched_delay=0,sched_interval=1
PreemptType=preempt/partition_prio
PreemptMode=REQUEUE
MaxArraySize=2
ReturnToService=2
NodeName={host} NodeAddr=127.0.0.1 CPUs=2 RealMemory=8000
PartitionName=usual Nodes=ALL Default=YES
PartitionName=urgent Nodes=ALL PriorityTier=2
PartitionName=closed Nodes=ALL State=DOWN
"""


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


@pytest.fixture(scope="session", autouse=True)
def cluster():
    with ExitStack() as cleanup:
        home = Path(cleanup.enter_context(tempfile.TemporaryDirectory()))
        home.chmod(0o755)

        def start(*command):
            log = cleanup.enter_context((home / f"{command[0]}.log").open("w"))
            process = cleanup.enter_context(subprocess.Popen(command, stdout=log, stderr=log))
            cleanup.callback(process.terminate)

        host, ports = socket.gethostname().partition(".")[0], [free_port(), free_port()]
        (home / "slurm.conf").write_text(CONFIG.format(home=home, host=host, ports=ports, user=getpass.getuser()))
        cleanup.enter_context(pytest.MonkeyPatch.context()).setenv("SLURM_CONF", str(home / "slurm.conf"))
        (home / "munge.key").touch(0o600)
        (home / "munge.key").write_bytes(os.urandom(128))
        files = {"socket": "socket", "key-file": "key", "pid-file": "pid", "seed-file": "seed"}
        start("munged", "--foreground", "--force", *(f"--{flag}={home}/munge.{kind}" for flag, kind in files.items()))
        wait_until((home / "munge.socket").exists)
        start("slurmctld", "-D")
        start("slurmd", "-D")
        wait_until(lambda: b"idle\n" in subprocess.run(["sinfo", "-h", "-o%T"], capture_output=True).stdout)
        yield


@pytest.fixture(autouse=True)
def empty_queue():
    yield
    subprocess.run(["scancel", f"--user={getpass.getuser()}"], check=True)
    wait_until(lambda: not subprocess.check_output(["squeue", "-h"]))
