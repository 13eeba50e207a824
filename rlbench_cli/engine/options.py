"""How a run executes its updates. Importing this does not import torch."""

import logging
import os
import shutil
import sys
from dataclasses import dataclass

from llvmlite.binding import get_host_cpu_features

from rlbench_cli.errors import UsageError

log = logging.getLogger(__name__)

# A compile takes about as long as this many eager updates of a small minibatch.
CALLS_WORTH_A_COMPILE = 10_000
ROWS_COSTING_A_CALL = 512


def resolve_device(device: str, has_cnn: bool) -> str:
    if device == "cpu" or (device == "auto" and not has_cnn):
        return "cpu"  # small dense networks spend longer launching GPU kernels than running them
    import torch

    if device == "auto":
        return "cuda:0" if torch.cuda.is_available() else "cpu"
    found = torch.cuda.device_count()
    index = int(device.partition(":")[2] or 0)
    if index >= found:
        raise UsageError(f"device={device}, but PyTorch sees {found or 'no'} CUDA GPU(s). Use device=cpu.")
    return f"cuda:{index}"


@dataclass
class Engine:
    device: str = "cpu"
    compile: bool | str = "auto"
    compiled: bool = False  # whether any update has taken the fast path
    compile_seconds: float = 0.0

    @property
    def offloads(self) -> bool:
        """Whether networks run on a processor of their own, so that the CPU can do other work meanwhile."""
        return self.device != "cpu"

    def has_bfloat16(self) -> bool:
        """In hardware; emulated, it is slower than float32."""
        if self.device != "cpu":
            import torch

            return torch.cuda.get_device_capability(self.device)[0] >= 8
        return bool(get_host_cpu_features().get("avx512bf16"))

    def should_compile(self, calls: int, rows: int) -> bool:
        """Decided by the config alone, never by timing or the cache: eager and compiled updates round
        differently, so anything else would make runs unrepeatable."""
        if self.compile is False or calls == 0:
            return False
        if self.device != "cpu":
            return True
        if self.compile == "auto" and calls * (1 + rows / ROWS_COSTING_A_CALL) < CALLS_WORTH_A_COMPILE:
            return False
        compiler = os.environ.get("CXX", {"darwin": "clang++", "win32": "cl"}.get(sys.platform, "g++"))
        if not shutil.which(compiler):
            log.warning("No C++ compiler (%s) was found, so updates run eagerly, which is slower.", compiler)
            self.compile = False
        return self.compile is not False
