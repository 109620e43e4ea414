"""A table partition's RocksDB directory. It saves the download: it may be behind Kafka, and is never ahead."""

import logging
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Generic, TypeVar

import msgspec

from stream_app.codec import pack, unpack
from stream_app.errors import CooccurError, Damaged
from stream_app.kafka.log import Partition
from stream_app.kafka.records import Unfinished
from stream_app.store.database import Store, Version
from stream_app.tables.counts import CountTable
from stream_app.tables.sessions import SessionTable

log = logging.getLogger(__name__)

DISCARDED = "-discarded"  # ends the name of a directory while it is deleted

Table = TypeVar("Table", SessionTable, CountTable)


class Place(msgspec.Struct, frozen=True):
    """Where a saved table stands. It is written in one batch with the table."""

    model: str
    partition: Partition
    position: int = 0
    bytes_read: int = 0
    unfinished: Unfinished = {}


class LocalCopy(Generic[Table]):
    """Its methods block. `table` is None while it is closed or being rebuilt."""

    def __init__(self, path: Path, start: Place, load: Callable[[Version], Table]) -> None:
        self._path, self._start, self.place = path, start, start
        self._load: Callable[[Version], Table] = load
        self.table: Table | None = None
        self._store: Store | None = None
        self.damage: Damaged | None = None

    @property
    def store(self) -> Store:
        assert self._store is not None
        return self._store

    def open(self) -> None:
        """It stays closed if it is damaged."""
        if self._store is not None or self.damage is not None:
            return
        try:
            self._store = Store(self._path)
            self._store.finish_erasing()
            self._adopt(self._store.version)
        except Damaged as damage:
            self.condemn(damage)
            self.close()

    def condemn(self, damage: Damaged) -> None:
        """From any thread."""
        if self.damage is None:
            log.warning("%s; rebuilding it from Kafka", damage)
        self.damage = damage

    def wipe(self) -> None:
        self.close()
        # Renamed first, so that a crash cannot leave half a database under the real name.
        discarded = self._path.with_name(self._path.name + DISCARDED)
        shutil.rmtree(discarded, ignore_errors=True)
        if self._path.exists():
            shutil.rmtree(self._path.rename(discarded))
        self._store, self.damage = Store(self._path), None

    def restore(self, version: Version) -> None:
        """`version` lists runs that have been written to the wiped store."""
        self.store.save(version, sync=False)
        self._adopt(version)

    def save(self, table: Table, place: Place) -> None:
        assert self.table is not None
        erasing = table.totals.erasures > self.table.totals.erasures
        self.store.save(table.version | Version(notes={"place": pack(place)}), sync=False, erasing=erasing)
        self.table, self.place = table, place
        self.store.finish_erasing()

    def close(self) -> None:
        store, self._store, self.table = self._store, None, None
        if store:
            store.close()

    def _adopt(self, version: Version) -> None:
        place = unpack(version.notes["place"], Place) if "place" in version.notes else self._start
        if (place.model, place.partition) != (self._start.model, self._start.partition):
            raise CooccurError(f"{self._path} belongs to another model or partition; move it away")
        self.table, self.place = self._load(version), place
