"""What goes with what: an item's neighbours, one pair, the top pairs and the top items."""

from typing import Annotated

import numpy as np
from msgspec import Meta
from msgspec.structs import force_setattr

from stream_app.core import counts
from stream_app.core.ids import spelled
from stream_app.core.jit import Array
from stream_app.core.ranking import score_pair
from stream_app.core.texts import Texts
from stream_app.engine.query import By, Category, Item, K, MinCount, Query, Reply, labelled, with_labels
from stream_app.engine.shards import CountQuestion, Shards
from stream_app.errors import CooccurError
from stream_app.tables.counts import CountTable
from stream_app.tables.ranked import Ranker, Result, best_pairs, result


class Top(Query, frozen=True):
    """The items that go with one item."""

    item: Item
    k: K = 10
    by: By = "probability"
    min_count: MinCount = 1
    category: Category | None = None

    def __post_init__(self) -> None:
        force_setattr(self, "item", spelled(self.item))

    def run(self, shards: Shards) -> Reply:
        return shards.ask(shards.owner(self.item), _Neighbours(self))

    def is_quick(self, shards: Shards) -> bool:
        return self.k <= 100 and self.category is None and shards.is_local(shards.owner(self.item))


class _Neighbours(CountQuestion[Reply], frozen=True):
    top: Top

    def answer(self, view: CountTable) -> Reply:
        top, item = self.top, self.top.item
        found = view.id_of(item)
        results: list[Result] = []
        if found >= 0:
            results = Ranker(view, top.by, top.k, top.min_count, view.banned(top.category)).neighbours(found)
        reply: Reply = {"item": item, "sessions": view.sessions_with(found), "results": results}
        return with_labels(reply, view.catalog.labels(named["item"] for named in (reply, *results)))


class Pair(Query, frozen=True):
    """Every score of one pair of items."""

    item: Item
    other: Item

    def run(self, shards: Shards) -> Reply:
        item, other = spelled(self.item), spelled(self.other)
        if item == other:
            raise CooccurError("a pair needs two different items")
        return shards.ask(shards.owner(item), _OnePair(item, other))


class _OnePair(CountQuestion[Reply], frozen=True):
    item: str
    other: str

    def answer(self, view: CountTable) -> Reply:
        ids = view.id_of(self.item), view.id_of(self.other)
        x, y = map(view.sessions_with, ids)
        _, others, together = counts.entries_of(view.rows.row(ids[0]))
        scores = score_pair(int(together[others == ids[1]].sum()), x, y, view.totals.sessions, int(together.sum()))
        reply = {"item": self.item, "other": self.other, "sessions": x, "other_sessions": y}
        return with_labels(reply | result(self.item, scores.tolist()), view.catalog.labels([self.item, self.other]))


class Pairs(Query, frozen=True):
    """The top pairs. By `probability` or `share`, which have a direction, (x, y) and (y, x) rank apart."""

    k: K = 10
    by: By = "count"
    min_count: MinCount = 1
    category: Category | None = None

    def run(self, shards: Shards) -> Reply:
        best = best_pairs([pair for pairs in shards.ask_all(_BestPairs(self)) for pair in pairs], self.by, self.k)
        return labelled({"results": best}, (pair[side] for pair in best for side in ("item", "other")), shards)


class _BestPairs(CountQuestion[list[Result]], frozen=True):
    pairs: Pairs

    def answer(self, view: CountTable) -> list[Result]:
        asked = self.pairs
        return Ranker(view, asked.by, asked.k, asked.min_count, view.banned(asked.category)).top_pairs()


class Items(Query, frozen=True):
    """The items that the most sessions hold."""

    k: K = 10
    q: Annotated[str, Meta(description="Only items whose text or label holds this, in any case")] = ""
    min_count: MinCount = 1
    category: Category | None = None

    def run(self, shards: Shards) -> Reply:
        return shards.ask(0, _BestItems(self))  # Every partition knows every n(x).


class _BestItems(CountQuestion[Reply], frozen=True):
    items: Items

    def answer(self, view: CountTable) -> Reply:
        asked, sought = self.items, self.items.q.strip().casefold()
        ranker = Ranker(view, "count", asked.k, asked.min_count, view.banned(asked.category))
        best = ranker.best_sellers(_matching(view, sought) if sought else None)
        names = view.items.pick(best)
        results = [
            {"item": name, "sessions": held, "support": held / view.totals.sessions}
            for name, held in zip(names, view.held[best].tolist(), strict=True)
        ]
        return with_labels({"results": results}, view.catalog.labels(names))


def _matching(view: CountTable, sought: str) -> Array:
    def holding(texts: Texts) -> Array:
        return np.array([sought in text.casefold() for text in texts.tolist()], np.bool_)

    entries = view.catalog.entries
    return np.asarray(holding(view.items) | view.mask_of(entries.items.take(np.flatnonzero(holding(entries.labels)))))
