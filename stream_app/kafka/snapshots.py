"""A table partition's whole contents, as a run of records on a plain topic."""

import asyncio
import secrets
import time
import zlib
from collections.abc import Iterator
from itertools import takewhile
from typing import Any

import msgspec

from stream_app.codec import END_OF_FRAMES, frame, read_frames
from stream_app.errors import Damaged
from stream_app.kafka.connection import Connection
from stream_app.kafka.log import Log, Partition
from stream_app.kafka.records import Record, cut
from stream_app.kafka.sender import Sender
from stream_app.kafka.task import in_thread, stop
from stream_app.store.database import Store, Version

# An upload rests this many times as long as it sends, since counting and queries are the more urgent.
_REST = 5


class Snapshot(msgspec.Struct, frozen=True):
    """Where one is. A former owner may still be writing its own between these offsets, under another key."""

    key: bytes
    start: int
    end: int
    checksum: int
    position: int  # in the table's input
    bytes_read: int  # of that input, ever
    erasures: int
    taken_at: float


class _Contents(msgspec.Struct):
    """The first frame. Each run follows as slices of rows, with None after its last."""

    notes: dict[str, bytes]
    runs: dict[str, int]


def _frames(version: Version) -> Iterator[bytes]:
    yield frame(_Contents(dict(version.notes), {table: len(runs) for table, runs in version.tables.items()}))
    for runs in version.tables.values():
        for run in runs:
            yield from map(frame, run.slices())
            yield frame(None)
    yield END_OF_FRAMES


def _gathered(frames: Iterator[bytes], least: int = 2 << 20) -> bytes:
    data = bytearray()
    while len(data) < least and (more := next(frames, None)):
        data += more
    return bytes(data)


async def upload(
    connection: Connection, to: Partition, version: Version, position: int, bytes_read: int, erasures: int
) -> Snapshot:
    """It counts for nothing until a position record names it."""
    key, frames, offsets, checksum, started = secrets.token_bytes(8), _frames(version), [], 0, time.time()
    async with Sender(connection) as sender:
        while data := await in_thread(None, _gathered, frames):
            began = time.monotonic()
            checksum = zlib.crc32(data, checksum)
            offsets += await sender.send([Record(to, key, value) for value in cut(data)])
            await asyncio.sleep(min(1, _REST * (time.monotonic() - began)))
    if min(offsets) < 0:
        raise ConnectionError("a retried send was acknowledged without its offset")
    return Snapshot(key, offsets[0], offsets[-1] + 1, checksum, position, bytes_read, erasures, started)


async def download(reader: Log, source: Partition, snapshot: Snapshot, store: Store) -> Version:
    """Writes its runs to `store`, which holds them only once the returned version is saved."""
    loop, records = asyncio.get_running_loop(), reader.read(source, snapshot.start, snapshot.end)
    waiting, checksum, is_wanted = bytearray(), 0, True

    async def next_value() -> bytes:
        async for record in records:
            if record.key == snapshot.key:
                return bytes(record.value)
        return b""

    def read(length: int) -> bytes:
        nonlocal checksum
        while is_wanted and len(waiting) < length:
            if not (value := asyncio.run_coroutine_threadsafe(next_value(), loop).result()):
                break
            checksum = zlib.crc32(value, checksum)
            waiting.extend(value)
        data = bytes(waiting[:length])
        del waiting[:length]
        return data

    def rebuild() -> Version:
        frames: Iterator[Any] = read_frames(read, Any, f"the snapshot on {source}")
        contents = msgspec.convert(next(frames), _Contents)
        tables = {}
        for table, count in contents.runs.items():
            runs = (store.write_run(takewhile(lambda words: words is not None, frames)) for _ in range(count))
            tables[table] = tuple(run for run in runs if run)
        if next(frames, None) is not None or checksum != snapshot.checksum:
            raise Damaged(f"the snapshot on {source} is damaged: its checksum differs")
        return Version(tables, contents.notes)

    rebuilding = asyncio.ensure_future(in_thread(None, rebuild))
    try:
        return await asyncio.shield(rebuilding)
    finally:
        is_wanted = False  # A partition that has moved on should not wait for the rest.
        await stop(rebuilding)
