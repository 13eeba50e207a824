"""The decorator for loops that numba compiles."""

import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import numba

from rlbench_cli.cache import cache_dir

Function = TypeVar("Function", bound=Callable[..., Any])


def _kernel_cache() -> str:
    # numba notices an edit to a kernel's own file, but not to the file of a kernel that it calls.
    sources = (path.read_bytes() for path in sorted(Path(__file__).parents[1].rglob("*.py")))
    digest = hashlib.sha256(b"".join(source for source in sources if b"@kernel" in source or b"@intrinsic" in source))
    return str(cache_dir() / "kernels" / digest.hexdigest()[:16])


_CACHE = _kernel_cache()


def kernel(*, exact: bool = True, inline: bool = False, allocates: bool = True) -> Callable[[Function], Function]:
    """Compiled on first use, cached on disk and run without the GIL. Unless `exact`, it may fuse and
    reorder arithmetic; NaN and infinity always propagate. `inline` is for a helper of a very tight loop.
    One that never `allocates` an array skips reference counting, which can cost more than its arithmetic."""
    options = {"fastmath": False if exact else {"contract", "reassoc"}, "forceinline": inline, "_nrt": allocates}

    def decorate(function: Function) -> Function:
        users_cache, numba.config.CACHE_DIR = numba.config.CACHE_DIR, _CACHE
        try:
            return numba.njit(function, cache=True, nogil=True, error_model="numpy", **options)
        finally:
            numba.config.CACHE_DIR = users_cache

    return decorate
