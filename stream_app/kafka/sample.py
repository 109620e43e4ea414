"""Look at topics without joining a group or changing anything."""

import asyncio
from collections.abc import Sequence
from typing import NamedTuple

from stream_app.errors import CooccurError
from stream_app.kafka.admin import Admin
from stream_app.kafka.connection import Connection
from stream_app.kafka.feeder import explained
from stream_app.kafka.log import Log, Partition


class Sample(NamedTuple):
    values: list[bytes | None]
    timestamps: list[int]
    total_records: int  # by offsets, so too high for a compacted or transactional topic


def sample_topic(broker: str, topics: Sequence[str], most: int) -> Sample:
    """The newest records of every partition, about `most` in all."""
    connection = Connection.to(broker)
    with explained(connection):
        return asyncio.run(_sample(connection, topics, most))


async def _sample(connection: Connection, topics: Sequence[str], most: int) -> Sample:
    await connection.check()
    async with Admin(connection) as admin, Log(connection) as log:
        shapes = await admin.describe(topics)
        if missing := sorted(set(topics) - shapes.keys()):
            raise CooccurError(f"there is no topic {missing[0]} at {connection.brokers}")
        partitions = [Partition(topic, number) for topic, shape in shapes.items() for number in range(shape.partitions)]
        bounds = {partition: await log.bounds(partition) for partition in partitions}
        sample = Sample([], [], sum(end - start for start, end in bounds.values()))
        for partition, (start, end) in bounds.items():
            position = max(start, end - -(-most * (end - start) // max(1, sample.total_records)))
            while position < end:
                records, reached = (await log.fetch(partition, position, 4 << 20, 0)).records()
                sample.values.extend(record.value for record in records)
                sample.timestamps.extend(record.timestamp for record in records)
                position = reached if reached > position else end  # The rest is behind an open transaction.
        return sample
