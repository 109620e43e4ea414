"""Key by user: put clicks and commands on the APP-clicks partitions that they concern."""

import asyncio
import secrets
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from stream_app.core.clicks import DAY, EARLIEST_TIME, Clicks
from stream_app.core.forgotten import seed_of
from stream_app.core.messages import Advance, Describe, Hide, SessionMessage
from stream_app.kafka.connection import DEADLINE_SECONDS, Connection
from stream_app.kafka.log import Partition
from stream_app.kafka.records import RECORD_BYTES, Record, records_of
from stream_app.kafka.sender import Sender
from stream_app.kafka.topics import Topics
from stream_app.settings import Identity

_PACKING_BYTES = 1000  # at most what packing adds to the arrays of a batch of clicks


class Routed(NamedTuple):
    records: list[Record]  # Each is whole, and a repeat changes nothing: at least once is enough.
    spanning: list[Record]  # the parts of commands too large for one record
    newest: int


class Publisher:
    def __init__(self, connection: Connection, topics: Topics, identity: Identity) -> None:
        self._connection, self._topics, self._identity = connection, topics, identity
        self._partitions = [Partition(topics.clicks, number) for number in range(identity.partitions)]
        self._sender: Sender | None = None
        self._sending, self._announced = asyncio.Lock(), EARLIEST_TIME

    def route(self, messages: Sequence[SessionMessage]) -> Routed:
        """The computing half of publishing; it can run on any thread."""
        batches = [message for message in messages if isinstance(message, Clicks) and len(message)]
        commands = [message for message in messages if not isinstance(message, Clicks)]
        newest = max((int(batch.time.max()) for batch in batches), default=EARLIEST_TIME)
        if self._identity.settings.keep_days is not None and newest // DAY > self._announced // DAY:
            commands.append(Advance(newest))
        routed = Routed([record for batch in batches for record in self._by_user(batch)], [], newest)
        for command in commands:
            # What every count partition must see in one order goes through one session partition.
            partitions = self._partitions[:1] if isinstance(command, Hide | Describe) else self._partitions
            records = records_of(command, partitions)
            (routed.spanning if len(records) > len(partitions) else routed.records).extend(records)
        return routed

    def _by_user(self, clicks: Clicks) -> list[Record]:
        owners = (clicks.users.hashes(seed_of(self._identity.key)) % len(self._partitions)).astype(np.uint8)[
            clicks.user
        ]
        ends = np.cumsum(np.bincount(owners, minlength=len(self._partitions)))
        shares = np.split(np.argsort(owners, kind="stable"), ends[:-1])
        return [
            record
            for partition, share in zip(self._partitions, shares, strict=True)
            if len(share)
            for piece in clicks.take(share).cut(RECORD_BYTES - _PACKING_BYTES)
            for record in records_of(piece, [partition])
        ]

    async def send(self, routed: Routed) -> None:
        if routed.spanning:
            # Nobody will fence this id, so after a crash its partitions wait until the transaction times out.
            name = f"{self._topics.app}-command-{secrets.token_hex(8)}"
            async with Sender(self._connection, name, DEADLINE_SECONDS) as sender:
                await sender.commit(routed.spanning)
        async with self._sending:
            try:
                if self._sender is None:
                    self._sender = await Sender(self._connection).__aenter__()
                await self._sender.send(routed.records)
            except BaseException:
                await self.close()
                raise
        self._announced = max(self._announced, routed.newest)

    async def close(self) -> None:
        sender, self._sender = self._sender, None
        if sender:
            await sender.close()
