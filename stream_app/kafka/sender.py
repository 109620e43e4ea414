"""A producer whose calls end, and whose every send is checked. After an error, close it and start another."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from typing import Self

from aiokafka import AIOKafkaProducer, errors

from stream_app.kafka.connection import DEADLINE_SECONDS, NO_BROKER_YET, Connection
from stream_app.kafka.records import Record

_RECORDS_IN_FLIGHT = 32


class Sender:
    def __init__(self, connection: Connection, transactional_id: str | None = None, seconds: int = 120) -> None:
        """The broker aborts a transaction that has been open for `seconds`."""
        self._producer = AIOKafkaProducer(
            **connection.arguments,
            enable_idempotence=True,
            transactional_id=transactional_id,
            transaction_timeout_ms=1000 * seconds,
            retry_backoff_ms=20,
        )

    async def __aenter__(self) -> Self:
        """With a transactional id, this fences every earlier holder of it and ends their open transaction."""
        try:
            async with asyncio.timeout(DEADLINE_SECONDS):
                await self._producer.start()
        except BaseException as error:
            await self.close()
            if isinstance(error, AssertionError) and not self._producer.client.cluster.brokers():
                raise errors.NoBrokersAvailable(NO_BROKER_YET) from None
            raise
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def close(self) -> None:
        """Without flushing, which would never end while the broker is down."""
        for part in self._producer._sender, self._producer.client:
            with suppress(Exception, asyncio.CancelledError):
                await asyncio.wait_for(part.close(), 2)
        self._producer._closed = True

    async def send(self, records: Sequence[Record]) -> list[int]:
        """Returns their offsets, once every in-sync replica has them."""
        offsets = []
        for start in range(0, len(records), _RECORDS_IN_FLIGHT):
            async with asyncio.timeout(DEADLINE_SECONDS):
                sent = [
                    await self._producer.send(partition.topic, value, key, partition.number)
                    for partition, key, value in records[start : start + _RECORDS_IN_FLIGHT]
                ]
                offsets += [stored.offset for stored in await asyncio.gather(*sent)]
        return offsets

    async def commit(self, records: Sequence[Record]) -> None:
        """All or none. If it raises, which of the two is unknown."""
        async with asyncio.timeout(DEADLINE_SECONDS):
            await self._producer.begin_transaction()
        try:
            await self.send(records)  # aiokafka would commit even after a failed send.
        except errors.IllegalOperation:  # It says only "not in transaction" if it was fenced between two sends.
            raise errors.ProducerFenced from None
        async with asyncio.timeout(DEADLINE_SECONDS):
            await self._producer.commit_transaction()
