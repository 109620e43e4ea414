"""The first stage: parse one partition of a source topic, and key its clicks by user."""

import logging
from contextlib import AsyncExitStack
from functools import cache
from itertools import islice

import msgspec

from stream_app.inputs.tally import Tally
from stream_app.kafka.admin import Admin
from stream_app.kafka.log import Fetched, Log
from stream_app.kafka.publisher import Publisher, Routed
from stream_app.kafka.task import Task

log = logging.getLogger(__name__)

_MOST_GAPS = 5
_LIGHTEST_RECORD = 50  # What a record costs in memory besides its value.
_MOST_EXPANSION = 3  # A compressed fetch is read only until it has grown to so many batches' worth.


class Progress(msgspec.Struct):
    """Committed with the group's offset, so that it counts each record once and moves with the partition."""

    model: str
    tally: Tally = msgspec.field(default_factory=Tally)
    gaps: list[tuple[int, int]] = []  # the first and last offset that were dropped unread


class SourceTask(Task):
    stage = "source"
    progress: Progress | None = None

    async def open(self, reader: Log, opened: AsyncExitStack) -> None:
        context = self.context
        self._publisher = Publisher(context.connection, context.topics, context.identity)
        opened.push_async_callback(self._publisher.close)
        async with Admin(context.connection) as admin:
            offset, text = await admin.committed(context.topics.app, self.partition)
        start, end = await reader.bounds(self.partition)

        # Reading again costs only time, so any doubt about the offset is settled that way.
        progress = self._own_progress(text)
        if progress is None or offset > end:
            progress, offset = progress or Progress(context.identity.id), start
        elif offset < start:
            progress.gaps = [*progress.gaps, (offset, start - 1)][-_MOST_GAPS:]
            log.warning("%s", self._told(progress.gaps[-1]))
        await self._commit(max(offset, start), progress)

    def _own_progress(self, text: str) -> Progress | None:
        try:
            progress = msgspec.json.decode(text, type=Progress)
        except msgspec.DecodeError:
            return None
        return progress if progress.model == self.context.identity.id else None

    async def process(self, fetched: Fetched) -> None:
        assert self.progress is not None
        routed, tally, end = await self.compute(self._parse, fetched)
        await self._publisher.send(routed)
        total = Tally.total([self.progress.tally, tally])
        await self._commit(end, msgspec.structs.replace(self.progress, tally=total))

    async def _commit(self, offset: int, progress: Progress) -> None:
        await self.context.group.commit(self.partition, offset, msgspec.json.encode(progress).decode())
        self.position, self.progress = offset, progress

    def _parse(self, fetched: Fetched) -> tuple[Routed, Tally, int]:
        values: list[bytes | None] = []
        batches, size, end = 0, 0, fetched.start
        for records, end in fetched.batches():  # noqa: B007
            some = [record.value for record in records]
            values += some
            batches, size = batches + 1, size + sum(map(len, filter(None, some))) + _LIGHTEST_RECORD * len(some)
            if size > _MOST_EXPANSION * self.context.batch_bytes:
                break

        @cache
        def every(field: str) -> list[int]:
            return [getattr(record, field) for records, _ in islice(fetched.batches(), batches) for record in records]

        reader = self.context.reader
        timestamps = every("timestamp") if reader.wants_timestamps else None
        clicks, tally, *_ = reader.read(values, lambda index: f"offset {every('offset')[index]}", timestamps)
        if (rejected := sum(tally.rejected.values())) > tally.read / 2 and self.context.may_complain("rejects"):
            log.warning("rejected %d of %d from %s. %s", rejected, tally.read, self.partition, reader.explain(values))
        return self._publisher.route([clicks]), tally, end

    @property
    def tally(self) -> Tally:
        tally = self.progress.tally if self.progress else Tally()
        places = {reason: [f"{self.partition} {at}" for at in some] for reason, some in tally.places.items()}
        return msgspec.structs.replace(tally, places=places)

    @property
    def gaps(self) -> list[str]:
        return [self._told(gap) for gap in self.progress.gaps] if self.progress else []

    def _told(self, gap: tuple[int, int]) -> str:
        return (
            f"{self.partition} dropped offsets {gap[0]} to {gap[1]} before they were read; "
            "replay the logs of that time to fill the gap"
        )
