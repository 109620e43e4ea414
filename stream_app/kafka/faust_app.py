"""The Faust app: group membership, sticky assignment, who owns what, and an agent for each stage.

This is the one file that touches Faust's internals. Its consumer is made to hand an agent a partition's whole fetch,
read from where the partition's task stands, in place of one event for each record.
"""

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import suppress
from typing import Any

import faust
from aiokafka import errors
from faust.assignor import partition_assignor
from faust.auth import SASLCredentials, SSLCredentials
from faust.tables import TableManager
from faust.transport.drivers import TRANSPORTS
from faust.transport.drivers import aiokafka as driver
from faust.types import TP, ConsumerMessage

from stream_app.errors import CooccurError
from stream_app.kafka.admin import Admin, Member
from stream_app.kafka.aiokafka_fixes import BROKER_ERRORS
from stream_app.kafka.assignment import spread
from stream_app.kafka.connection import DEADLINE_SECONDS, Connection, describe, patiently
from stream_app.kafka.log import Partition
from stream_app.kafka.task import Context, stop

log = logging.getLogger("stream_app.kafka")
logging.getLogger(__name__).setLevel(logging.CRITICAL)  # Faust's services log under the module of their subclass.

TRANSPORTS.aliases["batches"] = f"{__name__}:Transport"

_OFFER_AGAIN_SECONDS = 0.5
_MOST_OFFERS = 120
_METADATA_SECONDS = 5  # how soon a partition that is added to a source topic is noticed


class _Batch:
    """Work for an agent. Faust drops queued messages around a rebalance, so it is offered until it is taken."""

    def __init__(self, partition: Partition, process: Callable[[], Awaitable[None]]) -> None:
        self.partition, self._process, self.taken = partition, process, asyncio.Event()
        self.running: asyncio.Future[None] | None = None

    def take(self) -> None:
        if not self.taken.is_set():
            self.taken.set()
            self.running = asyncio.ensure_future(self._process())

    def release(self) -> None:
        """Faust holds on to its last messages, which must not keep a fetch in memory."""
        self.taken.set()
        del self._process


class _ConsumerThread(driver.AIOKafkaConsumerThread):  # type: ignore[misc]
    async def on_partitions_assigned(self, assigned: set[TP], generation_id: int = 0) -> None:
        consumer = self._ensure_consumer()
        consumer.pause(*consumer.assignment())  # The tasks do the fetching.
        await super().on_partitions_assigned(assigned, generation_id)

    def on_crash(self, msg: str, *fmt: Any, **kwargs: Any) -> None:
        pass  # It would print a traceback. `FaustGroup.run` gives the cause.

    def _start_thread(self) -> None:
        with suppress(Exception):  # The thread would print it too.
            super()._start_thread()

    async def poll(self) -> None:
        """It shows that the worker is alive, and raises what the group coordinator has to say."""
        await self.call_thread(self._ensure_consumer().getmany, timeout_ms=0)

    @property
    def member_id(self) -> str:
        return str(self._ensure_consumer()._coordinator.member_id)


class _Consumer(driver.Consumer):  # type: ignore[misc]
    def _new_consumer_thread(self) -> _ConsumerThread:
        return _ConsumerThread(self, loop=self.loop, beacon=self.beacon)

    async def seek_to_committed(self) -> dict[TP, int]:
        return {}

    def verify_event_path(self, now: float, tp: TP) -> None:
        pass  # It would report that the paused consumer fetches nothing.

    async def getmany(self, timeout: float) -> AsyncIterator[tuple[TP, ConsumerMessage]]:
        batch: _Batch | None = None
        with suppress(TimeoutError):
            async with asyncio.timeout(timeout):
                if not self.flow_active:
                    await self.can_resume_flow.wait()
                batch = await self.app.offered.get()
        if batch and not batch.taken.is_set() and (tp := TP(*batch.partition)) in self._active_partitions:
            generation = self.app.consumer_generation_id  # Streams skip the messages of any other.
            yield tp, ConsumerMessage(*tp, 0, 0.0, 0, None, None, batch, None, 0, 0, tp, generation_id=generation)


class Transport(driver.Transport):  # type: ignore[misc]
    Consumer = _Consumer


class _EvenAssignor:
    """In place of Faust's, which can leave the third of three workers none of four partitions."""

    def __init__(self, cluster_asgn: dict[str, Any], num_partitions: int, **_: object) -> None:
        self._members, self._partitions = cluster_asgn, num_partitions

    def get_assignment(self) -> dict[str, Any]:
        held = {member: assignment.actives for member, assignment in self._members.items()}
        for member, share in spread(held, self._partitions).items():
            self._members[member].actives = share
        return self._members


partition_assignor.CopartitionedAssignor = _EvenAssignor


class _NoTables(TableManager):  # type: ignore[misc]
    async def on_start(self) -> None:
        """Faust's own waits a second for tables to be declared."""
        await self._update_channels()
        await self.recovery.start()


class _Boot(faust.App.BootStrategy):  # type: ignore[misc]
    enable_kafka_producer = False  # Faust's transactions cannot repartition across workers; the tasks have their own.


class _App(faust.App):  # type: ignore[misc]
    BootStrategy = _Boot

    def _on_rebalance_when_stopped(self) -> None:
        pass  # It would drop the consumer without leaving the group, whose other workers would wait for the timeout.


class FaustGroup:
    """`on_assigned` is told this worker's partitions, and whether it has missed a generation of the group."""

    def __init__(
        self,
        context: Context,
        admin: Admin,
        sources: Sequence[str],
        timeout: int,
        on_assigned: Callable[[set[Partition], bool], None],
    ) -> None:
        self._on_assigned, self._context, self._admin = on_assigned, context, admin
        self._member, self._partitions = Member(context.topics.app, 0, ""), set[Partition]()
        self.owners: dict[Partition, str] = {}
        self.members: list[str] = []  # their URLs, those that stand by included
        self.fault: str | None = None
        self._app = app = _App(
            context.topics.app,
            env_prefix="COOCCUR_FAUST",  # Else common names such as BROKER_URL would override these.
            broker=[f"batches://{broker.strip()}" for broker in context.connection.brokers.split(",")],
            broker_credentials=_credentials(context.connection),
            broker_client_id="cooccur",
            broker_session_timeout=timeout,
            broker_heartbeat_interval=0.5,
            broker_rebalance_timeout=max(timeout, DEADLINE_SECONDS),
            broker_request_timeout=max(timeout, DEADLINE_SECONDS) + 5,
            consumer_metadata_max_age_ms=1000 * _METADATA_SECONDS,
            datadir=context.state / "faust",
            stream_recovery_delay=0,
            stream_wait_empty=False,
            topic_allow_declare=False,
            topic_disable_leader=True,
            value_serializer="raw",
            web_enabled=False,
            TableManager=_NoTables,
        )
        app.offered = asyncio.Queue()
        stages = {
            "key_by_user": sources,
            "fold_sessions": [context.topics.clicks],
            "fold_counts": [context.topics.pairs],
        }
        for name, topics in stages.items():
            app.agent(app.topic(*topics, acks=False), name=name)(_agent)
        app.on_partitions_assigned.connect(self._assigned)

    async def _assigned(self, app: Any, assigned: set[TP], **_: object) -> None:
        self.owners = {
            Partition(topic, number): url.rstrip("/")
            for url, topics in app.router.external_topics_metadata().items()
            for topic, numbers in topics.items()
            for number in numbers
        }
        self.members = sorted(url.rstrip("/") for url in app.router.external_topics_metadata())
        missed = app.consumer_generation_id != self._member.generation + 1
        self._member = Member(self._member.group, app.consumer_generation_id, app.consumer._thread.member_id)
        self.fault, self._partitions = None, {Partition(*tp) for tp in assigned}
        self._on_assigned(self._partitions, missed)

    async def run(self, url: str) -> None:
        """Join the group as the worker at `url`. Returns only if Faust has crashed."""
        self._app.conf.canonical_url = url
        # Side by side, since a poll of a consumer that has crashed may never end.
        jobs = [asyncio.ensure_future(job) for job in (self._app.start(), self._keep_polling())]
        try:
            failures: list[BaseException] = []
            while not self._app.should_stop and not failures:
                await asyncio.sleep(1)
                failures = [error for job in jobs if job.done() and (error := job.exception())]
            reason = self._app.crash_reason or next(iter(failures), None)
            if isinstance(reason, BROKER_ERRORS):
                self.fault = self._context.connection.failure(reason)
            else:
                self.fault = f"the Faust app has stopped: {reason!r}"
                log.error("%s", self.fault, exc_info=reason)
        finally:
            await asyncio.gather(*map(stop, jobs))

    async def _keep_polling(self) -> None:
        while True:
            await asyncio.sleep(1)
            await self._poll()

    async def _poll(self) -> None:
        try:
            await self._app.consumer._thread.poll()
        except errors.KafkaError as error:
            if not error.retriable:
                is_timeout = isinstance(error, errors.InvalidSessionTimeoutError)
                cause = "--group-timeout is outside the range that the broker allows" if is_timeout else describe(error)
                self.fault = f"cannot take part in the group {self._context.topics.app}: {cause}"
                if self._context.may_complain("group"):
                    log.error("%s", self.fault)
        except faust.exceptions.ConsumerNotStarted:
            pass

    async def leave(self) -> None:
        await self._app.stop()

    @property
    def is_rebalancing(self) -> bool:
        return bool(self._app.rebalancing)

    async def hand_to_agent(self, partition: Partition, process: Callable[[], Awaitable[None]]) -> None:
        batch, offers = _Batch(partition, process), 0
        try:
            while not batch.taken.is_set():
                if self._app.consumer.flow_active:
                    self._app.offered.put_nowait(batch)
                    offers = 0 if self.is_rebalancing else offers + 1
                if offers > _MOST_OFFERS:
                    raise CooccurError("its Faust agent takes no batches; restart this worker")
                with suppress(TimeoutError):
                    async with asyncio.timeout(_OFFER_AGAIN_SECONDS):
                        await batch.taken.wait()
            assert batch.running is not None
            await asyncio.shield(batch.running)
        finally:
            batch.release()
            if batch.running and not batch.running.done():
                await stop(batch.running)

    async def commit(self, partition: Partition, offset: int, text: str) -> None:
        if partition not in self._partitions:  # The broker checks only the member and its generation.
            raise errors.IllegalGenerationError(f"{partition} has moved")
        member = self._member
        await patiently(lambda: self._admin.commit(member, partition, offset, text))


async def _agent(stream: Any) -> None:
    """Partitions run side by side, and each has one batch at a time, so the agent does not wait for it."""
    async for batch in stream:
        batch.take()


def _credentials(connection: Connection) -> Any:
    if connection.protocol.startswith("SASL"):
        login = {"username": connection.username, "password": connection.password, "mechanism": connection.mechanism}
        return SASLCredentials(**login, ssl_context=connection.tls)
    return SSLCredentials(connection.tls) if connection.tls else None
