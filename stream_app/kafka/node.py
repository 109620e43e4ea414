"""One worker's share of the app: the tasks that it runs, and what they can answer."""

import asyncio
import logging
import shutil
import time
from collections.abc import Iterable
from itertools import groupby
from typing import Any

import msgspec

from stream_app.engine.shards import Answer, Question, TableName
from stream_app.errors import Damaged, Unavailable
from stream_app.inputs.tally import Tally
from stream_app.kafka.local_copy import DISCARDED
from stream_app.kafka.log import Partition
from stream_app.kafka.source_task import SourceTask
from stream_app.kafka.table_task import CountTask, SessionTask, TableTask
from stream_app.kafka.task import Context, Task, stop

log = logging.getLogger(__name__)

# A lost partition's copy saves a download if it comes back soon. Kept longer, it would hold users since forgotten.
LOST_PARTITION_SECONDS = 3600
_PIN_SECONDS = 900
_TICK_SECONDS = 0.5
# Fetches waiting to be folded take this part of the memory budget, and folding them takes several times more.
_FETCH_SHARE = 1 / 16
_BATCH_BYTES = range(1 << 20, 16 << 20)


class Report(msgspec.Struct):
    """Where a worker's tasks stand."""

    positions: list[tuple[Partition, int]]
    stale_seconds: float
    tally: Tally
    gaps: list[str]


class Node:
    def __init__(self, context: Context, memory: int, group_timeout: int) -> None:
        self.context, self._memory, self._group_timeout = context, memory, group_timeout
        self.tasks: dict[Partition, Task] = {}  # Replaced, never changed, so that any thread can read it.
        self._table_tasks: dict[str, type[SessionTask | CountTask]] = {
            context.topics.clicks: SessionTask,
            context.topics.pairs: CountTask,
        }
        self.posted = Tally()  # of clicks that came over HTTP
        self._has_joined, self._is_closed, self._ticked_at = False, False, time.monotonic()
        self._running: dict[Partition, asyncio.Task[None]] = {}  # also those that are still closing
        self._pins: dict[str, tuple[dict[Partition, Any], float]] = {}

    def partition_of(self, table: TableName, number: int) -> Partition:
        return Partition(self.context.topics.pairs if table == "counts" else self.context.topics.clicks, number)

    def assign(self, assigned: set[Partition], missed_a_generation: bool) -> None:
        """Partitions that stay here carry on as they are."""
        if self._is_closed:  # New tasks would fence the workers that take over.
            return
        for lost in self.tasks.keys() - assigned:
            self._running[lost].cancel()
        tasks = {partition: self.tasks.get(partition) or self._start(partition) for partition in sorted(assigned)}
        if missed_a_generation:
            self._distrust()
        if tasks.keys() != self.tasks.keys() or not self._has_joined:
            log.info("this worker has %s", _listed(tasks) or "no partitions, and stands by")
        self.tasks, self._has_joined = tasks, True
        share = int(self._memory * _FETCH_SHARE / max(1, len(tasks)))
        self.context.batch_bytes = min(max(share, _BATCH_BYTES.start), _BATCH_BYTES.stop)

    def _start(self, partition: Partition) -> Task:
        kind = self._table_tasks.get(partition.topic) or SourceTask
        task, before = kind(self.context, partition), self._running.get(partition)

        async def run() -> None:
            if before:
                try:
                    await asyncio.wait([before])
                except asyncio.CancelledError:
                    await asyncio.wait([before])  # The next task waits only for this one.
                    raise
            await task.run()

        self._running[partition] = asyncio.create_task(run())
        self._running[partition].add_done_callback(_tell_of_death)
        return task

    def _distrust(self) -> None:
        """Another worker may have had these partitions meanwhile, and given newer answers."""
        for task in self.tasks.values():
            task.catch_up_again()

    async def close(self) -> None:
        owned, self.tasks, self._is_closed = self.tasks, {}, True
        closing = [running for partition, running in self._running.items() if partition not in owned]
        await asyncio.gather(*(stop(self._running[partition]) for partition in owned))
        await asyncio.gather(*closing, return_exceptions=True)

    async def keep_house(self) -> None:
        swept_at = 0.0
        while True:
            await asyncio.sleep(_TICK_SECONDS)
            if self._was_paused:
                self._distrust()
            self._ticked_at = now = time.monotonic()
            for name in [name for name, (_, used_at) in list(self._pins.items()) if now - used_at > _PIN_SECONDS]:
                self.unpin(name)
            if self._has_joined and now - swept_at > LOST_PARTITION_SECONDS / 60:
                swept_at = now
                self._delete_lost_partitions()

    @property
    def _was_paused(self) -> bool:
        return time.monotonic() - self._ticked_at > self._group_timeout

    def _delete_lost_partitions(self) -> None:
        """On the event loop, so that none can be assigned here meanwhile."""
        busy = [partition for partition, running in self._running.items() if not running.done()]
        for topic, kind in self._table_tasks.items():
            in_use = {kind.directory_name(partition.number) for partition in busy if partition.topic == topic}
            for path in self.context.state.glob(kind.directory_name("[0-9]*")):
                is_unused = path.name.removesuffix(DISCARDED) not in in_use
                if is_unused and time.time() - path.stat().st_mtime > LOST_PARTITION_SECONDS:
                    shutil.rmtree(path, ignore_errors=True)

    def fault(self) -> str | None:
        for partition, task in self.tasks.items():
            if fault := f"the task of {partition} has died" if self._running[partition].done() else task.fault:
                return fault
        return None

    def awaited(self) -> str | None:
        if not self._has_joined:
            return "this worker is joining its group"
        restoring = [
            str(task.partition) for task in self.tasks.values() if isinstance(task, TableTask) and not task.is_ready
        ]
        return f"restoring {', '.join(restoring)}" if restoring else None

    def epoch(self) -> object:
        counting = (task for task in self.tasks.values() if isinstance(task, CountTask))
        return self._was_paused, [(task.partition, task.is_ready, task.position) for task in counting]

    def _view(self, partition: Partition) -> Any:
        task = self.tasks.get(partition)
        if not isinstance(task, TableTask):
            raise Unavailable(f"{partition} is moving")
        if (table := task.local.table) is None or task.local.damage or not task.is_ready or self._was_paused:
            raise Unavailable(task.fault or f"{partition} is restoring")
        return table

    def answer(self, number: int, question: Question[Answer], pin: str | None) -> Answer:
        partition = self.partition_of(question.table, number)
        try:
            return question.answer(self._view(partition) if pin is None else self._pinned(pin, partition))
        except Damaged as damage:
            if isinstance(task := self.tasks.get(partition), TableTask):
                task.found_damage(damage)
            raise Unavailable(f"{partition} is restoring") from None

    def pin(self, name: str, partitions: list[Partition]) -> None:
        """Keep these tables as they are now, for questions that name the pin."""
        self._pins[name] = {partition: self._view(partition) for partition in partitions}, time.monotonic()

    def _pinned(self, name: str, partition: Partition) -> Any:
        if (pin := self._pins.get(name)) is None:
            raise Unavailable(f"the owner of {partition} has restarted")
        self._pins[name] = pin[0], time.monotonic()
        return pin[0][partition]

    def unpin(self, name: str) -> None:
        self._pins.pop(name, None)

    def report(self) -> Report:
        tasks = list(self.tasks.values())
        sources = [task for task in tasks if isinstance(task, SourceTask)]
        return Report(
            [(task.partition, task.position) for task in tasks if task.position is not None],
            max((time.monotonic() - task.fresh_at for task in tasks), default=0.0),
            Tally.total([self.posted, *(task.tally for task in sources)]),
            [gap for task in sources for gap in task.gaps],
        )


def _tell_of_death(running: asyncio.Task[None]) -> None:
    if not running.cancelled():
        log.error("a task has died; restart this worker", exc_info=running.exception())


def _listed(partitions: Iterable[Partition]) -> str:
    by_topic = groupby(partitions, lambda partition: partition.topic)
    return ", ".join(f"{topic}{[partition.number for partition in some]}" for topic, some in by_topic)
