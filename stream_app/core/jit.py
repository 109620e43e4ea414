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


def brief(function: Function) -> Function:
    """A kernel that keeps the GIL: beside a busy thread, getting it back would take longer than the call."""
    return cast(Function, numba.njit(cache=True, error_model="numpy")(function))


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


@intrinsic  # type: ignore[untyped-decorator]
def eight_bytes(_typing: Any, array: Any, index: Any) -> Any:
    """The uint64 that starts at any index of an array of bytes."""

    def emit(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        address = builder.gep(context.make_array(array)(context, builder, arguments[0]).data, [arguments[1]])
        return builder.load(builder.bitcast(address, ir.IntType(64).as_pointer()), align=1)

    return numba.uint64(array, index), emit


@intrinsic  # type: ignore[untyped-decorator]
def folded_product(_typing: Any, _left: Any, _right: Any) -> Any:
    """The two halves of the 128-bit product of two uint64, XORed."""

    def emit(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        wide, narrow = ir.IntType(128), ir.IntType(64)
        product = builder.mul(*(builder.zext(argument, wide) for argument in arguments))
        return builder.trunc(builder.xor(product, builder.lshr(product, wide(64))), narrow)

    return numba.uint64(numba.uint64, numba.uint64), emit
