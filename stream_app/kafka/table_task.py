"""The commit and restore protocol. docs/crashes.md walks through a crash at each step.

A table partition's state is its snapshot plus the rest of its input topic. The local RocksDB is a copy that saves the
download: it may be behind Kafka, and is never ahead.
"""

import asyncio
import logging
import shutil
import time
from abc import abstractmethod
from contextlib import AsyncExitStack
from pathlib import Path
from typing import Any, ClassVar, Generic, NamedTuple, TypeVar

import msgspec

from stream_app.codec import pack, unpack
from stream_app.core.messages import CountMessage, SessionMessage
from stream_app.errors import CooccurError, Damaged
from stream_app.kafka import snapshots
from stream_app.kafka.connection import BROKER_ERRORS, describe
from stream_app.kafka.log import Fetched, Log, Partition
from stream_app.kafka.records import Record, Unfinished, messages_in, records_of
from stream_app.kafka.sender import Sender
from stream_app.kafka.snapshots import Snapshot
from stream_app.kafka.task import Context, Task, stop
from stream_app.kafka.topics import positions_of, snapshots_of
from stream_app.store.database import Store, Version
from stream_app.tables.counts import CountTable
from stream_app.tables.sessions import SessionTable

log = logging.getLogger(__name__)

Table = TypeVar("Table", SessionTable, CountTable)

_LEAST_LOG_BYTES = 16 << 20
_BACKLOG_PATIENCE = 4  # While there is a backlog, the log may grow this many times larger before a snapshot.
_OLDEST_SNAPSHOT_SECONDS = 12 * 3600  # So that what is forgotten or expired leaves the topics within a day.


class Mark(msgspec.Struct, frozen=True):
    """The position record. Only the partition's owner writes it, and always in a transaction."""

    snapshot: Snapshot | None = None
    emitted_to: int = 0  # The changes that the input before this offset makes have been sent.


class Place(msgspec.Struct, frozen=True):
    """Where a saved table stands. It is written in one batch with the table."""

    model: str
    partition: Partition
    position: int = 0
    bytes_read: int = 0
    unfinished: Unfinished = {}


class _Folded(NamedTuple, Generic[Table]):
    table: Table
    place: Place
    outputs: list[Record]


class TableTask(Task, Generic[Table]):
    message: ClassVar[Any]
    emits: ClassVar[bool]

    def __init__(self, context: Context, partition: Partition) -> None:
        super().__init__(context, partition)
        self.table: Table | None = None
        self._store: Store | None = None
        self._place = Place(context.identity.id, partition)
        self._damage: Damaged | None = None
        self._uploading: asyncio.Task[Snapshot] | None = None

    @abstractmethod
    def load(self, version: Version) -> Table: ...

    @abstractmethod
    def fold(self, table: Table, messages: list[Any], store: Store) -> tuple[Table, list[CountMessage]]: ...

    @property
    def path(self) -> Path:
        return self.context.state / f"{self.stage}-{self.partition.number}"

    async def open(self, reader: Log, opened: AsyncExitStack) -> None:
        fencing = Sender(self.context.connection, f"{self.partition.topic}-{self.partition.number}")
        self._sender = await opened.enter_async_context(fencing)
        self._mark = mark = await self._read_mark(reader)  # Only now can nobody else change it.
        opened.push_async_callback(self._abandon_upload)

        start, end = await reader.bounds(self.partition)
        earliest = mark.snapshot.position if mark.snapshot else 0
        if start > earliest or end < max(earliest, mark.emitted_to):
            raise CooccurError(
                f"the topic has lost records: it holds offsets {start} to {end}, and the model needs {earliest} to "
                f"{max(earliest, mark.emitted_to)} and on. Run reset, then restore a backup or replay"
            )
        await self.compute(self._open_local)
        if self._store is None or not earliest <= self._place.position <= (mark.emitted_to if self.emits else end):
            await self._rebuild(reader)
        self.position = self._place.position

    async def _read_mark(self, reader: Log) -> Mark:
        partition = positions_of(self.partition)
        start, end = await reader.bounds(partition)
        for tail in 32, end:
            if values := [record.value async for record in reader.read(partition, max(start, end - tail), end)]:
                return unpack(values[-1], Mark)
        return Mark()

    def _open_local(self) -> None:
        """Leaves no store open if the directory is damaged."""
        if self._store is not None or self._damage is not None:
            return
        try:
            self._store = Store(self.path)
            self._store.finish_erasing()
            self._adopt(self._store.version)
        except (Damaged, msgspec.DecodeError) as error:
            log.warning("%s; rebuilding it from Kafka", error)
            self._close_local()

    def _adopt(self, version: Version) -> None:
        empty = Place(self.context.identity.id, self.partition)
        place = unpack(version.notes["place"], Place) if "place" in version.notes else empty
        if (place.model, place.partition) != (empty.model, empty.partition):
            raise CooccurError(f"{self.path} belongs to another model or partition; move it away")
        self.table, self._place = self.load(version), place

    async def _rebuild(self, reader: Log) -> None:
        self.catch_up_again()
        store, version = await self.compute(self._wipe), Version()
        if snapshot := self._mark.snapshot:
            log.info("restoring %s from its snapshot", self.partition)
            version = await snapshots.download(reader, snapshots_of(self.partition), snapshot, store)
            await self.compute(store.save, version, False)
        await self.compute(self._adopt, version)

    def _wipe(self) -> Store:
        self._close_local()
        # Renamed first, so that a crash cannot leave half a database under the real name.
        discarded = self.path.with_name(f"{self.path.name}-discarded")
        shutil.rmtree(discarded, ignore_errors=True)
        if self.path.exists():
            shutil.rmtree(self.path.rename(discarded))
        self._store, self._damage = Store(self.path), None
        return self._store

    async def process(self, fetched: Fetched) -> None:
        folded = await self.compute(self._fold, fetched)
        if self.emits and folded.place.position > self._mark.emitted_to:
            await self._commit(folded.outputs, Mark(self._mark.snapshot, folded.place.position))
        await self.compute(self._save, folded)
        self.position = folded.place.position

    def _fold(self, fetched: Fetched) -> _Folded[Table]:
        assert self.table is not None and self._store is not None
        records, end = fetched.records()
        # An earlier owner sent these changes. Its batches may have been cut elsewhere, and gave the same sessions.
        if is_silent := self.emits and fetched.start < self._mark.emitted_to:
            end = min(end, self._mark.emitted_to)
            records = [record for record in records if record.offset < end]
        messages, unfinished = messages_in(records, self._place.unfinished, self.message, self.partition.topic)
        table, told = self.fold(self.table, messages, self._store)

        every = [Partition(self.context.topics.pairs, number) for number in range(self.context.identity.partitions)]
        outputs = [] if is_silent else [record for message in told for record in records_of(message, every)]
        bytes_read = self._place.bytes_read + len(fetched.data)
        place = msgspec.structs.replace(self._place, position=end, bytes_read=bytes_read, unfinished=unfinished)
        return _Folded(table, place, outputs)

    async def _commit(self, outputs: list[Record], mark: Mark) -> None:
        await self._sender.commit([Record(positions_of(self.partition), b"mark", pack(mark)), *outputs])
        self._mark = mark

    def _save(self, folded: _Folded[Table]) -> None:
        assert self.table is not None and self._store is not None
        erasing = folded.table.totals.erasures > self.table.totals.erasures
        self._store.save(folded.table.version | Version(notes={"place": pack(folded.place)}), False, erasing)
        self.table, self._place = folded.table, folded.place
        self._store.finish_erasing()

    async def between_batches(self, is_caught_up: bool) -> None:
        if self._damage:
            raise self._damage
        assert self.table is not None and self._store is not None
        if self._uploading is None and self._snapshot_is_due(self.table, self._store.version, is_caught_up):
            place, to = self._place, snapshots_of(self.partition)
            stands = place.position, place.bytes_read, self.table.totals.erasures
            uploading = snapshots.upload(self.context.connection, to, self._store.version, *stands)
            self._uploading = asyncio.create_task(uploading)
        elif self._uploading is not None and self._uploading.done():
            snapshot, self._uploading = self._uploading.result(), None
            await self._commit([], Mark(snapshot, self._mark.emitted_to))
            await self._trim(snapshot)

    def _snapshot_is_due(self, table: Table, version: Version, is_caught_up: bool) -> bool:
        last, place = self._mark.snapshot, self._place
        if place.position == (last.position if last else 0):
            return False
        if last is None or time.time() - last.taken_at > _OLDEST_SNAPSHOT_SECONDS:
            return True
        if is_caught_up and table.totals.erasures > last.erasures:
            return True
        usual = max(_LEAST_LOG_BYTES, version.nbytes) * (1 if is_caught_up else _BACKLOG_PATIENCE)
        return place.bytes_read - last.bytes_read >= (self.context.snapshot_bytes or usual)

    async def _trim(self, snapshot: Snapshot) -> None:
        try:
            async with Log(self.context.connection) as trimmer:
                await trimmer.trim(self.partition, snapshot.position)
                await trimmer.trim(snapshots_of(self.partition), snapshot.start)
        except BROKER_ERRORS as error:
            log.warning("could not trim %s, which grows until a later trim: %s", self.partition, describe(error))

    async def _abandon_upload(self) -> None:
        uploading, self._uploading = self._uploading, None
        if uploading:
            await stop(uploading)

    def found_damage(self, damage: Damaged) -> None:
        """From any thread."""
        if self._damage is None:
            log.warning("%s; rebuilding it from Kafka", damage)
        self._damage = damage
        self.catch_up_again()

    async def recover(self, error: Exception) -> None:
        if isinstance(error, Damaged):
            self.found_damage(error)
        # While only the broker is away, the last saved table goes on answering.
        if self.table is None or not isinstance(error, BROKER_ERRORS):
            await self.close()

    async def close(self) -> None:
        self.catch_up_again()
        await self.compute(self._close_local)

    def _close_local(self) -> None:
        store, self._store, self.table = self._store, None, None
        if store:
            store.close()


class SessionTask(TableTask[SessionTable]):
    stage, message, emits = "sessions", SessionMessage, True

    def load(self, version: Version) -> SessionTable:
        return SessionTable.load(version, self.context.identity)

    def fold(self, table: SessionTable, messages: list[Any], store: Store) -> tuple[SessionTable, list[CountMessage]]:
        return table.fold(messages, store.write_run)


class CountTask(TableTask[CountTable]):
    stage, message, emits = "counts", CountMessage, False

    def load(self, version: Version) -> CountTable:
        return CountTable.load(version, self.partition.number, self.context.identity.partitions)

    def fold(self, table: CountTable, messages: list[Any], store: Store) -> tuple[CountTable, list[CountMessage]]:
        return table.fold(messages, store.write_run), []
