"""The frequent itemsets of a whole model, from partitions that each hold some of its sessions.

After a census of single items, this is SON (Savasere, Omiecinski and Navathe): each partition mines its own sessions
at its share of the threshold, and a second pass counts every candidate everywhere. A small share is met by chance,
so a partition may explode where the whole model would not. Then the sessions are pooled and mined as one, which gives
the answer, or the refusal, of an embedded model.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import msgspec
import numpy as np

from stream_app.core import itemsets_search as search
from stream_app.core.baskets import Baskets
from stream_app.core.dictionary import Dictionary
from stream_app.core.itemsets import Itemsets, least_count_within, union
from stream_app.core.itemsets_tails import Tails, held_counts, ranked_sessions
from stream_app.core.jit import Array
from stream_app.core.texts import Texts
from stream_app.engine.shards import Question, SessionQuestion, Shards
from stream_app.tables.sessions import SessionTable

MAX_ITEMSETS = 1_000_000  # of two or more items
MAX_POOLED = 100_000_000  # items of sessions; beyond this, a partition's explosion is the model's
_LEAST_SHARE = 3  # a lower threshold is not worth trying on a partition


class Goal(NamedTuple):
    min_support: float
    min_count: int
    max_length: int
    about: str | None  # only the sets with this item
    hidden: Texts
    among: Texts | None  # only these items, besides `about`


class Frequent(NamedTuple):
    vocabulary: Texts
    itemsets: Itemsets  # the wanted sets and all their subsets
    wanted: Array  # nodes
    sessions: int
    min_count: int  # as asked
    complete_from: int  # above `min_count` if that gives too many; then the sets are those of this threshold


# A pass is put to a partition's table, or to sessions that are at hand already.
Sessions = SessionTable | Baskets
AskAll = Callable[[Question[Any]], list[Any]]


class _Held(msgspec.Struct, frozen=True):
    items: Texts
    held: np.ndarray
    sessions: int


class _Census(SessionQuestion[_Held], frozen=True):
    def answer(self, view: Sessions) -> _Held:
        baskets = _baskets(view)
        return _Held(baskets.items, held_counts(baskets.members, len(baskets.items)), len(baskets))


class _Candidates(msgspec.Struct, frozen=True):
    itemsets: Itemsets
    complete_from: int  # the model's threshold whose share this partition could mine


class _MineShare(SessionQuestion[_Candidates], frozen=True):
    vocabulary: Texts
    min_count: int
    max_length: int
    about_last: bool
    total: int  # the model's sessions; with `about_last`, those that hold the last item

    def answer(self, view: Sessions) -> _Candidates:
        baskets = _baskets(view)
        tails = _tails(baskets, self.vocabulary)
        own = int(tails.held[-1]) if self.about_last else len(baskets)
        share = _share(self.min_count, own, self.total)
        itemsets, needed = search.mine(tails, share, self.max_length, MAX_ITEMSETS, self.about_last)
        return _Candidates(itemsets, self.min_count if needed == share else 1 - (1 - needed) * self.total // own)


class _CountCandidates(SessionQuestion[np.ndarray], frozen=True):
    vocabulary: Texts
    candidates: Itemsets

    def answer(self, view: Sessions) -> np.ndarray:
        return search.count(_tails(_baskets(view), self.vocabulary), self.candidates)


class _Ranked(msgspec.Struct, frozen=True):
    sizes: np.ndarray
    ranks: np.ndarray


class _SendSessions(SessionQuestion[_Ranked], frozen=True):
    vocabulary: Texts

    def answer(self, view: Sessions) -> _Ranked:
        baskets = _baskets(view)
        ranks = Dictionary.of(self.vocabulary).find(baskets.items)
        return _Ranked(*ranked_sessions(baskets.offsets, baskets.members, ranks))


class AllBaskets(SessionQuestion[Baskets], frozen=True):
    def answer(self, view: Sessions) -> Baskets:
        return _baskets(view)


def frequent_in_model(shards: Shards, goal: Goal) -> Frequent:
    if shards.partitions == 1:
        return frequent_in_baskets(shards.ask(0, AllBaskets()), goal)
    with shards.frozen() as still:
        return _frequent(still.ask_all, goal)


def frequent_in_baskets(baskets: Baskets, goal: Goal) -> Frequent:
    return _frequent(_asking(baskets), goal)


def count_for(support: float, sessions: int) -> int:
    """The least count whose support, as a reply gives it, reaches `support`. In floats, 0.07 * 100 is above 7."""
    near = int(support * sessions)
    return max(1, near + (sessions > 0 and near / sessions < support))


def _frequent(ask_all: AskAll, goal: Goal) -> Frequent:
    census: list[_Held] = ask_all(_Census())
    sessions = sum(part.sessions for part in census)
    min_count = max(goal.min_count, count_for(goal.min_support, sessions))
    vocabulary, held = _vocabulary(census, goal, min_count)
    if not len(vocabulary):
        return Frequent(vocabulary, Itemsets.singles(held[0]), np.empty(0, np.int64), sessions, min_count, min_count)

    about_last = goal.about is not None
    weights = held[:, -1].tolist() if about_last else [part.sessions for part in census]
    mine = _MineShare(vocabulary, min_count, goal.max_length, about_last, sum(weights))
    can_pool = len(census) > 1 and held.sum() <= MAX_POOLED
    is_thin = any(weight and _share(min_count, weight, mine.total) < _LEAST_SHARE for weight in weights)
    mined: list[_Candidates] = [] if can_pool and is_thin else ask_all(mine)
    if can_pool and (is_thin or any(part.complete_from > min_count for part in mined)):
        pool = _pooled(vocabulary, ask_all(_SendSessions(vocabulary)))
        itemsets, needed = search.mine(_tails(pool, vocabulary), min_count, goal.max_length, MAX_ITEMSETS, about_last)
        ask_all, mined = _asking(pool), [_Candidates(itemsets, needed)]

    itemsets = mined[0].itemsets if len(mined) == 1 else union([part.itemsets for part in mined])
    if about_last:
        itemsets = union([itemsets, itemsets.without_last_item()])
    counts = itemsets.counts
    if about_last or len(mined) > 1:
        counts = np.sum(ask_all(_CountCandidates(vocabulary, itemsets)), axis=0)
    itemsets = itemsets.with_counts(np.concatenate([held.sum(axis=0), counts[len(vocabulary) :]]))

    def wanted(family: Itemsets) -> Array:
        return family.under(len(vocabulary) - 1) if about_last else np.arange(len(family))

    longer = (nodes := wanted(itemsets))[nodes >= len(vocabulary)]
    needed = max(least_count_within(itemsets.counts[longer], MAX_ITEMSETS), *(part.complete_from for part in mined))
    itemsets = itemsets.at_least(needed)
    return Frequent(vocabulary, itemsets, wanted(itemsets), sessions, min_count, needed)


def _vocabulary(census: list[_Held], goal: Goal, min_count: int) -> tuple[Texts, Array]:
    """The items to mine, most frequent first and `about` last, with a row of their counts for each partition."""
    known = Dictionary()
    ids = [known.intern(part.items) for part in census]
    held = np.zeros((len(census), len(known)), np.int64)
    for row, places, part in zip(held, ids, census, strict=True):
        row[places] = part.held

    def among(items: Texts) -> Array:
        return np.isin(np.arange(len(known)), known.find(items))

    total, is_about = held.sum(axis=0), among(Texts.of([] if goal.about is None else [goal.about]))
    allowed = (total >= min_count) & ~among(goal.hidden)
    if goal.among is not None:
        allowed &= among(goal.among) | is_about
    if goal.about is not None and not allowed[is_about].any():
        allowed[:] = False
    chosen = np.flatnonzero(allowed)
    chosen = chosen[np.argsort(np.where(is_about, 0, -total)[chosen])]
    return known.texts.take(chosen), held[:, chosen]


def _share(min_count: int, own: int, total: int) -> int:
    """A set that is below its share in every partition is below `min_count` in all."""
    return (min_count - 1) * own // total + 1


def _baskets(view: Sessions) -> Baskets:
    return view if isinstance(view, Baskets) else view.baskets()


def _tails(baskets: Baskets, vocabulary: Texts) -> Tails:
    ranks = Dictionary.of(vocabulary).find(baskets.items)
    return Tails.of(baskets.offsets, baskets.members, ranks, len(vocabulary))


def _pooled(vocabulary: Texts, parts: list[_Ranked]) -> Baskets:
    """Sessions with fewer than two frequent items are not sent, so single items must be counted from the census."""
    offsets = np.cumsum(np.concatenate([[0], *(part.sizes for part in parts)]), dtype=np.int64)
    return Baskets(vocabulary, offsets, np.concatenate([part.ranks for part in parts]))


def _asking(baskets: Baskets) -> AskAll:
    return lambda question: [question.answer(baskets)]
