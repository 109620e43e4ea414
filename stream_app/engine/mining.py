"""Frequent itemsets and association rules."""

from decimal import ROUND_CEILING, Context
from typing import Annotated, Literal

import msgspec
import numpy as np
import polars as pl
from msgspec import Meta

from stream_app.core import rules
from stream_app.core.ids import spelled
from stream_app.core.jit import Array
from stream_app.core.texts import Texts
from stream_app.engine import mining_passes
from stream_app.engine.mining_passes import Frequent, Goal
from stream_app.engine.query import Category, MinCount, Query, Reply, labelled
from stream_app.engine.shards import CountQuestion, Shards
from stream_app.errors import CooccurError
from stream_app.tables.counts import CountTable

MAX_RULES = 1_000_000
MAX_SPLITS = 100_000_000  # rules to try; an itemset of n items has 2^n - 2
_ROWS_AT_ONCE = 2000  # Polars holds the GIL while it writes JSON.

Measure = Literal["confidence", "lift", "count", "support", "leverage", "conviction"]


class _Mining(Query, frozen=True):
    min_support: Annotated[float, Meta(ge=0, le=1, description="The least part of all sessions")] | None = None
    min_count: MinCount | None = None
    max_length: Annotated[int, Meta(ge=1, le=1000, description="The most items in a set or rule")] = 4
    about: Annotated[str, Meta(min_length=1, description="Only results with this item")] | None = msgspec.field(
        default=None, name="with"
    )
    category: Category | None = None
    k: Annotated[int, Meta(ge=1, le=2**31, description="How many results; all, unless given")] | None = None

    def run(self, shards: Shards) -> Reply:
        """`results` is JSON already. A million Python objects would hold the GIL to be built, encoded and freed."""
        found = mining_passes.frequent_in_model(shards, self._goal(shards))
        table, items = self.tabulate(found)
        reply = {"sessions": found.sessions, "min_count": found.min_count, "results": _as_json(table)}
        return labelled(reply, items, shards)

    def tabulate(self, found: Frequent) -> tuple[pl.DataFrame, list[str]]:
        """The results, and the items in them."""
        raise NotImplementedError

    def _goal(self, shards: Shards) -> Goal:
        if self.min_support is None and self.min_count is None:
            raise CooccurError("give min_support, such as 0.01, or min_count")
        hidden, among = shards.ask(0, _Shown(self.category))
        about = None if self.about is None else spelled(self.about)
        return Goal(self.min_support or 0.0, self.min_count or 1, self.max_length, about, hidden, among)


class _Shown(CountQuestion[tuple[Texts, Texts | None]], frozen=True):
    category: str | None

    def answer(self, view: CountTable) -> tuple[Texts, Texts | None]:
        return view.catalog.hidden, None if self.category is None else view.catalog.in_category(self.category)


class FrequentItemsets(_Mining, frozen=True):
    """The sets of items that enough sessions hold, most frequent first."""

    def tabulate(self, found: Frequent) -> tuple[pl.DataFrame, list[str]]:
        if found.complete_from > found.min_count:
            raise _too_many(f"more than {mining_passes.MAX_ITEMSETS:,} itemsets", found.complete_from, found)
        nodes = found.wanted[_near_the_top(found.itemsets.counts[found.wanted], self.k)]
        names, counts = _Names(found), found.itemsets.counts[nodes].astype(np.int64)
        members = names.sorted_members(nodes)
        order = _order([-counts, *members.T], self.k)
        members, counts = members[order], counts[order]
        table = pl.DataFrame({"items": names.lists(members), "count": counts, "support": counts / found.sessions})
        return table, names.used(members)


class Rules(_Mining, frozen=True):
    """Association rules: sessions that hold all of `if` tend to hold all of `then`."""

    min_confidence: Annotated[float, Meta(ge=0, le=1, description="The least part of `if` sessions with `then`")] = 0.0
    min_lift: Annotated[float, Meta(ge=0, description="The least multiple of chance")] = 0.0
    prune: Annotated[bool, Meta(description="Drop a rule if part of its `if` predicts its `then` as well")] = False
    sort: Annotated[Measure, Meta(description="The measure to sort by, highest first")] = "confidence"

    def tabulate(self, found: Frequent) -> tuple[pl.DataFrame, list[str]]:
        filters = rules.Filters(float(self.min_confidence), float(self.min_lift), self.prune)
        splits = rules.find_rules(found.itemsets, found.wanted, found.sessions, filters, MAX_RULES, MAX_SPLITS)
        if found.complete_from > found.min_count:
            needed = max(found.complete_from, splits.min_count)
            raise _too_many(f"more than {mining_passes.MAX_ITEMSETS:,} itemsets", needed, found)
        if splits.min_count > found.min_count:
            raise _too_many(f"more than {MAX_RULES:,} rules, or {MAX_SPLITS:,} to try", splits.min_count, found)

        measures, names = rules.measures(found.itemsets, splits, found.sessions), _Names(found)
        rank = np.nan_to_num(measures[self.sort], nan=-np.inf)
        near = _near_the_top(rank, self.k)
        given, then = names.sorted_members(splits.given[near]), names.sorted_members(splits.then[near])
        order = _order([-rank[near], -measures["count"][near], *given.T, *then.T], self.k)
        given, then, chosen = given[order], then[order], near[order]
        sides = {"if": names.lists(given), "then": names.lists(then)}
        return pl.DataFrame(sides | {name: values[chosen] for name, values in measures.items()}), names.used(
            given, then
        )


class _Names:
    """Items by their place in text order, so that sorting numbers sorts texts."""

    def __init__(self, found: Frequent) -> None:
        self._itemsets, texts = found.itemsets, pl.Series(found.vocabulary.tolist(), dtype=pl.String)
        order = texts.arg_sort()
        self._texts, self._places = texts.gather(order), np.full(len(texts) + 1, -1, np.int32)
        self._places[order.to_numpy()] = np.arange(len(texts))

    def sorted_members(self, nodes: Array) -> Array:
        members = self._places[self._itemsets.members(nodes)]
        members.view(np.uint32).sort(axis=1)  # unsigned, so that the padding of -1 stays on the right
        return members

    def lists(self, members: Array) -> pl.Series:
        if not len(members):
            return pl.Series([], dtype=pl.List(pl.String))
        rows = self._texts.gather(members.ravel()).reshape(members.shape).arr.to_list()
        return rows.list.head(pl.lit(pl.Series(np.count_nonzero(members >= 0, axis=1))))

    def used(self, *tables: Array) -> list[str]:
        is_used = np.zeros(len(self._places), np.bool_)
        for members in tables:
            is_used[members] = True
        return self._texts.filter(is_used[:-1]).to_list()


def _near_the_top(values: Array, k: int | None) -> Array:
    """The places of the k highest values, and of all that tie with them."""
    if k is None or k >= len(values):
        return np.arange(len(values))
    return np.flatnonzero(values >= np.partition(values, -k)[-k])


def _order(keys: list[Array], k: int | None) -> Array:
    columns = pl.DataFrame({str(place): key for place, key in enumerate(keys)})
    return columns.select(pl.arg_sort_by(columns.columns)).to_series().to_numpy()[:k]


def _as_json(table: pl.DataFrame) -> msgspec.Raw:
    encoded = bytearray()
    for rows in table.iter_slices(_ROWS_AT_ONCE):
        encoded += b"," if encoded else b"["
        encoded += rows.write_json()[1:-1].encode()
    encoded += b"]" if encoded else b"[]"
    return msgspec.Raw(encoded)


def _too_many(what: str, needed: int, found: Frequent) -> CooccurError:
    support = Context(prec=3, rounding=ROUND_CEILING).divide(needed, found.sessions)
    if support > 1:
        return CooccurError(f"every threshold gives {what}; lower max_length")
    return CooccurError(
        f"that threshold, a count of {found.min_count:,}, gives {what}. "
        f"It would work with min_support {support:f} or min_count {needed}; a lower max_length also gives fewer."
    )
