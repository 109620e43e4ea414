"""Many strings in two arrays, so that kernels can hash, compare and move them."""

from collections.abc import Callable, Iterable, Sequence
from itertools import pairwise
from typing import Self

import msgspec
import numpy as np

from stream_app.core.jit import Array, brief, copy, eight_bytes, folded_product, inline, kernel


class Texts(msgspec.Struct, frozen=True, array_like=True):
    """Text `n` is the UTF-8 in `data[offsets[n]:offsets[n + 1]]`, as in Arrow's large strings."""

    offsets: np.ndarray  # int64
    data: np.ndarray  # uint8

    @classmethod
    def of(cls, strings: Iterable[str]) -> Self:
        encoded = [string.encode() for string in strings]
        return cls.from_lengths(
            np.fromiter(map(len, encoded), np.int64, len(encoded)), np.frombuffer(bytearray().join(encoded), np.uint8)
        )

    @classmethod
    def from_lengths(cls, lengths: Array, data: Array) -> Self:
        offsets = np.zeros(len(lengths) + 1, np.int64)
        np.cumsum(lengths, out=offsets[1:])
        return cls(offsets, data)

    @classmethod
    def concat(cls, parts: Sequence["Texts"]) -> Self:
        return cls.from_lengths(
            np.concatenate([np.diff(part.offsets) for part in parts]), np.concatenate([part.data for part in parts])
        )

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __getitem__(self, index: int) -> str:
        return self.data[self.offsets[index] : self.offsets[index + 1]].tobytes().decode()

    @property
    def nbytes(self) -> int:
        return self.offsets.nbytes + self.data.nbytes

    def tolist(self) -> list[str]:
        data = self.data.tobytes()
        return [data[start:end].decode() for start, end in pairwise(self.offsets.tolist())]

    def is_sound(self) -> bool:
        """Whether kernels can trust it: for texts that came from outside."""
        offsets, data = self.offsets, self.data
        if offsets.dtype != np.int64 or data.dtype != np.uint8 or not len(offsets):
            return False
        if offsets[0] != 0 or offsets[-1] != len(data) or (np.diff(offsets) <= 0).any():
            return False
        starts_mid_character = (data[offsets[:-1]] & 0xC0 == 0x80).any()
        return not starts_mid_character and data.tobytes().decode(errors="ignore").encode() == data.tobytes()

    def reader(self) -> Callable[[int], str]:
        """`__getitem__`, several times quicker."""
        offsets, data = self.offsets.data, self.data.data
        return lambda index: str(data[offsets[index] : offsets[index + 1]], "utf-8")

    def pick(self, indices: Array) -> list[str]:
        """`take(indices).tolist()`, quicker for the few results of a query."""
        return list(map(self.reader(), indices.astype(np.int64).tolist()))

    def take(self, indices: Array) -> "Texts":
        return Texts(*_take(self.offsets, self.data, indices.astype(np.int32, copy=False)))

    def hashes(self, seed: int = 0) -> Array:
        """A non-negative int32 for each text. Partitions and stored keys depend on it, so it can never change."""
        return _hashes(self.offsets, self.data, seed)


def partition_of(text: str, partitions: int) -> int:
    """The same as `Texts.hashes() % partitions`, for one text."""
    return _hash_one(text.encode()) % partitions


@inline
def _word(data: Array, at: int, length: int) -> np.uint64:
    """The next `length` bytes, or eight if that is fewer, as a little-endian number."""
    word = np.uint64(0)
    if at + 8 <= len(data):
        word = eight_bytes(data, at) & (~word >> np.uint64(8 * max(0, 8 - length)))
    else:
        for step in range(length):
            word |= np.uint64(data[at + step]) << np.uint64(8 * step)
    return word


@inline
def hash_text(data: Array, start: int, end: int, seed: int) -> int:
    """31 bits, mixed in a word at a time."""
    state = np.uint64(0xCBF29CE484222325) ^ np.uint64(seed)
    for at in range(start, end, 8):
        state = folded_product(state ^ _word(data, at, end - at), np.uint64(0x9E3779B97F4A7C15))
    return int(np.int64(folded_product(state ^ np.uint64(end - start), np.uint64(0xD6E8FEB86659FD93)) >> np.uint64(33)))


@inline
def same_bytes(left: Array, left_start: int, right: Array, right_start: int, length: int) -> bool:
    differing = np.uint64(0)
    for step in range(0, length, 8):
        differing |= _word(left, left_start + step, length - step) ^ _word(right, right_start + step, length - step)
    return bool(differing == 0)


@inline
def sorts_before(offsets: Array, data: Array, left: int, right: int) -> bool:
    """Byte order, which for UTF-8 is the order of Python's strings."""
    left_length, right_length = offsets[left + 1] - offsets[left], offsets[right + 1] - offsets[right]
    for step in range(min(left_length, right_length)):
        left_byte, right_byte = data[offsets[left] + step], data[offsets[right] + step]
        if left_byte != right_byte:
            return bool(left_byte < right_byte)
    return bool(left_length < right_length)


@kernel
def _hashes(offsets: Array, data: Array, seed: int) -> Array:
    hashes = np.empty(len(offsets) - 1, np.int32)
    for index in range(len(hashes)):
        hashes[index] = hash_text(data, offsets[index], offsets[index + 1], seed)
    return hashes


@brief
def _hash_one(text: bytes) -> int:
    return hash_text(np.frombuffer(text, np.uint8), 0, len(text), 0)


@kernel
def _take(offsets: Array, data: Array, indices: Array) -> tuple[Array, Array]:
    ends = np.empty(len(indices) + 1, np.int64)
    ends[0] = 0
    for place, index in enumerate(indices):
        ends[place + 1] = ends[place] + offsets[index + 1] - offsets[index]
    taken = np.empty(ends[-1], np.uint8)
    for place, index in enumerate(indices):
        copy(data, offsets[index], taken, ends[place], ends[place + 1] - ends[place])
    return ends, taken
