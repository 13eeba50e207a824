"""Compiles a function to a shared library with AOTInductor, once for every run on this kind of machine."""

import platform
import tempfile
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import torch
from llvmlite.binding import get_host_cpu_features
from torch import Tensor

from rlbench_cli.engine.options import Engine
from rlbench_cli.engine.signature import Signature
from rlbench_cli.engine.trace import Function, cached, traced
from rlbench_cli.errors import RunError

OPTIONS = {
    "compile_threads": 1,
    "cpp.use_decompose_tanh": True,  # through exp, several times faster than Sleef's tanh
    "pattern_matcher": False,  # its patterns take seconds to load, and one turns a fused bias into a copy
    "cpp.vec_isa_ok": True,  # the CPU's flags say so; building a test for each takes seconds
    "aot_inductor.enable_line_tables": False,
}


def compiled(
    function: Function, buffers: list[Tensor], signature: Signature, engine: Engine
) -> Callable[[], Sequence[Tensor]]:
    machine = f"{platform.system()} {platform.libc_ver()} {get_host_cpu_features().flatten()}"
    recipe = f"{signature.name} {machine} {torch.get_num_threads()}"
    library = cached(recipe, __file__, ".so", partial(_build, function, buffers), engine)
    try:
        # The public loader imports all of Inductor, and unpacks a copy that kill -9 would leave behind.
        runner = torch._C._aoti.AOTIModelContainerRunnerCpu(str(library), 1)
    except RuntimeError as error:
        raise RunError(f"The cached update {library} does not load ({error}). Delete it.") from None
    return partial(runner.run, buffers)


def _matmul(left: Tensor, right: Tensor) -> Any:
    """A product with a vector is cheaper as a fused loop than as a BLAS call."""
    if min(*left.shape, *right.shape) > 1 or left.dtype != torch.float32:
        return NotImplemented
    return (left[:, :, None] * right[None]).sum(1)


def _elu(x: Tensor, alpha: float = 1, scale: float = 1, input_scale: float = 1) -> Tensor:
    """Through exp, which is faster than Sleef's expm1, and differs from it only by rounding."""
    return scale * torch.where(x > 0, x, alpha * ((x * input_scale).exp() - 1))


def _select(rows: Tensor, dim: int, index: Tensor) -> Any:
    if (rows.dtype, rows.ndim, dim) != (torch.uint8, 2, 0) or rows.shape[1] % 8:
        return NotImplemented
    return rows.view(torch.int64)[index].view(torch.uint8)  # else pixels are copied a byte at a time


def _clone(images: Tensor, memory_format: torch.memory_format | None = None) -> Any:
    """Four frames go channels-last as the bytes of one integer, since a transposition that narrow is not vectorised."""
    if (images.dtype, memory_format) != (torch.uint8, torch.channels_last) or images.shape[1] != 4:
        return NotImplemented
    first, second, third, fourth = images.int().unbind(1)
    packed = first | second << 8 | third << 16 | fourth << 24
    return packed[..., None].contiguous().view(torch.uint8).permute(0, 3, 1, 2)


def _build(function: Function, buffers: list[Tensor], library: Path) -> None:
    import torch._inductor
    from torch._dynamo.exc import BackendCompilerFailed
    from torch._inductor.exc import CppCompileError, InvalidCxxCompiler

    aten = torch.ops.aten
    rewrites: dict[Any, Any] = {
        aten.mm.default: _matmul,
        aten.addmm.default: lambda bias, x, w: x @ w + bias,
        aten.elu.default: _elu,
        aten.index_select.default: _select,
        aten.clone.default: _clone,
    }
    graph, copies = traced(function, buffers, rewrites).module(), tuple(buffer.clone() for buffer in buffers)
    with tempfile.TemporaryDirectory(dir=library.parent) as scratch:
        options = {
            **OPTIONS,
            "cpp.threads": torch.get_num_threads(),
            "aot_inductor.output_path": f"{scratch}/update.so",
        }
        try:
            built = torch._inductor.aot_compile(graph, copies, options=options)
        except (BackendCompilerFailed, CppCompileError, InvalidCxxCompiler) as error:
            reason = "\n".join(str(error).splitlines()[-12:])
            raise RunError(f"The update did not compile. compile=false runs it eagerly.\n{reason}") from None
        for calls in Path(scratch).rglob("*.wrapper.json"):  # of our own operators, which the loader looks for
            calls.replace(library.with_suffix(".json"))
        Path(str(built)).replace(library)
