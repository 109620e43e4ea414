"""How hot loops are compiled.

Numba compiles a kernel again for each new combination of argument types, and a read-only array is a type of its own.
So kernels are only ever handed writable, contiguous arrays of the documented dtype.
"""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np
from llvmlite import ir
from numba.extending import intrinsic

Array = np.ndarray[Any, Any]
Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function) -> Function:
    return cast(Function, numba.njit(cache=True, nogil=True, error_model="numpy")(function))


def inline(function: Function) -> Function:
    """A small helper that kernels call in their loops."""
    return cast(Function, numba.njit(forceinline=True, error_model="numpy")(function))


@inline
def copy(source: Array, start: int, target: Array, at: int, length: int) -> int:
    """Copy `length` elements, and return where they end in `target`. Slice assignment is far slower to compile."""
    for step in range(length):
        target[np.uint64(at + step)] = source[np.uint64(start + step)]
    return at + length


@intrinsic  # type: ignore[untyped-decorator]
def prefetch(_typing: Any, array: Any, index: Any) -> Any:
    """Start loading `array[index]` into the cache, for a loop that knows where it will jump next."""

    def emit(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        address = builder.gep(context.make_array(array)(context, builder, arguments[0]).data, [arguments[1]])
        pointer, number = ir.IntType(8).as_pointer(), ir.IntType(32)
        signature = ir.FunctionType(ir.VoidType(), [pointer, number, number, number])
        hint = builder.module.declare_intrinsic("llvm.prefetch", [pointer], signature)
        for_reading, keep_close, as_data = number(0), number(3), number(1)
        builder.call(hint, [builder.bitcast(address, pointer), for_reading, keep_close, as_data])
        return context.get_dummy_value()

    return numba.void(array, index), emit
