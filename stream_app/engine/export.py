"""Every pair with every score, a page at a time."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated, Any, ClassVar

import msgspec
import numpy as np
from msgspec import Meta

from stream_app.core.dictionary import renumber
from stream_app.core.ranking import FIRST_SCORE, ITEM, OTHER
from stream_app.core.texts import Texts
from stream_app.engine.query import By, MinCount, Stream
from stream_app.engine.shards import CountQuestion, Shards
from stream_app.parallel import ordered_map
from stream_app.scores import SCORES
from stream_app.tables.counts import CountTable
from stream_app.tables.ranked import Ranker

if TYPE_CHECKING:
    import polars as pl

_PAGE_WORDS = 1 << 18
_ALL = 2**31


class Page(msgspec.Struct, frozen=True, array_like=True):
    """Whole rows, each best first."""

    items: Texts
    pairs: np.ndarray  # int32: every pair's item, then every pair's other
    scores: np.ndarray  # float64: every pair's first score, then every pair's second, and so on

    @classmethod
    def empty(cls) -> "Page":
        return cls(Texts.of([]), np.empty(0, np.int32), np.empty(0))

    def frame(self) -> "pl.DataFrame":
        import polars as pl

        names, (item, other) = pl.Series(self.items.tolist(), dtype=pl.String), self.pairs.reshape(2, -1)
        scores = dict(zip(SCORES, self.scores.reshape(len(SCORES), -1), strict=True))
        columns = {"item": names.gather(item), "other": names.gather(other), **scores}
        return pl.DataFrame(columns | {"count": scores["count"].astype(np.int64)}, nan_to_null=True)


class Export(Stream, frozen=True):
    """Both directions of every pair, in the packed pages that `cooccur export` reads."""

    page: ClassVar[Any] = Page

    top: Annotated[int, Meta(ge=1, le=_ALL, description="Only each item's best so many")] = _ALL
    by: By = "probability"
    min_count: MinCount = 1

    def pages(self, shards: Shards) -> Iterator[Page]:
        with shards.frozen() as still:
            plan = [(part, keys) for part, ranges in enumerate(still.ask_all(_PageRanges())) for keys in ranges]
            yield from ordered_map(lambda job: still.ask(job[0], _ReadPage(self, *job[1])), plan)


class _PageRanges(CountQuestion[list[tuple[int, int]]], frozen=True):
    def answer(self, view: CountTable) -> list[tuple[int, int]]:
        return view.rows.key_ranges(_PAGE_WORDS)


class _ReadPage(CountQuestion[Page], frozen=True):
    export: Export
    low: int
    high: int

    def answer(self, view: CountTable) -> Page:
        ranker = Ranker(view, self.export.by, self.export.top, self.export.min_count)
        ranked = ranker.rank(view.rows.between(self.low, self.high))
        if len(hidden := view.banned()):
            ranked = ranked[~hidden[ranked[:, ITEM].astype(np.int32)]]
        pairs, used = renumber(ranked[:, ITEM : OTHER + 1].T.astype(np.int32, order="C").ravel(), len(view.held))
        return Page(view.items.take(used), pairs, ranked[:, FIRST_SCORE:].T.ravel())
