"""An app's own topics: their names, their creation around the model record, and their deletion."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

import msgspec

from stream_app.errors import CooccurError
from stream_app.kafka.admin import Admin
from stream_app.kafka.connection import Connection
from stream_app.kafka.log import Log, Partition
from stream_app.kafka.records import Record
from stream_app.kafka.sender import Sender
from stream_app.settings import DEFAULT_PARTITIONS, Identity, Wanted, check_format

_MODEL, _COMPLETE = b"cooccur model", b"cooccur topics created"

# Only a trim after a snapshot may remove a record. Short segments let the broker free the disk soon after one.
_KEPT = {
    "cleanup.policy": "delete",
    "retention.ms": "-1",
    "retention.bytes": "-1",
    "segment.bytes": str(64 << 20),
    "segment.ms": str(6 * 3600 * 1000),
    "max.message.bytes": str(1 << 20),
    "unclean.leader.election.enable": "false",
}
_COMPACTED = _KEPT | {"cleanup.policy": "compact", "segment.bytes": str(8 << 20)}


@dataclass(frozen=True)
class Topics:
    app: str

    def __post_init__(self) -> None:
        if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9._-]{0,199}", self.app):
            raise CooccurError(f"--app takes letters, digits, '.', '_' and '-'; got {self.app!r}")

    @property
    def model(self) -> str:
        return f"{self.app}-model"

    @property
    def clicks(self) -> str:
        return f"{self.app}-clicks"

    @property
    def pairs(self) -> str:
        return f"{self.app}-pairs"

    @property
    def partitioned(self) -> dict[str, dict[str, str]]:
        """Every topic but the model's, with its configuration."""
        kinds = (("", _KEPT), ("-snapshots", _KEPT), ("-positions", _COMPACTED))
        return {topic + suffix: config for topic in (self.clicks, self.pairs) for suffix, config in kinds}

    @property
    def every(self) -> list[str]:
        return [*self.partitioned, self.model]


def snapshots_of(partition: Partition) -> Partition:
    return Partition(f"{partition.topic}-snapshots", partition.number)


def positions_of(partition: Partition) -> Partition:
    return Partition(f"{partition.topic}-positions", partition.number)


class _Format(msgspec.Struct):
    format: int


class App:
    """Any number of processes may create an app at once: the first model record to be written wins."""

    def __init__(self, connection: Connection, admin: Admin, topics: Topics) -> None:
        self._connection, self._admin, self._topics = connection, admin, topics
        self._partition = Partition(topics.model, 0)

    async def identity(self) -> Identity | None:
        return (await self._read())[0]

    async def join(self, wanted: Wanted, partitions: int | None) -> Identity:
        """The app's model, which is created if there is none."""
        existing = await self.identity()
        identity = await self.establish(existing or Identity.create(wanted.settle(), partitions or DEFAULT_PARTITIONS))
        wanted.settle(identity.settings)
        if partitions not in (None, identity.partitions):
            raise CooccurError(
                f"{self._topics.app} was created with --partitions {identity.partitions}, and cannot change to "
                f"{partitions}. To repartition, run backup, and restore into a new --app."
            )
        return identity

    async def establish(self, proposed: Identity) -> Identity:
        """Returns the model that won, with all its topics in place."""
        # Listed before the record is read, since the record is written before they are created.
        present = await self._admin.describe(self._topics.partitioned)
        identity, is_complete = await self._read()
        if identity is None:
            if present:
                raise self._not_ours(min(present))
            await self._admin.create({self._topics.model: _KEPT}, partitions=1)
            await self._write(_MODEL, msgspec.json.encode(proposed))
            identity, is_complete = await self._read()
            assert identity is not None
        if not is_complete:
            replicas = (await self._admin.describe([self._topics.model], wait=True))[self._topics.model].replicas
            durable = {"min.insync.replicas": "2"} if replicas >= 3 else {}
            configs = {topic: config | durable for topic, config in self._topics.partitioned.items()}
            await self._admin.create(configs, identity.partitions, replicas)
            await self._write(_COMPLETE, b"")
        await self._check_topics(identity)
        return identity

    async def _check_topics(self, identity: Identity) -> None:
        present = await self._admin.describe(self._topics.partitioned, wait=True)
        for topic in self._topics.partitioned:
            if topic not in present or present[topic].partitions != identity.partitions:
                fault = f"no longer has {identity.partitions} partitions" if topic in present else "has been deleted"
                raise CooccurError(f"the internal topic {topic} {fault}; run reset, then restore a backup or replay")

    async def check_sources(self, sources: Iterable[str]) -> None:
        present = await self._admin.describe(sources)
        for topic in sources:
            if topic in self._topics.every:
                raise self._not_ours(topic)
            if topic not in present:
                raise CooccurError(
                    f"there is no topic {topic} at {self._connection.brokers}; create it, or check --topic"
                )

    async def reset(self, really: bool) -> list[str]:
        """Returns the topics that are, or would be, deleted."""
        if await self.identity() is None:
            raise CooccurError(f"there is no app {self._topics.app} at {self._connection.brokers}")
        if workers := await self._admin.count_members(self._topics.app):
            raise CooccurError(
                f"{self._topics.app} still has workers ({workers}); stop them first. "
                "One that was killed counts until its --group-timeout has passed."
            )
        present = list(await self._admin.describe(self._topics.partitioned))
        if really:
            await self._admin.delete_group(self._topics.app)
            await self._admin.delete(present)
            await self._admin.delete([self._topics.model])  # Last: it is what shows that the others are ours.
        return [*present, self._topics.model]

    async def _read(self) -> tuple[Identity | None, bool]:
        """The model, and whether its topics have all been created."""
        if not await self._admin.describe([self._topics.model]):
            return None, False
        records = []
        async with Log(self._connection) as log:
            async for record in log.read(self._partition, *await log.bounds(self._partition)):
                if record.key not in (_MODEL, _COMPLETE):
                    raise self._not_ours(self._topics.model)
                records.append(record)
        if not records:
            return None, False
        check_format(msgspec.json.decode(records[0].value, type=_Format).format, f"the app {self._topics.app}")
        return msgspec.json.decode(records[0].value, type=Identity), any(record.key == _COMPLETE for record in records)

    async def _write(self, key: bytes, value: bytes) -> None:
        async with Sender(self._connection) as sender:
            await sender.send([Record(self._partition, key, value)])

    def _not_ours(self, topic: str) -> CooccurError:
        return CooccurError(f"--app {self._topics.app} needs the topic name {topic} for itself; choose another --app")
