"""What some clicks would make: their sessions, their pairs, and the room that those need."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from stream_app.core.clicks import Clicks
from stream_app.core.dictionary import Dictionary
from stream_app.core.jit import Array
from stream_app.core.session_rows import Sessions
from stream_app.core.sessions import UserClicks, fold, gap_of, group_by_user
from stream_app.parallel import ordered_map
from stream_app.settings import Settings

DISK_BYTES_A_PAIR = 10
DISK_BYTES_A_CLICK = 15
# Replay holds this much, and this much more for each click, until it reaches its --memory budget.
FIXED_MEMORY_BYTES = 250 * 10**6
MEMORY_BYTES_A_CLICK = 50

_HEAVIEST = 5
_MOST_LISTED_PAIRS = 5_000_000
_DRAWS = 4000


class Survey(NamedTuple):
    users: int
    items: int
    heaviest: list[tuple[str, int]]  # users, with their clicks
    sizes: Array  # of the counted sessions
    left_out: int
    cooccurrences: int
    pairs: int
    pairs_are_exact: bool


def survey(batches: Sequence[Clicks], settings: Settings) -> Survey:
    """There must be at least one click."""
    items = Dictionary()
    gap = gap_of(settings)
    groups = list(group_by_user(batches, items, seed=0))

    def sessions_of(group: UserClicks) -> tuple[Array, Array]:
        sessions = Sessions.from_rows(fold(np.empty(0, np.int32), group, gap, settings.max_items, len(items)).rows)
        return sessions.sizes, sessions.members[sessions.for_members(sessions.sizes <= settings.max_items)]

    all_sizes, members = (np.concatenate(parts) for parts in zip(*ordered_map(sessions_of, groups), strict=True))
    sizes = all_sizes[all_sizes <= settings.max_items].astype(np.int64)
    cooccurrences = int((sizes * (sizes - 1) // 2).sum())
    is_few = cooccurrences <= _MOST_LISTED_PAIRS
    pairs = _count_pairs(sizes, members) if is_few else _estimate_pairs(sizes, members, cooccurrences)
    heavy = [user for group in groups for user in _heaviest(group)]
    return Survey(
        users=sum(len(group.users) for group in groups),
        items=int(np.count_nonzero(np.bincount(members))),
        heaviest=sorted(heavy, key=lambda user: (-user[1], user[0]))[:_HEAVIEST],
        sizes=sizes,
        left_out=len(all_sizes) - len(sizes),
        cooccurrences=cooccurrences,
        pairs=pairs,
        pairs_are_exact=is_few,
    )


def _heaviest(group: UserClicks) -> list[tuple[str, int]]:
    clicks = np.diff(group.offsets)
    return [(group.users[user], int(clicks[user])) for user in np.argsort(-clicks)[:_HEAVIEST]]


def _count_pairs(sizes: Array, members: Array) -> int:
    later = np.repeat(np.cumsum(sizes), sizes) - np.arange(len(members)) - 1
    first = np.repeat(np.arange(len(members)), later)
    second = first + 1 + np.arange(len(first)) - np.repeat(np.cumsum(later) - later, later)
    one, other = members[first].astype(np.int64), members[second]
    pairs = np.sort(np.minimum(one, other) << 32 | np.maximum(one, other))
    return int(np.count_nonzero(np.diff(pairs, prepend=-1)))


def _estimate_pairs(sizes: Array, members: Array, cooccurrences: int) -> int:
    """A pair that c sessions hold is c of the co-occurrences. So draw some of those, and average 1 / c."""
    random = np.random.default_rng(0)
    drawn = random.choice(len(sizes), _DRAWS, p=sizes * (sizes - 1) / 2 / cooccurrences)
    start, size = (np.cumsum(sizes) - sizes)[drawn], sizes[drawn]
    first = random.integers(size)
    second = (first + 1 + random.integers(size - 1)) % size

    holders = np.sort(members.astype(np.int64) << 32 | np.repeat(np.arange(len(sizes)), sizes)).astype(np.int32)
    bounds = np.concatenate([[0], np.cumsum(np.bincount(members))])
    total = 0.0
    for pair in zip(members[start + first], members[start + second], strict=True):
        rare, common = sorted((holders[bounds[item] : bounds[item + 1]] for item in pair), key=len)
        total += 1 / np.count_nonzero(common.take(common.searchsorted(rare), mode="clip") == rare)
    return round(cooccurrences * total / _DRAWS)
