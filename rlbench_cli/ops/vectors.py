"""Short float32 vectors for kernels, held in registers. numba's own loops keep a running sum in memory.

The compiler splits them into whatever the CPU has. Nothing here checks bounds.
"""

from functools import cache
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core.cgutils import get_or_insert_function
from numba.extending import intrinsic, models, register_model

FLOAT = ir.FloatType()
FUSED = "contract", "reassoc"


@cache
def _dtype(width: int) -> np.dtype:
    return np.dtype([("lanes", np.float32, width)])


def as_vectors(array: np.ndarray, width: int) -> np.ndarray:
    """A flat view whose dtype tells a kernel the vectors' width when it is compiled."""
    return array.reshape(-1).view(_dtype(width))


class Vector(types.Type):
    def __init__(self, width: int) -> None:
        super().__init__(f"Vector({width})")
        self.llvm = ir.VectorType(FLOAT, width)


@register_model(Vector)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        super().__init__(manager, vector, vector.llvm)


def _element(vectors: Any) -> Vector:
    return Vector(vectors.dtype.size // 4)


def _address(context: Any, builder: Any, signature: Any, args: Any, llvm: ir.VectorType) -> Any:
    data = context.make_array(signature.args[0])(context, builder, args[0]).data
    return builder.bitcast(builder.gep(data, [args[1]]), llvm.as_pointer())


@intrinsic
def load(_: Any, vectors: Any, index: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(_address(context, builder, signature, args, _element(vectors).llvm), align=4)

    return _element(vectors)(vectors, types.intp), generate


@intrinsic
def store(_: Any, vectors: Any, index: Any, vector: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(args[2], _address(context, builder, signature, args, vector.llvm), align=4)

    return types.void(vectors, types.intp, vector), generate


@intrinsic
def nonzero_bits(_: Any, numbers: Any, start: Any, like: Any) -> Any:
    """Bit k says whether `numbers[start + k]` is other than zero, for as many as a vector of `like` holds."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        width = _element(like).llvm.count
        llvm = ir.VectorType(context.get_value_type(numbers.dtype), width)
        lanes = builder.load(_address(context, builder, signature, args, llvm), align=1)
        compare = builder.fcmp_unordered if llvm.element == FLOAT else builder.icmp_signed
        bits = builder.bitcast(compare("!=", lanes, llvm(None)), ir.IntType(width))
        return builder.zext(bits, ir.IntType(64))

    return types.int64(numbers, types.intp, like), generate


@intrinsic
def add_scaled(_: Any, total: Any, scale: Any, vector: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        first = builder.insert_element(vector.llvm(None), args[1], ir.IntType(32)(0))
        scales = builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), vector.llvm.count)(None))
        return builder.fadd(args[0], builder.fmul(scales, args[2], flags=FUSED), flags=FUSED)

    return total(total, types.float32, vector), generate


@intrinsic
def dot(_: Any, left: Any, right: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        name = f"llvm.vector.reduce.fadd.v{left.llvm.count}f32"
        add_up = get_or_insert_function(builder.module, ir.FunctionType(FLOAT, [FLOAT, left.llvm]), name)
        return builder.call(add_up, [FLOAT(-0.0), builder.fmul(*args, flags=FUSED)], fastmath=FUSED)

    return types.float32(left, right), generate
