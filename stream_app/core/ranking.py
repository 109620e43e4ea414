"""Pick the best entries of count rows: by score, then count, then item text, then the other item's text."""

import math

import numpy as np

from stream_app.core.counts import row_parts
from stream_app.core.jit import Array, inline, kernel
from stream_app.core.rows import row_starts
from stream_app.core.scores import LLR, Pair, score
from stream_app.core.texts import sorts_before

# The columns of a ranking: the two ids, then every score.
ITEM, OTHER, FIRST_SCORE = 0, 1, 2
COLUMNS = FIRST_SCORE + LLR + 1

# How to rank: the best k of each row; the best k overall; the same with each pair in one direction only.
EACH_ROW, OVERALL, OVERALL_ONCE = range(3)

NONE_BANNED = np.empty(0, np.bool_)

_COUNT, _ROW_TOTAL, _VALUE = 2, 3, 4  # with ITEM and OTHER, the columns of the heap
_SMALL_COUNTS = 64


@inline
def _is_worse(heap: Array, left: int, right: int, offsets: Array, data: Array) -> bool:
    if heap[left, _VALUE] != heap[right, _VALUE]:
        return bool(heap[left, _VALUE] < heap[right, _VALUE])
    if heap[left, _COUNT] != heap[right, _COUNT]:
        return bool(heap[left, _COUNT] < heap[right, _COUNT])
    column = ITEM if heap[left, ITEM] != heap[right, ITEM] else OTHER
    return sorts_before(offsets, data, int(heap[right, column]), int(heap[left, column]))


@inline
def _move(heap: Array, source: int, target: int) -> None:
    for column in range(_VALUE + 1):
        heap[target, column] = heap[source, column]


@inline
def _sink(heap: Array, size: int, entry: int, at: int, offsets: Array, data: Array) -> None:
    """Put `entry`, from outside the heap, in place of `at` or below it. The worst entry is the root."""
    while 2 * at + 1 < size:
        child = 2 * at + 1
        if child + 1 < size and _is_worse(heap, child + 1, child, offsets, data):
            child += 1
        if not _is_worse(heap, child, entry, offsets, data):
            break
        _move(heap, child, at)
        at = child
    _move(heap, entry, at)


@inline
def _rise(heap: Array, entry: int, at: int, offsets: Array, data: Array) -> None:
    while at > 0 and _is_worse(heap, entry, (at - 1) // 2, offsets, data):
        _move(heap, (at - 1) // 2, at)
        at = (at - 1) // 2
    _move(heap, entry, at)


@inline
def _rank_value(by: int, pair: Pair) -> float:
    value = score(by, pair)
    return -math.inf if math.isnan(value) else value


@inline
def _score_all(ranking: Array, at: int, item: int, other: int, pair: Pair) -> None:
    ranking[at, ITEM], ranking[at, OTHER] = item, other
    for which in range(LLR + 1):
        ranking[at, FIRST_SCORE + which] = score(which, pair)


@inline
def _row_total(words: Array, row: int) -> float:
    entries, ones, end = row_parts(words, row)
    total = end - ones
    for entry in range((ones - entries) // 2):
        total += words[np.uint64(entries + 2 * entry + 1)]
    return float(total)


@kernel
def rank(
    words: Array,
    held: Array,
    sessions: int,
    offsets: Array,
    data: Array,
    banned: Array,
    by: int,
    k: int,
    min_count: int,
    scope: int,
) -> Array:
    """Rank rows that are already added up. `offsets` and `data` are the item texts; `banned` is a mask over ids."""
    rows, k = row_starts(words), min(k, len(words))
    ranking = np.empty((min(len(words), k * (len(rows) if scope == EACH_ROW else 1)), COLUMNS))
    heap, candidate = np.empty((k + 1, _VALUE + 1)), k
    too_popular = np.empty(_SMALL_COUNTS, np.int64)  # for each small count, an n(y) that was seen to miss the cut
    size = ranked = 0
    for row in rows:
        item, row_total, least_count = words[row], _row_total(words, row), min_count
        entry, ones, end = row_parts(words, row)
        too_popular[:] = sessions + 1
        while entry < (end if least_count <= 1 else ones):
            other, count = words[np.uint64(entry)], words[np.uint64(entry + 1)] if entry < ones else 1
            entry += 2 if entry < ones else 1
            if count < least_count or (count < _SMALL_COUNTS and held[np.uint32(other)] >= too_popular[count]):
                continue
            if other < len(banned) and banned[other]:
                continue
            value = _rank_value(
                by, Pair(float(count), float(held[item]), float(held[other]), float(sessions), row_total)
            )
            if size == k and value < heap[0, _VALUE]:
                if count < _SMALL_COUNTS:
                    too_popular[count] = held[other]
                at_best = Pair(float(count), float(held[item]), float(count), float(sessions), row_total)
                if _rank_value(by, at_best) < heap[0, _VALUE]:
                    least_count = count + 1
                continue
            if scope == OVERALL_ONCE and sorts_before(offsets, data, other, item):
                continue
            heap[candidate, ITEM], heap[candidate, OTHER], heap[candidate, _COUNT] = item, other, count
            heap[candidate, _ROW_TOTAL], heap[candidate, _VALUE] = row_total, value
            if size < k:
                _rise(heap, candidate, size, offsets, data)
                size += 1
            elif _is_worse(heap, 0, candidate, offsets, data):
                _sink(heap, size, candidate, 0, offsets, data)

        if scope == EACH_ROW or row == rows[-1]:
            first, ranked = ranked, ranked + size
            while size > 0:
                size -= 1
                x, y = int(heap[0, ITEM]), int(heap[0, OTHER])
                pair = Pair(heap[0, _COUNT], float(held[x]), float(held[y]), float(sessions), heap[0, _ROW_TOTAL])
                _score_all(ranking, first + size, x, y, pair)
                _sink(heap, size, size, 0, offsets, data)
    return ranking[:ranked]


@kernel
def score_pair(both: int, x: int, y: int, sessions: int, row_total: int) -> Array:
    """Every score of one pair."""
    ranking = np.empty((1, COLUMNS))
    _score_all(ranking, 0, 0, 0, Pair(float(both), float(x), float(y), float(sessions), float(row_total)))
    return ranking[0, FIRST_SCORE:]
