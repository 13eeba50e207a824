"""What every worker process needs, and what the machine can give it."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

STOP_SIGNALS = {signal.SIGINT, signal.SIGTERM, signal.SIGUSR2}  # the last is Slurm's notice, to a whole job


def free_memory() -> int:
    free = psutil.virtual_memory().available
    with suppress(OSError, ValueError):  # a container's limit, which psutil does not see
        free = min(free, int(Path("/sys/fs/cgroup/memory.max").read_text()))
    return free


@contextmanager
def signals_held() -> Iterator[None]:
    """Processes started inside inherit the hold, so Ctrl-C cannot break them before `become_worker`."""
    before = signal.pthread_sigmask(signal.SIG_BLOCK, STOP_SIGNALS)
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def become_worker() -> None:
    """Take signals again, and die with the parent, even if that is killed outright."""
    parent = multiprocessing.parent_process()
    assert parent is not None

    def watch() -> None:
        parent.join()
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
    signal.signal(signal.SIGUSR2, signal.SIG_IGN)  # the parent acts on it
    signal.pthread_sigmask(signal.SIG_UNBLOCK, STOP_SIGNALS)
