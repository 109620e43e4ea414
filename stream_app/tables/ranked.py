"""Ranked reads of one partition of the count table."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from stream_app.core import counts, ranking
from stream_app.core.jit import Array
from stream_app.core.ranking import EACH_ROW, FIRST_SCORE, ITEM, OTHER, OVERALL, OVERALL_ONCE
from stream_app.parallel import ordered_map
from stream_app.scores import DIRECTED, SCORES, Score
from stream_app.tables.counts import CountTable

Result = dict[str, Any]

_FIRST_LOOK = 64  # rows of best sellers that are read to learn how high a top pair's count must be


class Ranker:
    """`banned` is a mask of the items to leave out: by default, the hidden ones."""

    def __init__(self, table: CountTable, by: Score, k: int, min_count: int = 1, banned: Array | None = None) -> None:
        self._table, self._by, self._k, self._min_count = table, by, k, max(1, min_count)
        self._banned = table.banned() if banned is None else banned

    def rank(self, words: Array, scope: int = EACH_ROW) -> Array:
        table, by = self._table, SCORES.index(self._by)
        model = table.held, table.totals.sessions, table.items.offsets, table.items.data
        return ranking.rank(words, *model, self._banned, by, self._k, self._min_count, scope)

    def neighbours(self, item: int) -> list[Result]:
        name_of, ranked = self._table.name_of, self.rank(self._table.rows.row(item))
        return [result(name_of(int(row[OTHER])), row[FIRST_SCORE:]) for row in ranked.tolist()]

    def candidates(self, least_sessions: int = 1) -> Array:
        """The items whose rows can have a result."""
        allowed = self._table.held >= max(self._min_count, least_sessions)
        return np.flatnonzero(allowed & ~self._banned if len(self._banned) else allowed)

    def top_pairs(self) -> list[Result]:
        least = 1
        if self._by in ("count", "support"):
            # No pair's count exceeds either item's, so the best sellers' pairs rule out most rows.
            items = self.candidates()
            likeliest = np.sort(items[np.argsort(-self._table.held[items])[: _FIRST_LOOK + self._k]])
            if len(found := self._best_in(likeliest)) == self._k:
                least = found[-1]["count"]
        return self._best_in(self.candidates(least))

    def _best_in(self, items: Array) -> list[Result]:
        scope, names = OVERALL if self._by in DIRECTED else OVERALL_ONCE, self._table.items
        best: list[Result] = []
        for ranked in self._each_slice(items, lambda words: self.rank(words, scope)):
            pairs = zip(names.pick(ranked[:, ITEM]), names.pick(ranked[:, OTHER]), ranked.tolist(), strict=True)
            best += [{"item": item, "other": other} | result(item, row[FIRST_SCORE:]) for item, other, row in pairs]
            best = best_pairs(best, self._by, self._k)
        return best

    def _each_slice(self, items: Array, work: Callable[[Array], Array]) -> Iterator[Array]:
        return ordered_map(lambda read: work(read()), self._table.rows.readers(items))

    def best_sellers(self, among: Array | None = None) -> Array:
        """The ids of the items that the most sessions hold."""
        assert self._by == "count"
        items = self.candidates()
        if not len(items := items if among is None else items[among[items]]):
            return items.astype(np.int32)
        return self.rank(counts.row_of(items, self._table.held[items], items[0]))[:, OTHER].astype(np.int32)


def result(item: str, scores: list[float]) -> Result:
    count, probability, share, support, lift, jaccard, cosine, phi, llr = scores
    named = {
        "item": item,
        "count": int(count),
        "probability": probability,
        "share": share,
        "support": support,
        "lift": lift,
        "jaccard": jaccard,
        "cosine": cosine,
        "phi": phi,
        "llr": llr,
    }
    if count and phi == phi:  # Then every score is defined.
        return named
    return {name: value if value == value else None for name, value in named.items()}


def best_pairs(pairs: list[Result], by: Score, k: int) -> list[Result]:
    """The order of `core.ranking`, for results of several slices or partitions."""

    def order(pair: Result) -> tuple[float, int, str, str]:
        return np.inf if pair[by] is None else -pair[by], -pair["count"], pair["item"], pair["other"]

    return sorted(pairs, key=order)[:k]
