"""Rows: how both tables lay out their data.

Rows lie end to end in one int32 array, each as `key, payload length, payload...`. So a block is a slice of the array,
and blocks joined together are rows again.
"""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from stream_app.core.jit import Array, brief, copy, kernel

HEADER = 2
NO_ROWS = np.empty(0, np.int32)


def in_key_order(words: Array, starts: Array) -> Array:
    """`starts` sorted by key. Rows with one key keep their order, which is oldest first."""
    return starts[np.argsort(words[starts], kind="stable")]


def newest(words: Array, starts: Array) -> Array:
    """The last row of each key, from `starts` in key order."""
    keys = words[starts]
    return _take_rows(words, starts[np.diff(keys, append=-1) != 0])


def number_rows(keys: Array, numbers: Array) -> Array:
    """Rows whose payload is one number."""
    return np.column_stack([keys, np.ones(len(keys)), numbers]).astype(np.int32).ravel()


def numbers_of(words: Array) -> tuple[Array, Array]:
    """The keys and numbers that `number_rows` was given."""
    return words[:: HEADER + 1], words[HEADER :: HEADER + 1]


def even_ranges(costs: Array, budget: int) -> Iterator[tuple[int, int]]:
    """Cut the indices of `costs` into ranges that each cost at most `budget` plus one element."""
    spent = np.cumsum(costs)
    total = int(spent[-1]) if len(spent) else 0
    cuts = np.searchsorted(spent, np.arange(budget, total, budget)) + 1
    return pairwise(sorted({0, len(costs), *cuts.tolist()}))


@kernel
def row_starts(words: Array) -> Array:
    starts, count, at = np.empty(len(words) // HEADER, np.int64), 0, 0
    while at < len(words):
        starts[count] = at
        count, at = count + 1, at + HEADER + words[at + 1]
    return starts[:count]


@brief
def with_key(blocks: bytes, key: int) -> tuple[Array, Array]:
    """The rows of one key, and where they start."""
    words = np.frombuffer(blocks, np.int32)
    found = row_starts(words)
    taken = _take_rows(words, found[words[found] == key])
    return taken, row_starts(taken)


@kernel
def cut_blocks(words: Array, block_words: int) -> Array:
    """First key, last key and end of each block. A row larger than a block gets one to itself."""
    blocks, count, start, at = np.empty((2 * len(words) // block_words + 1, 3), np.int64), 0, 0, 0
    while at < len(words):
        key, at = words[at], at + HEADER + words[at + 1]
        if at == len(words) or at + HEADER + words[at + 1] - start > block_words:
            blocks[count, 0], blocks[count, 1], blocks[count, 2] = words[start], key, at
            count, start = count + 1, at
    return blocks[:count]


@kernel
def text_rows(first_key: int, offsets: Array, data: Array) -> Array:
    """Rows with consecutive keys whose payload is `byte count, bytes...`."""
    words = np.zeros((offsets[-1] - offsets[0]) // 4 + 4 * len(offsets), np.int32)
    as_bytes, at = words.view(np.uint8), 0
    for index in range(len(offsets) - 1):
        length = offsets[index + 1] - offsets[index]
        words[at], words[at + 1], words[at + HEADER] = first_key + index, 1 + (length + 3) // 4, length
        copy(data, offsets[index], as_bytes, 4 * (at + HEADER + 1), length)
        at += HEADER + words[at + 1]
    return words[:at]


@kernel
def texts_of(words: Array) -> tuple[Array, Array]:
    """The offsets and data that `text_rows` was given."""
    starts, as_bytes = row_starts(words), words.view(np.uint8)
    offsets, data = np.zeros(len(starts) + 1, np.int64), np.empty(4 * len(words), np.uint8)
    for index, at in enumerate(starts):
        offsets[index + 1] = copy(as_bytes, 4 * (at + HEADER + 1), data, offsets[index], words[at + HEADER])
    return offsets, data[: offsets[-1]]


@kernel
def _take_rows(words: Array, starts: Array) -> Array:
    length = 0
    for at in starts:
        length += HEADER + words[at + 1]
    taken, end = np.empty(length, np.int32), 0
    for at in starts:
        end = copy(words, at, taken, end, HEADER + words[at + 1])
    return taken
