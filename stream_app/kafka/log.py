"""Read partitions by offset, a whole fetch at a time.

aiokafka's consumer builds an object for every record, which costs more than all the counting, and keeps a position of
its own. So this asks the broker directly, and leaves only the decoding to aiokafka.
"""

import asyncio
from collections import defaultdict, deque
from collections.abc import AsyncIterator, Iterable, Iterator
from dataclasses import dataclass
from itertools import chain
from typing import Any, NamedTuple, Self

from aiokafka import TopicPartition, errors
from aiokafka.protocol.admin import DeleteRecordsRequest
from aiokafka.protocol.fetch import FetchRequest
from aiokafka.protocol.offset import OffsetRequest
from aiokafka.record.control_record import ABORT_MARKER, ControlRecord
from aiokafka.record.memory_records import MemoryRecords

from stream_app.kafka.connection import DEADLINE_SECONDS, Connection, raise_for

_CONSUMER, _READ_UNCOMMITTED, _READ_COMMITTED = -1, 0, 1
_LATEST, _EARLIEST = -1, -2


class Partition(NamedTuple):
    topic: str
    number: int

    def __str__(self) -> str:
        return f"{self.topic}[{self.number}]"


@dataclass(frozen=True)
class Fetched:
    """One reply, still encoded."""

    start: int
    data: bytes
    aborted: list[tuple[int, int]]  # the producer and first offset of each aborted transaction
    stable_end: int  # where the first open transaction starts
    log_end: int

    def batches(self) -> Iterator[tuple[Iterable[Any], int]]:
        """The committed records of each of the producers' batches, and the offset after it."""
        encoded, aborting = MemoryRecords(self.data), set()
        aborted = deque(sorted(self.aborted, key=lambda transaction: transaction[1]))
        is_first = True
        while encoded.has_next():
            batch = encoded.next_batch()
            if not batch.validate_crc():
                raise errors.CorruptRecordException(f"a checksum differs after offset {self.start}")
            end = batch.next_offset
            while aborted and aborted[0][1] < end:
                aborting.add(aborted.popleft()[0])
            if batch.is_control_batch:
                # Compaction can leave a marker's batch with no record in it.
                if any(ControlRecord.parse(marker.key) == ABORT_MARKER for marker in batch):
                    aborting.discard(batch.producer_id)
                yield (), end
            elif aborting and batch.is_transactional and batch.producer_id in aborting:
                yield (), end
            else:
                yield (record for record in batch if record.offset >= self.start) if is_first else batch, end
            is_first = False

    def records(self) -> tuple[list[Any], int]:
        """Every committed record, and the offset to fetch next."""
        batches = [(list(records), end) for records, end in self.batches()]
        return list(chain.from_iterable(records for records, _ in batches)), batches[-1][1] if batches else self.start


class Log:
    """A broker answers a connection's requests in order, so a reader that waits for records needs a Log of its own."""

    def __init__(self, connection: Connection) -> None:
        self._client, self._is_started = connection.client(), False

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def close(self) -> None:
        await self._client.close()

    async def fetch(self, partition: Partition, start: int, most_bytes: int, wait_seconds: float) -> Fetched:
        wanted = [(partition.topic, [(partition.number, start, most_bytes)])]
        request = FetchRequest(int(1000 * wait_seconds), 1, most_bytes, _READ_COMMITTED, wanted)
        async with asyncio.timeout(DEADLINE_SECONDS):
            reply = await self._client.send(await self._leader(partition), request)
        _, code, log_end, stable_end, _, aborted, *_, data = reply.topics[0][1][0]
        self._check(code, partition)
        return Fetched(start, data or b"", aborted or [], stable_end, log_end)

    async def read(self, partition: Partition, start: int, end: int) -> AsyncIterator[Any]:
        """The committed records from `start` to before `end`. It waits for open transactions among them."""
        idle_fetches = 0
        while start < end:
            records, reached = (await self.fetch(partition, start, 4 << 20, 1)).records()
            if (idle_fetches := idle_fetches + 1 if reached == start else 0) > DEADLINE_SECONDS:
                raise TimeoutError
            start = reached
            for record in records:
                if record.offset < end:
                    yield record

    async def bounds(self, partition: Partition) -> tuple[int, int]:
        return (await self._offsets([partition], _EARLIEST))[partition], (await self.ends([partition]))[partition]

    async def ends(self, partitions: Iterable[Partition]) -> dict[Partition, int]:
        """High watermarks. The last stable offset can trail a commit that has finished."""
        return await self._offsets(partitions, _LATEST)

    async def trim(self, partition: Partition, before: int) -> None:
        request = DeleteRecordsRequest([(partition.topic, [(partition.number, before)])], 1000 * DEADLINE_SECONDS)
        async with asyncio.timeout(DEADLINE_SECONDS):
            reply = await self._client.send(await self._leader(partition), request)
        self._check(reply.topics[0][1][0][2], partition)

    async def _offsets(self, partitions: Iterable[Partition], which: int) -> dict[Partition, int]:
        by_leader: dict[int, dict[str, list[tuple[int, int]]]] = defaultdict(lambda: defaultdict(list))
        offsets = {}
        async with asyncio.timeout(DEADLINE_SECONDS):
            for partition in partitions:
                by_leader[await self._leader(partition)][partition.topic].append((partition.number, which))
            for leader, wanted in by_leader.items():
                request = OffsetRequest(_CONSUMER, _READ_UNCOMMITTED, list(wanted.items()))
                for topic, answers in (await self._client.send(leader, request)).topics:
                    for number, code, _, offset, *_ in answers:
                        self._check(code, Partition(topic, number))
                        offsets[Partition(topic, number)] = offset
        return offsets

    async def _leader(self, partition: Partition) -> int:
        if not self._is_started:
            await self._client.bootstrap()
            self._is_started = True
        await self._client.add_topic(partition.topic)
        for _ in range(10):  # A new topic takes a moment to reach every broker.
            leader: int | None = self._client.cluster.leader_for_partition(TopicPartition(*partition))
            if leader is not None and leader >= 0:
                return leader
            await asyncio.sleep(0.05)
            await self._client.force_metadata_update()
        raise errors.LeaderNotAvailableError(str(partition))

    def _check(self, code: int, partition: Partition) -> None:
        if code:
            self._client.force_metadata_update()
        raise_for(code, partition)
