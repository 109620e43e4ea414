"""Dense ids for texts, in the order that they were first seen."""

import secrets
from copy import copy as shallow_copy
from typing import Self

import numpy as np

from stream_app.core.jit import Array, brief, copy, inline, kernel, prefetch
from stream_app.core.texts import Texts, hash_text, same_bytes

_ID_BITS = 0xFFFFFFFF
_LARGE = 1 << 17  # texts; from here on, spare room costs more than rehashing
_SEED = secrets.randbits(62)  # It changes no id, and keeps anyone from choosing texts that all want one slot.


class Dictionary:
    """An open-addressing hash table. It only grows, so a `frozen` copy stays true while the original moves on."""

    def __init__(self) -> None:
        self._size = 0
        self._offsets = np.zeros(1, np.int64)
        self._data = np.empty(0, np.uint8)
        self._slots = np.zeros(16, np.int64)  # hash << 32 | id + 1, or 0 when free

    @classmethod
    def of(cls, texts: Texts) -> Self:
        dictionary = cls()
        dictionary.intern(texts)
        return dictionary

    def __len__(self) -> int:
        return self._size

    @property
    def texts(self) -> Texts:
        return Texts(self._offsets[: self._size + 1], self._data[: self._offsets[self._size]])

    def frozen(self) -> Self:
        """A copy that shares the arrays, to read and never to add to."""
        return shallow_copy(self)

    def intern(self, texts: Texts) -> Array:
        """The int32 id of each text, adding those that are new."""
        ids, done = texts.hashes(_SEED), 0
        while True:
            done, self._size = _intern(
                self._slots, self._offsets, self._data, self._size, texts.offsets, texts.data, ids, done
            )
            if done == len(texts):
                return ids
            self._grow(int(texts.offsets[done + 1] - texts.offsets[done]), len(texts) - done)

    def find(self, texts: Texts) -> Array:
        """The int32 id of each text, or -1."""
        return _find_all(self._slots, self._offsets, self._data, self._size, texts.offsets, texts.data, _SEED)

    def id_of(self, text: str) -> int:
        return _find_one(self._slots, self._offsets, self._data, self._size, text.encode(), _SEED)

    def _grow(self, next_length: int, still_to_come: int) -> None:
        if self._size + 1 == len(self._offsets):
            growth = 4 if self._size < _LARGE // 2 else 2
            self._offsets = _enlarged(self._offsets, max(_first_capacity(still_to_come), growth * self._size) + 1)
            self._slots = _rehash(self._slots, 2 * (len(self._offsets) - 1))
        if (needed := self._offsets[self._size] + next_length) > len(self._data):
            self._data = _enlarged(self._data, 2 * needed + 4096)


def _first_capacity(texts: int) -> int:
    """A power of two that spares a large batch most of its rehashing."""
    return min(_LARGE, 1 << max(6, texts.bit_length()))


def _enlarged(array: Array, length: int) -> Array:
    larger = np.empty(length, array.dtype)
    larger[: len(array)] = array
    return larger


@inline
def _probe(
    slots: Array, offsets: Array, data: Array, size: int, text: Array, start: int, end: int, hashed: int
) -> tuple[int, int]:
    """The text's id or -1, and the slot where the search ended."""
    slot = hashed & (len(slots) - 1)
    while slots[slot] != 0:
        known = (slots[slot] & _ID_BITS) - 1
        if (
            slots[slot] >> 32 == hashed
            and known < size
            and offsets[known + 1] - offsets[known] == end - start
            and same_bytes(data, offsets[known], text, start, end - start)
        ):
            return known, slot
        slot = (slot + 1) & (len(slots) - 1)
    return -1, slot


@kernel
def _intern(
    slots: Array, offsets: Array, data: Array, size: int, new_offsets: Array, new_data: Array, ids: Array, done: int
) -> tuple[int, int]:
    """Turn the hashes in `ids` into ids, from `done` until there is no room. Returns how far it got, and the size."""
    mask = len(slots) - 1
    for index in range(done, len(ids)):
        if index + 24 < len(ids):  # A look-up misses the cache three times, so each step is asked for well ahead.
            prefetch(slots, ids[index + 24] & mask)
            prefetch(offsets, slots[ids[index + 16] & mask] & _ID_BITS)
            prefetch(data, offsets[max(0, (slots[ids[index + 8] & mask] & _ID_BITS) - 1)])
        start, end, hashed = new_offsets[index], new_offsets[index + 1], ids[index]
        known, slot = _probe(slots, offsets, data, size, new_data, start, end, hashed)
        if known < 0:
            if size + 1 == len(offsets) or offsets[size] + end - start > len(data):
                return index, size
            offsets[size + 1] = copy(new_data, start, data, offsets[size], end - start)
            known, size = size, size + 1
            slots[slot] = np.int64(hashed) << 32 | size
        ids[index] = known
    return len(ids), size


@kernel
def _find_all(
    slots: Array, offsets: Array, data: Array, size: int, sought_offsets: Array, sought: Array, seed: int
) -> Array:
    ids = np.empty(len(sought_offsets) - 1, np.int32)
    for index in range(len(ids)):
        start, end = sought_offsets[index], sought_offsets[index + 1]
        ids[index] = _probe(slots, offsets, data, size, sought, start, end, hash_text(sought, start, end, seed))[0]
    return ids


@brief
def _find_one(slots: Array, offsets: Array, data: Array, size: int, text: bytes, seed: int) -> int:
    sought = np.frombuffer(text, np.uint8)
    return _probe(slots, offsets, data, size, sought, 0, len(text), hash_text(sought, 0, len(text), seed))[0]


@kernel
def _rehash(slots: Array, length: int) -> Array:
    larger = np.zeros(length, np.int64)
    for entry in slots:
        if entry != 0:
            slot = (entry >> 32) & (length - 1)
            while larger[slot] != 0:
                slot = (slot + 1) & (length - 1)
            larger[slot] = entry
    return larger


@kernel
def renumber(ids: Array, id_count: int) -> tuple[Array, Array]:
    """Dense new ids in order of first use, and the old id of each new one."""
    new_ids = np.zeros(id_count, np.int32)
    renumbered, used, size = np.empty(len(ids), np.int32), np.empty(len(ids), np.int32), 0
    for place, old in enumerate(ids):
        if new_ids[old] == 0:
            used[size] = old
            size += 1
            new_ids[old] = size
        renumbered[place] = new_ids[old] - 1
    return renumbered, used[:size]
