"""The count table: one partition's rows of c(x,y), with N and every n(x), so that it scores them alone."""

import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import msgspec
import numpy as np

from stream_app.codec import pack, unpack
from stream_app.core import counts, rows
from stream_app.core.changes import Changes
from stream_app.core.jit import Array
from stream_app.core.messages import CountMessage
from stream_app.core.ranking import NONE_BANNED
from stream_app.core.texts import Texts
from stream_app.errors import CooccurError
from stream_app.parallel import ordered_map
from stream_app.store.database import Version
from stream_app.store.runs import Combine, Table, WriteRun
from stream_app.tables.catalog import Catalog
from stream_app.tables.names import Names

MOST_SESSIONS_OF_AN_ITEM = np.iinfo(np.int32).max

_scratch = threading.local()


class CountTotals(msgspec.Struct, frozen=True):
    sessions: int = 0
    cooccurrences: int = 0
    erasures: int = 0  # rises when data was removed that must also leave the disk


class _RowSizes:
    """The number of neighbours in each row, as last worked out. Versions of a table share one."""

    def __init__(self) -> None:
        self.latest = -1, np.empty(0, np.int32)  # a revision, and the sizes then


@dataclass(frozen=True)
class CountTable:
    partition: int
    partitions: int
    names: Names
    rows: Table
    held: Array  # n(x) by item id, int32
    stored_held: Table
    totals: CountTotals
    catalog: Catalog
    revised: Array  # the revision that last changed each row
    revision: int = 0
    _row_sizes: _RowSizes = field(default_factory=_RowSizes)

    @classmethod
    def load(cls, version: Version, partition: int = 0, partitions: int = 1) -> Self:
        names, notes = Names.load(version.tables.get("count-items", ())), version.notes
        stored_held, held = Table(version.tables.get("held", ()), rows.newest), np.zeros(len(names.known), np.int32)
        for run in stored_held.runs:
            for words in run.slices():
                items, numbers = rows.numbers_of(words)
                held[items] = numbers
        totals = unpack(notes["count-totals"], CountTotals) if "count-totals" in notes else CountTotals()
        stored = Table(version.tables.get("counts", ()), _summing(len(held)))
        return cls(
            partition, partitions, names, stored, held, stored_held, totals, Catalog.load(notes), np.zeros_like(held)
        )

    @property
    def version(self) -> Version:
        return Version(
            {"count-items": self.names.stored.runs, "counts": self.rows.runs, "held": self.stored_held.runs},
            {"count-totals": pack(self.totals), **self.catalog.notes},
        )

    @cached_property
    def items(self) -> Texts:
        return self.names.known.texts

    @cached_property
    def name_of(self) -> Callable[[int], str]:
        return self.items.reader()

    @cached_property
    def owned(self) -> Array:
        """A mask of the items whose rows are here."""
        return np.asarray(self.items.hashes() % self.partitions == self.partition)

    def id_of(self, item: str) -> int:
        """-1 unless a session holds the item."""
        found = self.names.known.id_of(item)
        return found if self.sessions_with(found) else -1

    def sessions_with(self, item: int) -> int:
        """n(x), which is 0 for the id -1."""
        return self.held.item(item) if item >= 0 else 0

    def banned(self, category: str | None = None) -> Array:
        """A mask of the items that are hidden, or outside `category`. Empty if there are none, and shared."""
        if category is None:
            return self._hidden
        outside = ~self.mask_of(self.catalog.in_category(category))
        return outside | self._hidden if len(self._hidden) else outside

    @cached_property
    def _hidden(self) -> Array:
        return self.mask_of(self.catalog.hidden) if len(self.catalog.hidden) else NONE_BANNED

    def mask_of(self, items: Texts) -> Array:
        mask, ids = np.zeros(len(self.held), np.bool_), self.names.known.find(items)
        mask[ids[ids >= 0]] = True
        return mask

    def entry_count(self) -> int:
        """The neighbours of all rows, which is each pair twice. Only rows changed since the last call are read."""
        known_at, known = self._row_sizes.latest
        if known_at > self.revision:
            known_at, known = -1, known[:0]
        sizes, changed = _padded(known, len(self.held)), np.flatnonzero(self.revised > known_at)
        sizes[changed] = 0
        for items, found in ordered_map(lambda read: counts.row_sizes(read()), self.rows.readers(changed)):
            sizes[items] = found
        self._row_sizes.latest = self.revision, sizes
        return int(sizes.sum())

    def fold(self, messages: Sequence[CountMessage], write: WriteRun) -> Self:
        table = self
        if batch := [message for message in messages if isinstance(message, Changes)]:
            table = table._add(batch, write)
            unheld, erasing = len(table.held) - np.count_nonzero(table.held), any(part.erasing for part in batch)
            if 4 * unheld > len(table.held) or (unheld and erasing):
                table = table._without_unheld_items(write)
        for message in messages:
            if not isinstance(message, Changes):
                table = replace(table, catalog=table.catalog.apply(message))
        return table

    def _add(self, batch: list[Changes], write: WriteRun) -> Self:
        increments = counts.Increments.of(batch, self.names.growing, self.partition, self.partitions)
        names, items = self.names.grown(write), increments.items
        held, revised = _padded(self.held, len(names.known)), _padded(self.revised, len(names.known))
        now_held = held[items] + increments.held
        if now_held.max(initial=0) > MOST_SESSIONS_OF_AN_ITEM:
            raise CooccurError(f"an item is in more than {MOST_SESSIONS_OF_AN_ITEM:,} sessions; count with --keep")
        held[items], revised[items] = now_held, self.revision + 1
        totals = CountTotals(
            self.totals.sessions + sum(changes.sessions for changes in batch),
            self.totals.cooccurrences + sum(changes.cooccurrences for changes in batch),
            self.totals.erasures + any(changes.erasing for changes in batch),
        )
        added = ordered_map(increments.rows, increments.slices())
        return replace(
            self,
            names=names,
            rows=Table(self.rows.runs, _summing(len(held))).append(write, added),
            held=held,
            stored_held=self.stored_held.append(write, [rows.number_rows(items, now_held)]),
            totals=totals,
            revised=revised,
            revision=self.revision + 1,
        )

    def _without_unheld_items(self, write: WriteRun) -> Self:
        """An item in no session is in no row, once the rows are added up. So it can go, and the ids close up."""
        kept = np.flatnonzero(self.held)
        new_ids = np.cumsum(self.held > 0, dtype=np.int32) - 1
        names, held = Names.load(), self.held[kept]
        names.growing.intern(self.items.take(kept))
        renumbered = (counts.renumber_rows(words, new_ids) for words in self.rows.scan())
        return replace(
            self,
            names=names.grown(write),
            rows=Table((), _summing(len(held))).append(write, renumbered),
            held=held,
            stored_held=self.stored_held.emptied().append(write, [rows.number_rows(np.arange(len(held)), held)]),
            revised=np.zeros_like(held),
            _row_sizes=_RowSizes(),
        )


def _summing(item_count: int) -> Combine:
    def add_up(words: Array, starts: Array) -> Array:
        # Kept for the thread's life: zeroing it for each query would cost more than the query.
        if len(sums := getattr(_scratch, "sums", rows.NO_ROWS)) < item_count:
            sums = _scratch.sums = np.zeros(2 * item_count, np.int32)
        return counts.add_up(words, starts, sums)

    return add_up


def _padded(array: Array, length: int) -> Array:
    """A copy, lengthened with zeros."""
    return np.concatenate([array, np.zeros(length - len(array), array.dtype)])
