"""One partition of one stage: open it, take batch after batch, and after any error open it again."""

import asyncio
import logging
import time
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable
from concurrent.futures import Executor
from contextlib import AsyncExitStack, suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, Protocol, TypeVar

from aiokafka import errors

from stream_app.errors import CooccurError
from stream_app.inputs.messages import MessageReader
from stream_app.kafka.aiokafka_fixes import BROKER_ERRORS
from stream_app.kafka.connection import Connection, describe
from stream_app.kafka.log import Fetched, Log, Partition
from stream_app.kafka.topics import Topics
from stream_app.settings import Identity
from stream_app.timings import COMMITS

log = logging.getLogger(__name__)

Result = TypeVar("Result")

# Each batch has a fixed cost, so stages that have caught up take turns by the clock: each gets all that the partitions
# before it sent in one batch, shortly after they sent it. A click that follows a quiet spell does not wait.
_ROUND_SECONDS = 0.2
_TURNS = {"source": 0, "sessions": 1 / 4, "counts": 3 / 4}
_WAIT_SECONDS = 1
_FIRST_RETRY_SECONDS, _LONGEST_RETRY_SECONDS = 0.25, 2
_STUCK_SECONDS = 600
_COMPLAINT_SECONDS = 30
_DENIED = (
    errors.TopicAuthorizationFailedError,
    errors.GroupAuthorizationFailedError,
    errors.ClusterAuthorizationFailedError,
    errors.TransactionalIdAuthorizationFailed,
)
# The broker is there, and waiting will not change its answer.
_REFUSALS = (
    *_DENIED,
    errors.CorruptRecordException,
    errors.MessageSizeTooLargeError,
    errors.OffsetMetadataTooLargeError,
    errors.UnsupportedCodecError,
)
# The partition is moving, or a new owner has it. The group will say which.
_OVERTAKEN = (
    errors.IllegalGenerationError,
    errors.OffsetOutOfRangeError,
    errors.ProducerFenced,
    errors.RebalanceInProgressError,
    errors.UnknownMemberIdError,
)


class Group(Protocol):
    """What a task needs of the consumer group."""

    @property
    def is_rebalancing(self) -> bool: ...

    async def hand_to_agent(self, partition: Partition, process: Callable[[], Awaitable[None]]) -> None: ...

    async def commit(self, partition: Partition, offset: int, text: str) -> None: ...


@dataclass
class Context:
    """What a worker's tasks share."""

    connection: Connection
    topics: Topics
    identity: Identity
    state: Path
    reader: MessageReader
    threads: Executor
    snapshot_bytes: int | None
    group: Group = field(init=False)
    batch_bytes: int = 1 << 20
    heard_at: float = field(default_factory=time.monotonic)  # when a broker last answered a fetch
    _complained_at: dict[str, float] = field(default_factory=dict)

    def may_complain(self, kind: str) -> bool:
        """True now and then, so that lasting trouble does not flood the log."""
        if is_due := time.monotonic() - self._complained_at.get(kind, -_COMPLAINT_SECONDS) >= _COMPLAINT_SECONDS:
            self._complained_at[kind] = time.monotonic()
        return is_due


class Task(ABC):
    stage: str

    def __init__(self, context: Context, partition: Partition) -> None:
        self.context, self.partition = context, partition
        self.position: int | None = None  # everything before it has reached the next stage
        self.fresh_at = time.monotonic()  # when it last had nothing left to read
        self.is_ready = False
        self._goal: int | None = None
        self._doubts = 0  # how often it has been told to catch up again
        self._retry_seconds = _FIRST_RETRY_SECONDS
        self._trouble: str | None = None
        self._has_told_of_waiting = False
        self._busy_since: float | None = None

    @abstractmethod
    async def open(self, reader: Log, opened: AsyncExitStack) -> None:
        """Find the position to read from. What is pushed on `opened` is closed before the next opening."""

    @abstractmethod
    async def process(self, fetched: Fetched) -> None:
        """Move the position past some or all of the batch. It is never retried."""

    async def between_batches(self, is_caught_up: bool) -> None:  # noqa: B027
        pass

    async def recover(self, error: Exception) -> bool:
        """Prepare for the next opening. True if that is sure to mend the error."""
        return False

    async def close(self) -> None:  # noqa: B027
        pass

    @property
    def fault(self) -> str | None:
        """What is wrong, other than an absent broker."""
        if self._busy_since is not None and time.monotonic() - self._busy_since > _STUCK_SECONDS:
            return f"{self.partition} has been on one batch for over {_STUCK_SECONDS} seconds"
        return self._trouble

    def catch_up_again(self) -> None:
        """Give no answers until it has reached what is now the log's end."""
        self.is_ready, self._goal, self._doubts = False, None, self._doubts + 1

    async def run(self) -> None:
        try:
            while True:
                end_if_cancelled()
                # Opening fences the partition's last owner, who may be its next.
                while self.context.group.is_rebalancing:
                    await asyncio.sleep(0.02)
                try:
                    async with Log(self.context.connection) as reader, AsyncExitStack() as opened:
                        await self.open(reader, opened)
                        await self._follow(reader)
                except Exception as error:
                    end_if_cancelled()
                    if not await self.recover(error):
                        self._report(error)
                    await asyncio.sleep(self._retry_seconds)
                    self._retry_seconds = min(2 * self._retry_seconds, _LONGEST_RETRY_SECONDS)
        finally:
            await self.close()

    async def _follow(self, reader: Log) -> None:
        while True:
            end_if_cancelled()
            assert self.position is not None
            wait, doubts = _WAIT_SECONDS if self._goal is not None else 0, self._doubts
            fetched = await reader.fetch(self.partition, self.position, self.context.batch_bytes, wait)
            fetched_at = self.context.heard_at = time.monotonic()
            if self._has_told_of_waiting:
                self._has_told_of_waiting = False
                log.info("Kafka answers again")
            if self._goal is None and doubts == self._doubts:  # Else this reply may be from before a long pause.
                self._goal = fetched.log_end
            if fetched.data:
                await self.context.group.hand_to_agent(self.partition, partial(self._timed, fetched))
            self._trouble, self._retry_seconds = None, _FIRST_RETRY_SECONDS
            self.is_ready = self.is_ready or (self._goal is not None and self.position >= self._goal)
            if is_caught_up := self.position >= fetched.stable_end:
                self.fresh_at = fetched_at
            await self.between_batches(is_caught_up)
            if is_caught_up and fetched.data:
                await asyncio.sleep((_TURNS[self.stage] * _ROUND_SECONDS - time.time()) % _ROUND_SECONDS)

    async def _timed(self, fetched: Fetched) -> None:
        self._busy_since = time.monotonic()
        try:
            with COMMITS.time(self.stage):
                await self.process(fetched)
        finally:
            self._busy_since = None

    def _report(self, error: Exception) -> None:
        if isinstance(error, BROKER_ERRORS) and not isinstance(error, _REFUSALS):
            if not isinstance(error, _OVERTAKEN) and self.context.may_complain("broker"):
                self._has_told_of_waiting = True
                log.warning(
                    "%s is waiting for Kafka (%s); answers come from what is held", self.partition, describe(error)
                )
            return
        hint = "; docs/runbook.md lists the ACLs" if isinstance(error, _DENIED) else ""
        self._trouble = f"{self.partition} cannot go on: {describe(error)}{hint}"
        if self.context.may_complain(str(self.partition)):
            is_expected = isinstance(error, (CooccurError, OSError, *_REFUSALS))
            log.error("%s", self._trouble, exc_info=None if is_expected else error)

    async def compute(self, work: Callable[..., Result], *arguments: Any) -> Result:
        return await in_thread(self.context.threads, work, *arguments)


def end_if_cancelled() -> None:
    """aiokafka swallows a cancellation that arrives while it closes, and a task that ran on would fence its heir."""
    if (task := asyncio.current_task()) and task.cancelling():
        raise asyncio.CancelledError


async def in_thread(threads: Executor | None, work: Callable[..., Result], *arguments: Any) -> Result:
    """If cancelled, it first lets the work end, so that nothing is closed under it."""
    running = asyncio.get_running_loop().run_in_executor(threads, work, *arguments)
    try:
        return await asyncio.shield(running)
    except asyncio.CancelledError:
        with suppress(Exception):
            await running
        raise


async def stop(running: asyncio.Future[Any]) -> None:
    """Cancel a task and wait for it. Its outcome no longer matters."""
    running.cancel()
    await asyncio.wait([running])
    if not running.cancelled():
        running.exception()
