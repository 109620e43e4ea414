"""Find frequent itemsets, or count given ones, depth first."""

from typing import NamedTuple

import numpy as np

from stream_app.core.itemsets import Itemsets, least_count_within, union
from stream_app.core.itemsets_tails import Tails, common_bits, copy_tails, fill_bitmaps, is_dense, tally
from stream_app.core.jit import Array, kernel
from stream_app.parallel import ordered_map

_MINING = np.empty(0, np.int64)  # in place of the candidates' child offsets


class Mined(NamedTuple):
    itemsets: Itemsets
    min_count: int  # every itemset with this count is there; above what was asked if that gave too many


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
    first_node, next_node, last_node = np.empty((3, max_length), np.int64)
    # Under a dense item, row `depth` is the sessions of the node at that depth, and `rows` says which is an item's.
    bitmaps, rows, dense = np.zeros((0, 0), np.int64), np.zeros(high, np.int64), False

    depth, size, next_node[0], last_node[0] = 0, len(held), low, high
    while depth >= 0:
        node = next_node[depth]
        if node == last_node[depth]:
            if depth == 1 and dense:
                for child in range(first_node[1], last_node[1]):
                    rows[items[child]] = 0
                dense = False
            depth -= 1
            continue
        next_node[depth] += 1
        if len(children) and children[node] == children[node + 1]:
            continue
        old_words, old_starts = (words, starts) if depth else (item_words, item_starts)
        source, seen = (old_words, old_starts, first_tail[node], last_tail[node]), 0
        if dense:
            for word in range(bitmaps.shape[1]):
                bitmaps[depth, word] = bitmaps[rows[items[node]], word] & (
                    bitmaps[depth - 1, word] if depth > 1 else -1
                )
            for sibling in range(first_node[depth], last_node[depth]):
                if items[sibling] < items[node]:
                    touched[seen], tallies[items[sibling]] = (
                        items[sibling],
                        common_bits(bitmaps, depth, rows[items[sibling]]),
                    )
                    seen += 1
        elif last_tail[node] - first_tail[node] >= min_count:
            seen = tally(source, tallies, touched)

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
        if seen < 2 or last - first < 2 or depth + 2 >= max_length:
            continue

        if depth == 0 and is_dense(last_tail[node] - first_tail[node], counts, first, last):
            dense, width = True, (last_tail[node] - first_tail[node] + 63) // 64
            bitmaps = np.zeros((max_length + last - first, width), np.int64)
            for child in range(first, last):
                rows[items[child]] = max_length + child - first
            fill_bitmaps(source, bitmaps, rows)
        elif not dense:
            slot = depth * room + 1
            for child in range(first, last):
                first_tail[child] = slots[items[child]] = slot
                slot += counts[child]
            copy_tails(source, words, starts, depth * room, slots)
            for child in range(first, last):
                last_tail[child], slots[items[child]] = slots[items[child]], 0
        depth += 1
        first_node[depth], next_node[depth], last_node[depth] = first, first, last
    return size, True
