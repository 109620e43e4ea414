"""How hot loops are compiled.

Numba compiles a kernel again for each new combination of argument types, and a read-only array is a type of its own.
So kernels are only ever handed writable, contiguous arrays of the documented dtype.
"""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np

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
