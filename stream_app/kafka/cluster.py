"""The whole model as any one worker sees it: local partitions are asked directly, and the rest through their owners."""

import asyncio
import secrets
import time
from collections import defaultdict
from collections.abc import Callable, Coroutine, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from copy import copy
from typing import Any, TypeVar

from stream_app.codec import unpack
from stream_app.core.messages import SessionMessage
from stream_app.engine.shards import Answer, Flow, Question, Shards
from stream_app.errors import CooccurError, Unavailable
from stream_app.inputs.tally import Tally
from stream_app.kafka.admin import Admin
from stream_app.kafka.aiokafka_fixes import BROKER_ERRORS
from stream_app.kafka.connection import describe
from stream_app.kafka.faust_app import FaustGroup
from stream_app.kafka.log import Log, Partition
from stream_app.kafka.node import Node, Report
from stream_app.kafka.peers import Ask, Call, Peers, Pin, Tell, Unpin
from stream_app.kafka.publisher import Publisher
from stream_app.settings import Identity

Result = TypeVar("Result")

_HERE = ""  # in place of this worker's own URL
_LAG_SECONDS = 3  # Status should be prompt even when the broker is not.
_SETTLE_SECONDS = 60
_SILENCE_SECONDS = 3  # An idle task hears from the broker every second.


class Cluster(Shards):
    """Made on the event loop. Its blocking methods must run on other threads."""

    def __init__(self, node: Node, group: FaustGroup, peers: Peers, admin: Admin, sources: Sequence[str]) -> None:
        self._node, self._group, self._peers, self._admin, self._sources = node, group, peers, admin, sources
        context = node.context
        self._log = Log(context.connection)
        self._publisher = Publisher(context.connection, context.topics, context.identity)
        self._loop, self._threads = asyncio.get_running_loop(), ThreadPoolExecutor(64, "gather")
        self._pin: str | None = None
        self._pinned_owners: dict[Partition, str] = {}

    async def close(self) -> None:
        await self._publisher.close()
        await self._log.close()

    @property
    def identity(self) -> Identity:
        return self._node.context.identity

    def fault(self) -> str | None:
        return self._group.fault or self._node.fault()

    def awaited(self) -> str | None:
        return self._node.awaited()

    def stale_seconds(self) -> float:
        silence = time.monotonic() - self._node.context.heard_at
        return silence if silence > _SILENCE_SECONDS and self._node.tasks else 0.0

    def epoch(self) -> object:
        return object() if self.stale_seconds() else self._node.epoch()

    def is_local(self, partition: int) -> bool:
        return self._node.partition_of("counts", partition) in self._node.tasks

    def ask(self, partition: int, question: Question[Answer]) -> Answer:
        owner = self._owner(self._node.partition_of(question.table, partition))
        answer: Answer = self._call(owner, Ask.of(partition, question, self._pin))
        return answer

    def ask_all(self, question: Question[Answer]) -> list[Answer]:
        return self._each(lambda partition: self.ask(partition, question), range(self.partitions))

    @contextmanager
    def frozen(self) -> Iterator[Shards]:
        still, held = copy(self), defaultdict(list)
        still._pin = pin = secrets.token_hex(8)
        still._pinned_owners = {partition: self._owner(partition) for stage in self._tables for partition in stage}
        for partition, owner in still._pinned_owners.items():
            held[owner].append(partition)
        try:
            self._each(lambda owner: self._call(owner, Pin(pin, held[owner])), held)
            yield still
        finally:
            with suppress(CooccurError):  # A pin also ends by itself.
                self._each(lambda owner: self._call(owner, Unpin(pin)), held)

    def submit(self, messages: Sequence[SessionMessage], tally: Tally | None = None) -> None:
        with self._needing_kafka():
            self._wait(self._publisher.send(self._publisher.route(messages)))
        if tally:
            self._node.posted = Tally.total([self._node.posted, tally])

    def settle(self) -> None:
        deadline = time.monotonic() + _SETTLE_SECONDS
        for stage in self._tables:
            with self._needing_kafka():
                ends = self._wait(self._log.ends(stage))
            while self._is_behind(ends):
                if time.monotonic() > deadline:
                    raise Unavailable("the command is stored, and takes effect once the workers have caught up")
                time.sleep(0.02)

    def _is_behind(self, ends: dict[Partition, int]) -> bool:
        try:
            return _lag(ends, self._reports()) > 0
        except Unavailable:
            return True

    def flow(self) -> Flow:
        # In pipeline order, and each stage's ends before its positions: else a batch between two stages is missed.
        lag: int | None = 0
        try:
            for stage in self._wait_briefly(self._source_partitions()), *self._tables:
                ends = self._wait_briefly(self._log.ends(stage))
                reports = self._reports()
                lag = (lag or 0) + _lag(ends, reports)
        except BROKER_ERRORS:
            lag, reports = None, self._reports()
        known = {partition for report in reports for partition, _ in report.positions}
        if unopened := self._group.owners.keys() - known:
            raise Unavailable(f"{min(unopened)} is moving or restoring")
        tally = Tally.total(report.tally for report in reports)
        stale = 0.0 if lag == 0 else max(report.stale_seconds for report in reports)
        gaps = sorted(gap for report in reports for gap in report.gaps)
        return Flow(tally, lag, stale, self._group.members, gaps)

    @property
    def _tables(self) -> list[list[Partition]]:
        topics = self._node.context.topics
        return [[Partition(topic, n) for n in range(self.partitions)] for topic in (topics.clicks, topics.pairs)]

    async def _source_partitions(self) -> list[Partition]:
        """From the broker, since a partition that was just added has no owner yet."""
        topics = {*self._sources, *(topic for topic, _ in self._group.owners)} - set(self._node.context.topics.every)
        shapes = await self._admin.describe(topics)
        return [Partition(topic, number) for topic, shape in shapes.items() for number in range(shape.partitions)]

    def _reports(self) -> list[Report]:
        if awaited := None if self._group.owners else self._node.awaited():
            raise Unavailable(awaited)
        owners = {_HERE, *(self._owner(partition) for partition in self._group.owners)}
        return self._each(lambda owner: self._call(owner, Tell()), owners)

    def _owner(self, partition: Partition) -> str:
        if self._pin is not None:
            return self._pinned_owners[partition]
        if partition in self._node.tasks:
            return _HERE
        if (owner := self._group.owners.get(partition)) is None:
            raise Unavailable(f"{partition} has no worker yet")
        return owner

    def _call(self, owner: str, call: Call) -> Any:
        if owner == _HERE:
            return call.run(self._node)
        kind: Any = call.returns
        return unpack(self._wait(self._peers.call(owner, self._peers.packed(call))), kind)

    def _each(self, work: Callable[[Any], Result], jobs: Iterable[Any]) -> list[Result]:
        return list(self._threads.map(work, jobs))

    def _wait(self, call: Coroutine[Any, Any, Result]) -> Result:
        running: Future[Result] = asyncio.run_coroutine_threadsafe(call, self._loop)
        return running.result()

    def _wait_briefly(self, call: Coroutine[Any, Any, Result]) -> Result:
        return self._wait(asyncio.wait_for(call, _LAG_SECONDS))

    @contextmanager
    def _needing_kafka(self) -> Iterator[None]:
        try:
            yield
        except BROKER_ERRORS as error:
            raise Unavailable(f"Kafka cannot be reached: {describe(error)}") from None


def _lag(ends: dict[Partition, int], reports: list[Report]) -> int:
    """A partition that nobody is reading is never without lag."""
    positions = dict(position for report in reports for position in report.positions)
    return sum(max(0, end - positions[part]) if part in positions else max(1, end) for part, end in ends.items())
