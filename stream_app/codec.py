"""MessagePack with NumPy arrays: the encoding of internal topics, stored notes and calls between workers."""

from typing import Any, TypeVar

import msgspec
import numpy as np

Value = TypeVar("Value")

# An array is an extension whose code is its type's place here. Stored data depends on this order.
_ARRAY_TYPES = [np.dtype(name) for name in ("u1", "<i4", "<i8", "<f8")]


def _pack_array(array: np.ndarray) -> msgspec.msgpack.Ext:
    return msgspec.msgpack.Ext(_ARRAY_TYPES.index(array.dtype), np.ascontiguousarray(array).view(np.uint8).data)


def _unpack_array(code: int, data: memoryview) -> np.ndarray:
    return np.frombuffer(bytearray(data), _ARRAY_TYPES[code])


def pack(value: Any) -> bytes:
    """Arrays must have one dimension."""
    return msgspec.msgpack.encode(value, enc_hook=_pack_array)


def unpack(data: bytes | bytearray | memoryview, kind: type[Value]) -> Value:
    return msgspec.msgpack.decode(data, type=kind, ext_hook=_unpack_array, dec_hook=lambda _, array: array)
