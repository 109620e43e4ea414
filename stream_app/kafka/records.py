"""Messages as records of the internal topics. A large message spans records, and is applied whole."""

import logging
import secrets
import struct
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from stream_app.codec import pack, unpack
from stream_app.kafka.log import Partition
from stream_app.settings import FORMAT_VERSION, check_format

log = logging.getLogger(__name__)

RECORD_BYTES = 500_000

_MARK = b"\xc0\x0c"  # Never UTF-8.
_KEY = struct.Struct("<2sB8sI")  # the mark, the format, the message's id, and how many parts it has

# The parts read so far of messages that are not yet whole, by id. Other senders' records may lie between them.
Unfinished = dict[bytes, list[bytes]]


class Record(NamedTuple):
    partition: Partition
    key: bytes
    value: bytes


def records_of(message: object, partitions: Iterable[Partition]) -> list[Record]:
    """A copy for each partition. If it has several parts, send them in a transaction, so that all arrive or none."""
    values = list(cut(pack(message)))
    key = _KEY.pack(_MARK, FORMAT_VERSION, secrets.token_bytes(8), len(values))
    return [Record(partition, key, value) for partition in partitions for value in values]


def cut(data: bytes) -> Iterator[bytes]:
    return (data[start : start + RECORD_BYTES] for start in range(0, len(data), RECORD_BYTES))


def messages_in(records: Iterable[Any], unfinished: Unfinished, kind: Any, topic: str) -> tuple[list[Any], Unfinished]:
    """The messages that these records complete, and what is then still unfinished."""
    messages, unfinished = [], {name: list(parts) for name, parts in unfinished.items()}
    for record in records:
        if not (record.key or b"").startswith(_MARK):
            log.warning("skipped offset %d of %s, an internal topic that only cooccur may write", record.offset, topic)
            continue
        _, version, name, count = _KEY.unpack_from(record.key)
        check_format(version, f"a record of {topic}")
        parts = unfinished.setdefault(name, [])
        parts.append(record.value)
        if len(parts) == count:
            messages.append(unpack(b"".join(unfinished.pop(name)), kind))
    return messages, unfinished
