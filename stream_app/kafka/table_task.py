"""The commit and restore protocol. docs/crashes.md walks through a crash at each step.

A table partition's state is its snapshot plus the rest of its input topic.
"""

import asyncio
import logging
import time
from abc import abstractmethod
from contextlib import AsyncExitStack
from typing import Any, ClassVar, Generic

import msgspec

from stream_app.codec import pack, unpack
from stream_app.core.messages import CountMessage, SessionMessage
from stream_app.errors import CooccurError, Damaged
from stream_app.kafka import snapshots
from stream_app.kafka.aiokafka_fixes import BROKER_ERRORS
from stream_app.kafka.connection import describe
from stream_app.kafka.local_copy import LocalCopy, Place, Table
from stream_app.kafka.log import Fetched, Log, Partition
from stream_app.kafka.records import Record, messages_in, records_of
from stream_app.kafka.sender import Sender
from stream_app.kafka.snapshots import Snapshot
from stream_app.kafka.task import Context, Task, stop
from stream_app.kafka.topics import positions_of, snapshots_of
from stream_app.store.database import Store, Version
from stream_app.tables.counts import CountTable
from stream_app.tables.sessions import SessionTable

log = logging.getLogger(__name__)

_LEAST_LOG_BYTES = 16 << 20
_BACKLOG_PATIENCE = 4  # While there is a backlog, the log may grow this many times larger before a snapshot.
_OLDEST_SNAPSHOT_SECONDS = 12 * 3600  # So that what is forgotten or expired leaves the topics within a day.


class Mark(msgspec.Struct, frozen=True):
    """The position record. Only the partition's owner writes it, and always in a transaction."""

    snapshot: Snapshot | None = None
    emitted_to: int = 0  # The changes that the input before this offset makes have been sent.


class TableTask(Task, Generic[Table]):
    message: ClassVar[Any]
    emits: ClassVar[bool]

    def __init__(self, context: Context, partition: Partition) -> None:
        super().__init__(context, partition)
        path, start = context.state / self.directory_name(partition.number), Place(context.identity.id, partition)
        self.local: LocalCopy[Table] = LocalCopy(path, start, self.load)
        self._uploading: asyncio.Task[Snapshot] | None = None

    @classmethod
    def directory_name(cls, number: int | str) -> str:
        return f"{cls.stage}-{number}"

    @abstractmethod
    def load(self, version: Version) -> Table: ...

    @abstractmethod
    def fold(self, table: Table, messages: list[Any], store: Store) -> tuple[Table, list[CountMessage]]: ...

    # Opening: fence, read the position record, and find state that agrees with it.

    async def open(self, reader: Log, opened: AsyncExitStack) -> None:
        fencing = Sender(self.context.connection, f"{self.partition.topic}-{self.partition.number}")
        self._sender = await opened.enter_async_context(fencing)
        opened.push_async_callback(self._abandon_upload)

        # In this order, so that a next owner's trim or commit meanwhile is not taken for a loss.
        start, _ = await reader.bounds(self.partition)
        self._mark = mark = await self._read_mark(reader)
        _, end = await reader.bounds(self.partition)
        earliest = mark.snapshot.position if mark.snapshot else 0
        if start > earliest or end < max(earliest, mark.emitted_to):
            raise CooccurError(
                f"the topic has lost records: it holds offsets {start} to {end}, and the model needs {earliest} to "
                f"{max(earliest, mark.emitted_to)} and on. Run reset, then restore a backup or replay"
            )

        await self.compute(self.local.open)
        latest = mark.emitted_to if self.emits else end
        if self.local.table is None or not earliest <= self.local.place.position <= latest:
            await self._rebuild(reader)
        self.position = self.local.place.position

    async def _read_mark(self, reader: Log) -> Mark:
        partition = positions_of(self.partition)
        start, end = await reader.bounds(partition)
        for tail in 32, end:
            if values := [record.value async for record in reader.read(partition, max(start, end - tail), end)]:
                return unpack(values[-1], Mark)
        return Mark()

    async def _rebuild(self, reader: Log) -> None:
        self.catch_up_again()
        await self.compute(self.local.wipe)
        version = Version()
        if snapshot := self._mark.snapshot:
            log.info("restoring %s from its snapshot", self.partition)
            version = await snapshots.download(reader, snapshots_of(self.partition), snapshot, self.local.store)
        await self.compute(self.local.restore, version)

    # A batch: fold, commit to Kafka, and only then save.

    async def process(self, fetched: Fetched) -> None:
        table, place, outputs = await self.compute(self._fold, fetched)
        if self.emits and place.position > self._mark.emitted_to:
            await self._commit(outputs, Mark(self._mark.snapshot, place.position))
        await self.compute(self.local.save, table, place)
        self.position = place.position

    def _fold(self, fetched: Fetched) -> tuple[Table, Place, list[Record]]:
        table, place = self.local.table, self.local.place
        assert table is not None
        records, end = fetched.records()
        # An earlier owner sent these changes. Its batches may have been cut elsewhere, and gave the same sessions.
        if is_silent := self.emits and fetched.start < self._mark.emitted_to:
            end = min(end, self._mark.emitted_to)
            records = [record for record in records if record.offset < end]
        messages, unfinished = messages_in(records, place.unfinished, self.message, self.partition.topic)
        table, told = self.fold(table, messages, self.local.store)

        every = [Partition(self.context.topics.pairs, number) for number in range(self.context.identity.partitions)]
        outputs = [] if is_silent else [record for message in told for record in records_of(message, every)]
        return (
            table,
            Place(place.model, place.partition, end, place.bytes_read + len(fetched.data), unfinished),
            outputs,
        )

    async def _commit(self, outputs: list[Record], mark: Mark) -> None:
        await self._sender.commit([Record(positions_of(self.partition), b"mark", pack(mark)), *outputs])
        self._mark = mark

    # A snapshot: upload while batches go on, name it in the position record, and only then trim.

    async def between_batches(self, is_caught_up: bool) -> None:
        if self.local.damage:
            raise self.local.damage
        table, place, version = self.local.table, self.local.place, self.local.store.version
        assert table is not None
        if self._uploading is None and self._snapshot_is_due(table, version, is_caught_up):
            stands = place.position, place.bytes_read, table.totals.erasures
            uploading = snapshots.upload(self.context.connection, snapshots_of(self.partition), version, *stands)
            self._uploading = asyncio.create_task(uploading)
        elif self._uploading is not None and self._uploading.done():
            snapshot, self._uploading = self._uploading.result(), None
            await self._commit([], Mark(snapshot, self._mark.emitted_to))
            await self._trim(snapshot)

    def _snapshot_is_due(self, table: Table, version: Version, is_caught_up: bool) -> bool:
        last, place = self._mark.snapshot, self.local.place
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
            if self.context.may_complain("trim"):
                log.warning("could not trim %s, which grows until a later trim: %s", self.partition, describe(error))

    async def _abandon_upload(self) -> None:
        uploading, self._uploading = self._uploading, None
        if uploading:
            await stop(uploading)

    # An error: drop what is unsaved, and open again.

    def found_damage(self, damage: Damaged) -> None:
        """From any thread."""
        self.local.condemn(damage)
        self.catch_up_again()

    async def recover(self, error: Exception) -> bool:
        if isinstance(error, Damaged) and self.local.table is not None:
            self.found_damage(error)
            await self.close()
            return True
        # While only the broker is away, the last saved table goes on answering.
        if self.local.table is None or self.local.damage or not isinstance(error, BROKER_ERRORS):
            await self.close()
        return False

    async def close(self) -> None:
        self.catch_up_again()
        await self.compute(self.local.close)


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
