"""Requests about topics and groups. aiokafka's admin client cannot leave replication to the broker, and its look-ups
create the topics that they ask about."""

import asyncio
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple, Self

from aiokafka import errors
from aiokafka.client import CoordinationType
from aiokafka.protocol.admin import (
    CreateTopicsRequest,
    DeleteGroupsRequest,
    DeleteTopicsRequest,
    DescribeGroupsRequest,
)
from aiokafka.protocol.commit import OffsetCommitRequest, OffsetFetchRequest
from aiokafka.protocol.metadata import MetadataRequest

from stream_app.errors import CooccurError
from stream_app.kafka.aiokafka_fixes import BROKER_ERRORS
from stream_app.kafka.connection import DEADLINE_SECONDS, NO_BROKER_YET, Connection, raise_for
from stream_app.kafka.log import Partition

_BROKERS_DEFAULT = -1
_TIMEOUT_MS = 1000 * DEADLINE_SECONDS
_ATTEMPTS, _PAUSE_SECONDS = 50, 0.1


class Shape(NamedTuple):
    partitions: int
    replicas: int


class Member(NamedTuple):
    group: str
    generation: int
    id: str


class Admin:
    def __init__(self, connection: Connection) -> None:
        self._client = connection.client()
        self._committing_to: int | None = None  # the coordinator, while it takes commits

    async def __aenter__(self) -> Self:
        await self._client.bootstrap()
        if not self._client.cluster.brokers():
            await self._client.close()
            raise errors.NoBrokersAvailable(NO_BROKER_YET)
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._client.close()

    async def _send(self, request: Any, node: int | None = None) -> Any:
        try:
            return await self._client.send(self._client.get_random_node() if node is None else node, request)
        except errors.KafkaError:
            self._client.force_metadata_update()  # That broker may be gone.
            raise

    async def describe(self, topics: Iterable[str], wait: bool = False) -> dict[str, Shape]:
        """Those that exist. `wait` allows a while for new ones to reach the broker that is asked."""
        names, shapes = list(topics), {}
        for _ in range(_ATTEMPTS):
            for code, name, _, partitions in (await self._send(MetadataRequest(names, False))).topics:
                if code == errors.TopicAuthorizationFailedError.errno:
                    raise CooccurError(f"this login may not use the topic {name}; docs/runbook.md lists the ACLs")
                if partitions:
                    shapes[name] = Shape(len(partitions), len(partitions[0][3]))
            if len(shapes) == len(names) or not wait:
                break
            await asyncio.sleep(_PAUSE_SECONDS)
        return shapes

    async def create(
        self, configs: Mapping[str, Mapping[str, str]], partitions: int, replicas: int = _BROKERS_DEFAULT
    ) -> None:
        """A topic that exists already is left as it is."""
        topics: list[Any] = [(name, partitions, replicas, [], list(config.items())) for name, config in configs.items()]
        reply = await self._send(CreateTopicsRequest(topics, _TIMEOUT_MS, False), self._controller)
        for name, code, message in reply.topic_errors:
            if code not in (0, errors.TopicAlreadyExistsError.errno):
                raise CooccurError(f"cannot create the topic {name}: {message or errors.for_code(code).__name__}")
        await self.describe(configs, wait=True)

    async def delete(self, topics: list[str]) -> None:
        for name, code in (
            await self._send(DeleteTopicsRequest(topics, _TIMEOUT_MS), self._controller)
        ).topic_error_codes:
            raise_for(code, name)
        for _ in range(_ATTEMPTS):
            if not topics or not await self.describe(topics):
                return
            await asyncio.sleep(_PAUSE_SECONDS)

    @property
    def _controller(self) -> int | None:
        return self._client.cluster.controller.nodeId if self._client.cluster.controller else None

    async def _coordinator(self, group: str) -> int:
        for _ in range(_ATTEMPTS):  # A new cluster makes its offsets topic when it is first asked.
            try:
                return int(await self._client.coordinator_lookup(CoordinationType.GROUP, group))
            except errors.GroupCoordinatorNotAvailableError:
                await asyncio.sleep(_PAUSE_SECONDS)
        raise errors.GroupCoordinatorNotAvailableError(group)

    async def count_members(self, group: str) -> int:
        reply = await self._send(DescribeGroupsRequest([group]), await self._coordinator(group))
        code, _, _, _, _, members, *_ = reply.groups[0]
        raise_for(code, group)
        return len(members)

    async def delete_group(self, group: str) -> None:
        _, code = (await self._send(DeleteGroupsRequest([group]), await self._coordinator(group))).results[0]
        if code != errors.GroupIdNotFound.errno:
            raise_for(code, group)

    async def committed(self, group: str, partition: Partition) -> tuple[int, str]:
        """The group's offset, or -1, and the text that was committed with it."""
        request = OffsetFetchRequest(group, [(partition.topic, [partition.number])])
        reply = await self._send(request, await self._coordinator(group))
        raise_for(reply.error_code, group)
        _, offset, text, code = reply.topics[0][1][0]
        raise_for(code, partition)
        return offset, text or ""

    async def commit(self, member: Member, partition: Partition, offset: int, text: str) -> None:
        """Not by aiokafka's consumer: a commit that races a rebalance makes that consumer rejoin under a new id,
        and the whole group then waits for the old id to time out."""
        offsets = [(partition.topic, [(partition.number, offset, text)])]
        request = OffsetCommitRequest(*member, OffsetCommitRequest.DEFAULT_RETENTION_TIME, offsets)
        try:
            if self._committing_to is None:
                self._committing_to = await self._coordinator(member.group)
            reply = await self._send(request, self._committing_to)
            raise_for(reply.topics[0][1][0][1], partition)
        except BROKER_ERRORS:
            self._committing_to = None
            raise
