"""Asking the processor to fetch memory ahead of its use. With thousands of UEs, each one's state is cold.

With 10,000 UEs under `learned`, lone packets take about 30% longer without it (`python -m benchmarks.controller`).
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic, overload

from aidrx._jit import inline

_LINE_BYTES = 64


def _fetch_line(array: Any, offset_bytes: int) -> None:
    """Nothing, in plain Python. It is only a hint, so an offset beyond the array does no harm."""


def _llvm_prefetch(typing_context: Any, array: Any, offset_bytes: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        data = context.make_array(array)(context, builder, arguments[0]).data
        pointer, flag = ir.IntType(8).as_pointer(), ir.IntType(32)
        address = builder.gep(builder.bitcast(data, pointer), [arguments[1]])
        kind = ir.FunctionType(ir.VoidType(), [pointer, flag, flag, flag])
        hint = builder.module.declare_intrinsic("llvm.prefetch", [pointer], kind)
        builder.call(hint, [address, flag(0), flag(2), flag(1)])  # to be read, into the second level, as data

    return types.void(array, types.intp), generate


_prefetch = intrinsic(_llvm_prefetch)
overload(_fetch_line, jit_options={"_nrt": False, "forceinline": True}, strict=False)(
    lambda array, offset_bytes: lambda array, offset_bytes: _prefetch(array, offset_bytes)
)


@inline
def prefetch(array: Any, row: int, offset_bytes: int, size_bytes: int) -> None:
    """Fetch part of one row of an array."""
    start = row * array.strides[0] + offset_bytes
    for at in range(start, start + size_bytes + _LINE_BYTES - 1, _LINE_BYTES):
        _fetch_line(array, at)
