"""MessagePack with NumPy arrays: the encoding of internal topics, stored notes and calls between workers."""

import struct
import zlib
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

import msgspec
import numpy as np

from stream_app.errors import Damaged

Value = TypeVar("Value")

# An array is an extension whose code is its type's place here. Stored data depends on this order.
_ARRAY_TYPES = [np.dtype(name) for name in ("u1", "<i4", "<i8", "<f8")]

_FRAME_HEAD = struct.Struct("<II")  # length and CRC-32
END_OF_FRAMES = _FRAME_HEAD.pack(0, 0xFFFFFFFF)


def _pack_array(array: np.ndarray) -> msgspec.msgpack.Ext:
    return msgspec.msgpack.Ext(_ARRAY_TYPES.index(array.dtype), np.ascontiguousarray(array).view(np.uint8).data)


def _unpack_array(code: int, data: memoryview) -> np.ndarray:
    return np.frombuffer(bytearray(data), _ARRAY_TYPES[code])


def pack(value: Any) -> bytes:
    """Arrays must have one dimension."""
    return msgspec.msgpack.encode(value, enc_hook=_pack_array)


def unpack(data: bytes | bytearray | memoryview, kind: type[Value]) -> Value:
    return msgspec.msgpack.decode(data, type=kind, ext_hook=_unpack_array, dec_hook=lambda _, array: array)


def frame(value: Any) -> bytes:
    """One value of a stream, which `END_OF_FRAMES` closes."""
    packed = pack(value)
    return _FRAME_HEAD.pack(len(packed), zlib.crc32(packed)) + packed


def read_frames(read: Callable[[int], bytes], kind: Any, source: object) -> Iterator[Any]:
    while (head := read(_FRAME_HEAD.size)) != END_OF_FRAMES:
        if len(head) < _FRAME_HEAD.size:
            raise Damaged(f"{source} is cut short")
        length, checksum = _FRAME_HEAD.unpack(head)
        packed = read(length)
        if len(packed) < length:
            raise Damaged(f"{source} is cut short")
        if not length or zlib.crc32(packed) != checksum:
            raise Damaged(f"{source} is damaged: a checksum differs")
        yield unpack(packed, kind)
