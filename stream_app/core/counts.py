"""The count fold: changes to sessions give rows of increments, and rows of increments add up.

A row's key is an item id. Most counts are 1, so its payload lists those apart, and in no order:

    number of other counts, (other item, count)..., other item with a count of 1...

A row is added up in a dense scratch vector (Gustavson's sparse product), so pairs are never listed or sorted.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from stream_app.core.changes import Changes
from stream_app.core.dictionary import Dictionary
from stream_app.core.jit import Array, copy, inline, kernel, prefetch
from stream_app.core.rows import HEADER, even_ranges, row_starts

_SLICE_WORDS = 1 << 19
_OWNED, _HELD, _WORK, _SPANS = range(4)


class Increments(NamedTuple):
    """A batch of changes, indexed by item. Its arrays follow the size of the batch, not of the model."""

    items: Array  # the ids that occur, ascending; the next three are in this order
    held: Array  # the change to n(x)
    work: Array  # the increments in the item's row; 0 where another partition owns it
    offsets: Array  # the item has `spans[offsets[n]:offsets[n + 1]]`
    spans: Array  # the members that it pairs with in one change: start << 32 | length << 1 | negative
    members: Array

    @classmethod
    def of(cls, batch: Sequence[Changes], dictionary: Dictionary, partition: int, partitions: int) -> "Increments":
        """New items are added to `dictionary`."""
        ids = [dictionary.intern(changes.items) for changes in batch]
        items, places = np.unique(np.concatenate(ids), return_inverse=True)
        owned = dictionary.texts.take(items).hashes() % partitions == partition
        places_in = np.split(places.astype(np.int32), np.cumsum([len(some) for some in ids])[:-1])
        members = np.concatenate([place[changes.members] for place, changes in zip(places_in, batch, strict=True)])
        heads = (
            np.concatenate([getattr(changes, name) for changes in batch]) for name in ("sizes", "counted", "signs")
        )
        return cls(items, *_index(items, owned, members, *heads), members)

    def slices(self) -> Iterator[tuple[int, int]]:
        """Ranges of items whose rows take a bounded amount of memory."""
        return even_ranges(self._most_words(0, len(self.items)), _SLICE_WORDS)

    def rows(self, bounds: tuple[int, int]) -> Array:
        low, high = bounds
        capacity, most_work = int(self._most_words(low, high).sum()), int(self.work[low:high].max())
        return _multiply(self.items, self.offsets, self.spans, self.members, low, high, capacity, most_work)

    def _most_words(self, low: int, high: int) -> Array:
        work = self.work[low:high]
        return np.where(work > 0, HEADER + 3 + 2 * np.minimum(work, len(self.items)), 0)


def row_sizes(words: Array) -> tuple[Array, Array]:
    """Each row's item, and its number of neighbours."""
    starts = row_starts(words)
    return words[starts], words[starts + 1] - 1 - words[starts + HEADER]


def row_of(others: Array, counts: Array, item: int = 0) -> Array:
    """A row with these counts."""
    listed = np.column_stack([others, counts]).ravel()
    return np.concatenate([[item, 1 + len(listed), len(others)], listed]).astype(np.int32)


@inline
def row_parts(words: Array, row: int) -> tuple[int, int, int]:
    """Where a row's (other, count) entries start, where its ones start, and where it ends."""
    return row + HEADER + 1, row + HEADER + 1 + 2 * words[row + HEADER], row + HEADER + words[row + 1]


@inline
def _add(sums: Array, touched: Array, size: int, other: int, count: int) -> int:
    """Branch-free. An item whose sum passes through 0 is listed again, which `_flush` allows for."""
    before = sums[np.uint32(other)]
    touched[np.uint64(size)] = other
    sums[np.uint32(other)] = before + count
    return int(size + (before == 0))


@inline
def _flush(sums: Array, touched: Array, size: int, item: int, words: Array, row: int) -> int:
    """Write the scratch vector as a row, unless it is all 0, and clear it. Returns where the row ends."""
    sums[item] = 0
    at, ones = row + HEADER + 1, 0
    for place in range(size):
        other = touched[np.uint64(place)]
        count, sums[np.uint32(other)] = sums[np.uint32(other)], 0
        words[np.uint64(at)], words[np.uint64(at + 1)], touched[np.uint64(ones)] = other, count, other
        at += 2 * int(np.uint32(count) > 1)
        ones += count == 1
    end = copy(touched, 0, words, at, ones)
    words[row], words[row + 1], words[row + HEADER] = item, end - row - HEADER, (at - row - HEADER - 1) // 2
    return end if end > row + HEADER + 1 else row


@kernel
def _index(
    items: Array, owned: Array, members: Array, sizes: Array, counted: Array, signs: Array
) -> tuple[Array, Array, Array, Array]:
    """`members` come as places in `items`, and are turned into ids."""
    sums, start = np.zeros((len(items), 4), np.int64), 0  # An item's columns share a cache line.
    for item in range(len(items)):
        sums[item, _OWNED] = owned[item]
    for change, size in enumerate(sizes):
        for member in range(size):
            prefetch(sums, 4 * members[min(start + member + 16, len(members) - 1)])
            item, is_new = members[start + member], member >= counted[change]
            paired = sums[item, _OWNED] * (size > 1)
            sums[item, _HELD] += signs[change] * is_new
            sums[item, _WORK] += paired * (size if is_new else size - counted[change])
            sums[item, _SPANS] += paired
        start += size
    offsets, next_span = np.zeros(len(items) + 1, np.int64), np.empty(len(items), np.int64)
    for item in range(len(items)):
        offsets[item + 1], next_span[item] = offsets[item] + sums[item, _SPANS], offsets[item]

    spans, start = np.empty(offsets[-1], np.int64), 0
    for change, size in enumerate(sizes):
        for member in range(size):
            if start + member + 32 < len(members):
                prefetch(next_span, members[start + member + 32])
                prefetch(spans, next_span[members[start + member + 16]])
            item = members[start + member]
            if owned[item] and size > 1:
                skipped = 0 if member >= counted[change] else counted[change]
                spans[next_span[item]] = (start + skipped) << 32 | (size - skipped) << 1 | (signs[change] < 0)
                next_span[item] += 1
            members[start + member] = items[item]
        start += size
    return sums[:, _HELD].copy(), sums[:, _WORK].copy(), offsets, spans


@kernel
def _multiply(
    items: Array, offsets: Array, spans: Array, members: Array, low: int, high: int, capacity: int, most_work: int
) -> Array:
    words, at = np.empty(capacity, np.int32), 0
    sums, touched = np.zeros(items[-1] + 1, np.int32), np.empty(most_work + 1, np.int32)
    for place in range(low, high):
        size = 0
        for index in range(offsets[place], offsets[place + 1]):
            prefetch(members, spans[min(index + 12, len(spans) - 1)] >> 32)
            start, length, sign = spans[index] >> 32, (spans[index] & 0xFFFFFFFF) >> 1, 1 - 2 * (spans[index] & 1)
            for member in range(start, start + length):
                size = _add(sums, touched, size, members[np.uint64(member)], sign)
        if size > 0:
            at = _flush(sums, touched, size, items[place], words, at)
    return words[:at]


@kernel
def add_up(words: Array, starts: Array, sums: Array) -> Array:
    """One row for each key, from `starts` in key order. `sums` is a 0 for every item id, and is left so."""
    capacity = HEADER + 3
    for row in starts:
        capacity += HEADER + words[row + 1]
    added, touched = np.empty(capacity, np.int32), np.empty(capacity, np.int32)
    at = size = 0
    for index, row in enumerate(starts):
        is_first = index == 0 or words[starts[index - 1]] != words[row]
        is_last = index + 1 == len(starts) or words[starts[index + 1]] != words[row]
        entries, ones, end = row_parts(words, row)
        if is_first and is_last:
            at = copy(words, row, added, at, end - row)
            continue
        for entry in range(entries, ones, 2):
            size = _add(sums, touched, size, words[np.uint64(entry)], words[np.uint64(entry + 1)])
        for entry in range(ones, end):
            size = _add(sums, touched, size, words[np.uint64(entry)], 1)
        if is_last:
            at, size = _flush(sums, touched, size, words[row], added, at), 0
    return added[:at]


@kernel
def entries_of(words: Array) -> tuple[Array, Array, Array]:
    """The item, other item and count of every entry in the rows."""
    items, others, counts = (
        np.empty(len(words), np.int32),
        np.empty(len(words), np.int32),
        np.ones(len(words), np.int32),
    )
    size = 0
    for row in row_starts(words):
        entries, ones, end = row_parts(words, row)
        first = size
        for entry in range(entries, ones, 2):
            others[size], counts[size] = words[entry], words[entry + 1]
            size += 1
        size = copy(words, ones, others, size, end - ones)
        items[first:size] = words[row]
    return items[:size], others[:size], counts[:size]


@kernel
def renumber_rows(words: Array, new_ids: Array) -> Array:
    """In place. `new_ids` must keep the order of the ids that occur."""
    for row in row_starts(words):
        entries, ones, end = row_parts(words, row)
        words[row] = new_ids[words[row]]
        for entry in range(entries, ones, 2):
            words[entry] = new_ids[words[entry]]
        for entry in range(ones, end):
            words[entry] = new_ids[words[entry]]
    return words
