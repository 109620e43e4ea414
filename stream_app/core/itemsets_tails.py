"""Sessions as the itemset search reads them.

Each session is a list of ranks, rarest item first. An itemset is known by its *tails*: what is left of each session
that holds it, after its last item. Tallying the tails counts all its children at once. The tails are then copied
without the items that made no child, which gives the children's tails.

Where the tails hold many of those items, a bitmap of the sessions for each item counts faster.
"""

from typing import Any, NamedTuple, Self

import numpy as np
from numba import int64
from numba.extending import intrinsic

from stream_app.core.jit import Array, inline, kernel, prefetch
from stream_app.core.rows import even_ranges
from stream_app.parallel import THREADS

_END = -1  # closes a session
_LEAST_JOB = 50_000  # in items of tails; a thread is not worth less


class Tails(NamedTuple):
    """Sessions indexed by item. The tails of item `r` start in `words` at `starts[offsets[r]:offsets[r + 1]]`."""

    words: Array
    starts: Array
    offsets: Array
    held: Array  # the sessions that hold each item
    work: Array  # the total length of each item's tails

    @classmethod
    def of(cls, offsets: Array, members: Array, ranks: Array, vocabulary_size: int) -> Self:
        """From the arrays of `Baskets`. `ranks` has each item id's place in the vocabulary, or -1."""
        return cls(*_index(offsets, members, ranks, vocabulary_size))

    def jobs(self, first_item: int = 0) -> list[tuple[int, int]]:
        work = self.work[first_item:]
        ranges = even_ranges(work, max(_LEAST_JOB, int(work.sum()) // (8 * THREADS)))
        return [(first_item + low, first_item + high) for low, high in ranges]


@kernel
def held_counts(members: Array, item_count: int) -> Array:
    """n(x) of every item id."""
    held = np.zeros(item_count, np.int64)
    for member in members:
        held[np.uint32(member)] += 1
    return held


@kernel
def ranked_sessions(offsets: Array, members: Array, ranks: Array) -> tuple[Array, Array]:
    """The sizes and ranks of the sessions that have at least two items of the vocabulary."""
    sizes, ranked = np.empty(len(offsets), np.int32), np.empty(len(members) + 1, np.int32)
    sessions = at = 0
    for session in range(len(offsets) - 1):
        start = at
        for member in range(offsets[session], offsets[session + 1]):
            ranked[at] = ranks[members[member]]
            at += ranked[at] >= 0
        sizes[sessions] = at - start
        sessions, at = (sessions + 1, at) if at - start > 1 else (sessions, start)
    return sizes[:sessions], ranked[:at]


@kernel
def _index(offsets: Array, members: Array, ranks: Array, size: int) -> tuple[Array, Array, Array, Array, Array]:
    """Sessions are listed by item, and dealt back in rank order, which sorts them all in linear time."""
    held, work, item_offsets = np.zeros(size, np.int64), np.zeros(size, np.int64), np.zeros(size + 2, np.int64)
    for member in members:
        if ranks[member] >= 0:
            held[ranks[member]] += 1
    sizes, ranked = ranked_sessions(offsets, members, ranks)
    for item in ranked:
        item_offsets[item + 2] += 1
    for item in range(size):
        item_offsets[item + 2] += item_offsets[item + 1]

    # Until a session is full, its first word holds the number of items dealt to it.
    words, starts = np.empty(len(ranked) + len(sizes), np.int32), np.empty(len(ranked), np.int64)
    at = 0
    for session, length in enumerate(sizes):
        for member in range(at - session, at - session + length):
            starts[item_offsets[ranked[member] + 1]] = at << 20 | length
            item_offsets[ranked[member] + 1] += 1
        words[at], words[at + length] = 0, _END
        at += length + 1
    for item in range(size):
        for tail in range(item_offsets[item], item_offsets[item + 1]):
            prefetch(words, starts[min(tail + 16, len(starts) - 1)] >> 20)
            first, length = starts[tail] >> 20, starts[tail] & 0xFFFFF
            dealt = words[first]
            words[first] = dealt + 1
            words[first + length - 1 - dealt], starts[tail] = item, first + length - dealt
            work[item] += dealt
    return words, starts, item_offsets[:-1], held, work


@inline
def tally(source: tuple[Array, Array, int, int], tallies: Array, touched: Array) -> int:
    """Count the items of some tails, list each once in `touched`, and return how many there are."""
    (words, starts, low, high), size = source, 0
    for tail in range(low, high):
        prefetch(words, starts[np.uint64(min(tail + 8, high - 1))])
        at = starts[np.uint64(tail)]
        while words[np.uint64(at)] != _END:
            item = words[np.uint64(at)]
            touched[np.uint64(size)] = item
            size += tallies[np.uint32(item)] == 0
            tallies[np.uint32(item)] += 1
            at += 1
    return size


@inline
def copy_tails(source: tuple[Array, Array, int, int], words: Array, starts: Array, at: int, slots: Array) -> None:
    """Copy to `words[at:]` the items that have a slot, which is where in `starts` their next tail is to be listed."""
    old_words, old_starts, low, high = source
    for tail in range(low, high):
        first, old = at, old_starts[np.uint64(tail)]
        while old_words[np.uint64(old)] != _END:
            member = words[np.uint64(at)] = old_words[np.uint64(old)]
            at += slots[np.uint32(member)] > 0
            old += 1
        for place in range(first, at - 1):
            item = np.uint32(words[np.uint64(place)])
            starts[np.uint64(slots[item])] = place + 1
            slots[item] += 1
        words[np.uint64(at)] = _END
        at = at + 1 if at - first > 1 else first


@inline
def is_dense(tails: int, counts: Array, first: int, last: int) -> bool:
    """Whether a pair of the nodes `first:last` is in enough of the tails to pay for reading a bitmap of them all."""
    total = 0
    for child in range(first, last):
        total += counts[child]
    return (total / (last - first)) ** 2 / tails > 1 + tails / 128


@inline
def fill_bitmaps(source: tuple[Array, Array, int, int], bitmaps: Array, rows: Array) -> None:
    """Set a bit for each tail in the row of each of its items. Those without a row have row 0, which is not read."""
    words, starts, low, high = source
    for tail in range(high - low):
        at = starts[low + tail]
        while words[np.uint64(at)] != _END:
            bitmaps[np.uint64(rows[np.uint32(words[np.uint64(at)])]), np.uint64(tail >> 6)] |= 1 << (tail & 63)
            at += 1


@inline
def common_bits(bitmaps: Array, left: int, right: int) -> int:
    count = 0
    for word in range(bitmaps.shape[1]):
        count += _bit_count(bitmaps[left, word] & bitmaps[right, word])
    return count


@intrinsic  # type: ignore[untyped-decorator]
def _bit_count(_typing: Any, word: Any) -> Any:
    return int64(word), lambda _context, builder, _signature, arguments: builder.ctpop(arguments[0])
