"""Blend the neighbours of a basket's items into one list.

Each of the basket's latest items votes for its neighbours with probability · llr^¼. Probability says how often the
neighbour is wanted, and llr how sure it is that the item is the reason. A vote counts half for each step back.
"""

from typing import NamedTuple

import numpy as np

from stream_app.core.jit import Array, inline, kernel
from stream_app.core.texts import Texts, sorts_before

VOTERS = 12
DECAY = 0.5
LEAST_DEPTH = 500  # neighbours that an item votes for
LEAST_SESSIONS = 2  # An item that one session holds may be private to its user, or a mistake.
AGAINST = -1.0  # the vote for a pair that is seen less often than chance
NO_ITEM = -1


class Ballots(NamedTuple):
    """Item `x` votes for `others[offsets[x]:offsets[x + 1]]`."""

    offsets: Array  # int64
    others: Array  # int32
    counts: Array  # int32
    votes: Array  # float64


class Prompts(NamedTuple):
    """Basket `n` is `items[starts[n]:ends[n]]`, oldest first."""

    items: Array  # int32
    starts: Array  # int64
    ends: Array  # int64


def depth_for(k: int, basket_size: int) -> int:
    """Enough that one item's neighbours can fill the list, even if the whole basket is among them."""
    return max(LEAST_DEPTH, k + basket_size)


def votes_of(probability: Array, lift: Array, llr: Array) -> Array:
    return np.where(lift < 1, AGAINST, probability * np.sqrt(np.sqrt(np.abs(llr))))


def blend(
    ballots: Ballots, baskets: Prompts, popular: Array, names: Texts, k: int, voters: int = VOTERS
) -> tuple[Array, Array]:
    """A row of k items for each basket, best first and padded with `NO_ITEM`, and their scores.

    A short row is filled from `popular`, with a score of NaN, except for items that a voter is against.
    """
    return _blend(*ballots, *baskets, popular, names.offsets, names.data, k, voters)


@inline
def _is_better(left: int, right: int, scores: Array, together: Array, offsets: Array, data: Array) -> bool:
    if scores[left] != scores[right]:
        return bool(scores[left] > scores[right])
    if together[left] != together[right]:
        return bool(together[left] > together[right])
    return sorts_before(offsets, data, left, right)


_UNSEEN, _SHUNNED, _VOTED_FOR, _IN_BASKET = range(4)


@kernel
def _blend(
    ballot_offsets: Array,
    others: Array,
    counts: Array,
    votes: Array,
    members: Array,
    starts: Array,
    ends: Array,
    popular: Array,
    offsets: Array,
    data: Array,
    k: int,
    voters: int,
) -> tuple[Array, Array]:
    chosen, chosen_scores = np.empty((len(starts), k), np.int32), np.empty((len(starts), k))
    scores, together = np.empty(len(offsets)), np.empty(len(offsets), np.int64)
    states, touched = np.zeros(len(offsets), np.int32), np.empty(len(offsets), np.int32)
    for basket in range(len(starts)):
        start, end, seen, weight = starts[basket], ends[basket], 0, 1.0
        for place in range(start, end):
            states[members[place]] = _IN_BASKET
        for place in range(end - 1, max(start, end - voters) - 1, -1):
            for entry in range(ballot_offsets[members[place]], ballot_offsets[members[place] + 1]):
                other = others[entry]
                if states[other] == _UNSEEN:
                    touched[seen], states[other], scores[other], together[other] = other, _SHUNNED, 0.0, 0
                    seen += 1
                if votes[entry] != AGAINST and states[other] != _IN_BASKET:
                    states[other] = _VOTED_FOR
                    scores[other] += weight * votes[entry]
                    together[other] += counts[entry]
            weight *= DECAY

        size, least = 0, 0.0
        for place in range(seen):
            other, at = touched[place], size
            if scores[other] < least or states[other] != _VOTED_FOR:
                continue
            while at > 0 and _is_better(other, chosen[basket, at - 1], scores, together, offsets, data):
                if at < k:
                    chosen[basket, at] = chosen[basket, at - 1]
                at -= 1
            if at < k:
                chosen[basket, at], size = other, min(size + 1, k)
                least = scores[chosen[basket, k - 1]] if size == k else 0.0
        for at in range(k):
            if at >= size:
                chosen[basket, at] = NO_ITEM
            chosen_scores[basket, at] = scores[chosen[basket, at]] if at < size else np.nan
        for other in popular:
            if size == k:
                break
            if states[other] == _UNSEEN:
                chosen[basket, size] = other
                size += 1

        for place in range(seen):
            states[touched[place]] = _UNSEEN
        for place in range(start, end):
            states[members[place]] = _UNSEEN
    return chosen, chosen_scores
