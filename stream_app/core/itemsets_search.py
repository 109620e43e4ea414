"""Find frequent itemsets, or count given ones.

The search is depth first. Each session is a list of ranks, rarest item first, and an itemset is known by its *tails*:
what is left of each session that holds it, after its last item. Tallying the tails counts all its children at once.
The tails are then copied without the items that made no child, which gives the children's tails.
"""

from typing import NamedTuple, Self

import numpy as np

from stream_app.core.itemsets import Itemsets, least_count_within, union
from stream_app.core.jit import Array, inline, kernel, prefetch
from stream_app.core.rows import even_ranges
from stream_app.parallel import THREADS, ordered_map

_END = -1  # closes a session
_LEAST_JOB = 50_000  # in items of tails; a thread is not worth less
_MINING = np.empty(0, np.int64)  # in place of the candidates' child offsets


class Mined(NamedTuple):
    itemsets: Itemsets
    min_count: int  # every itemset with this count is there; above what was asked if that gave too many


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


def held_counts(members: Array, item_count: int) -> Array:
    """n(x) of every item id, as int64."""
    return _held_counts(members, item_count)


def ranked_sessions(offsets: Array, members: Array, ranks: Array) -> tuple[Array, Array]:
    """The sizes and ranks of the sessions that have at least two items of the vocabulary."""
    return _ranked_sessions(offsets, members, ranks)


def mine(tails: Tails, min_count: int, max_length: int, limit: int, about_last: bool = False) -> Mined:
    """Every single item, and the longer sets that reach `min_count`; with `about_last`, those with the last item.

    Once more than `limit` longer sets are known, the search goes on with the threshold that they rule out. So it
    takes bounded memory, and ends with the lowest threshold that keeps within the limit.
    """
    size, singles = len(tails.held), Itemsets.singles(tails.held)
    max_length = min(max_length, limit.bit_length() + 2)  # the subsets of a longer one are already too many

    def search(job: tuple[int, int]) -> Mined:
        floor = 0
        while True:
            floor = max(floor, min_count)
            parents, items, counts = np.empty((3, 2 * (size + limit) + 1), np.int32)
            parents[:size], items[:size], counts[:size] = singles.parents, singles.items, singles.counts
            end, finished = _search(*tails, *job, max_length, floor, parents, items, counts, _MINING)
            floor = max(floor, least_count_within(counts[size:end], limit))
            if finished:
                return Mined(Itemsets(parents[:end], items[:end], counts[:end]).at_least(floor), floor)

    found = [singles]
    for part in ordered_map(search, tails.jobs(max(0, size - 1) if about_last else 0) if max_length > 1 else []):
        found.append(part.itemsets)
        counts = np.concatenate([family.counts[size:] for family in found])
        if (needed := max(part.min_count, least_count_within(counts, limit))) > min_count:
            min_count, found = needed, [family.at_least(needed) for family in found]
    return Mined(union([family.at_least(min_count) for family in found]), min_count)


def count(tails: Tails, candidates: Itemsets) -> Array:
    """The sessions that hold each candidate. They must be a `union`, and each one's subsets must be among them."""
    counts = np.zeros(len(candidates), np.int32)
    counts[: len(tails.held)] = tails.held
    max_length, children = int(candidates.lengths().max(initial=1)), candidates.child_offsets()

    def search(job: tuple[int, int]) -> None:
        _search(*tails, *job, max_length, 1, candidates.parents, candidates.items, counts, children)

    list(ordered_map(search, tails.jobs() if max_length > 1 else []))
    return counts


@kernel
def _held_counts(members: Array, item_count: int) -> Array:
    held = np.zeros(item_count, np.int64)
    for member in members:
        held[np.uint32(member)] += 1
    return held


@kernel
def _ranked_sessions(offsets: Array, members: Array, ranks: Array) -> tuple[Array, Array]:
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
    sizes, ranked = _ranked_sessions(offsets, members, ranks)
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
def _tally(words: Array, starts: Array, low: int, high: int, tallies: Array, touched: Array) -> int:
    """Count the items of some tails, list each once in `touched`, and return how many there are."""
    size = 0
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
def _copy_tails(source: tuple[Array, Array, int, int], words: Array, starts: Array, at: int, slots: Array) -> None:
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


@kernel
def _search(
    item_words: Array,
    item_starts: Array,
    item_offsets: Array,
    held: Array,
    work: Array,
    low: int,
    high: int,
    max_length: int,
    min_count: int,
    parents: Array,
    items: Array,
    counts: Array,
    children: Array,
) -> tuple[int, bool]:
    """Fill in the descendants of the items `low:high`. Returns the number of nodes, and whether all had room.

    Given `children`, the nodes are candidates and only their counts are written.
    """
    room = 0
    for item in range(low, high):
        room = max(room, work[item] + held[item] + 2)
    # Each depth has its own stretch of these two.
    words, starts = np.empty(room * (max_length - 2), np.int32), np.empty(room * (max_length - 2), np.int64)
    tallies, touched, slots = np.zeros(high, np.int32), np.empty(high + 1, np.int32), np.zeros(high, np.int64)
    first_tail, last_tail = np.empty(len(items), np.int64), np.empty(len(items), np.int64)
    for item in range(low, high):
        first_tail[item], last_tail[item] = item_offsets[item], item_offsets[item + 1]
    next_node, last_node = np.empty(max_length, np.int64), np.empty(max_length, np.int64)

    depth, size, next_node[0], last_node[0] = 0, len(held), low, high
    while depth >= 0:
        node = next_node[depth]
        if node == last_node[depth]:
            depth -= 1
            continue
        next_node[depth] += 1
        if last_tail[node] - first_tail[node] < min_count or (len(children) and children[node] == children[node + 1]):
            continue
        old_words, old_starts = (words, starts) if depth else (item_words, item_starts)
        seen = _tally(old_words, old_starts, first_tail[node], last_tail[node], tallies, touched)

        if len(children):
            first, last = children[node], children[node + 1]
            for child in range(first, last):
                counts[child] = tallies[items[child]]
        elif size + seen > len(items):
            return size, False
        else:
            first = size
            for place in range(seen):
                parents[size], items[size], counts[size] = node, touched[place], tallies[touched[place]]
                size += counts[size] >= min_count
            last = size
        for place in range(seen):
            tallies[touched[place]] = 0

        if last - first > 1 and depth + 2 < max_length:
            slot = depth * room + 1
            for child in range(first, last):
                first_tail[child] = slots[items[child]] = slot
                slot += counts[child]
            _copy_tails((old_words, old_starts, first_tail[node], last_tail[node]), words, starts, depth * room, slots)
            for child in range(first, last):
                last_tail[child], slots[items[child]] = slots[items[child]], 0
            depth += 1
            next_node[depth], last_node[depth] = first, last
    return size, True
