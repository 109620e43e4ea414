"""Clicks from Kafka records and HTTP bodies. What becomes of a message depends on that message alone."""

from collections.abc import Callable, Iterable, Sequence

import msgspec
import numpy as np

from stream_app.core.jit import Array
from stream_app.core.times import MISSING, UNITS, ZONED, Times, scale_epochs
from stream_app.errors import CooccurError
from stream_app.inputs.events import (
    FAILURES,
    Value,
    cut_events,
    decode_each,
    fields_found,
    mended,
    shape_of,
    top_keys,
    usable_key,
)
from stream_app.inputs.mapping import ROLES, Choice, Condition, Mapping, candidates, show_fields
from stream_app.inputs.options import RECORD_TIME, ReadOptions
from stream_app.inputs.parsed import Parsed
from stream_app.inputs.paths import list_of
from stream_app.inputs.records import Records
from stream_app.inputs.sieve import Sieve
from stream_app.inputs.tally import MEANINGS, Verdict

_OBJECT = msgspec.json.Decoder(dict[str, msgspec.Raw])
_ARRAY = msgspec.json.Decoder(list[msgspec.Raw])
_MOST_KEYS = 64


class MessageReader:
    """Threads can share one. Where no field is named, each message's own keys decide."""

    def __init__(self, options: ReadOptions, needs_time: bool) -> None:
        self.wants_timestamps = options.time == RECORD_TIME
        self._options = options
        self._sieve = Sieve(options, needs_time)
        self._named = {role: Choice.parse(named) for role in ROLES if (named := getattr(options, role))}
        self._where = tuple(map(Condition.parse, options.where))
        list_of(self._mapping(()).fields)

    def read(
        self, values: Sequence[Value], place: Callable[[int], str], timestamps: Sequence[int] | None = None
    ) -> Parsed:
        records, events, mapping = self._cut(values, place)
        if self.wants_timestamps and timestamps is not None:
            stamps = np.array([-1 if stamp is None else stamp for stamp in timestamps], np.int64)
            stamps = stamps if events is None else stamps[events]
            kinds = np.where(stamps < 0, MISSING, ZONED).astype(np.uint8)
            records.times = Times(scale_epochs(stamps, UNITS["ms"]), kinds)
        return self._sieve.sift(records, mapping)

    def read_body(self, body: bytes) -> Parsed:
        """JSON Lines, one array, or one object. Raises CooccurError for an array that is not whole."""
        body = body.removeprefix(b"\xef\xbb\xbf")
        if body.lstrip().startswith(b"["):
            try:
                return self.read(list(map(bytes, _ARRAY.decode(mended(body)))), lambda index: f"element {index + 1}")
            except FAILURES as error:
                raise CooccurError(f"the body is not one JSON array: {error}") from None
        lines = [body] if _keys([body]) else body.split(b"\n")
        numbers = [number for number, line in enumerate(lines) if line.strip()]
        return self.read([lines[number] for number in numbers], lambda index: f"line {numbers[index] + 1}")

    def describe(self, values: Sequence[Value]) -> str:
        """Which fields these messages are read by."""
        mapping = self._mapping(keys := _keys(values))
        shown = {
            role: self._named.get(role) or " or ".join(candidates(role, keys)) or "(not found)"
            for role in mapping._fields[:3]
        }
        return ", ".join(f"{role} = {choice}" for role, choice in shown.items())

    def explain(self, values: Sequence[Value]) -> str:
        """The commonest cause of rejection among these messages, and their field names. It holds no value."""
        sample = values[:1000]
        rejected = self.read(sample, str, [0] * len(sample)).tally.rejected
        found = f"Fields found: {show_fields(fields_found(sample))}"
        if not rejected:
            return found
        reason = max(rejected, key=lambda reason: rejected[reason])
        cause = MEANINGS[reason]
        if reason == Verdict.MALFORMED.reason:
            framed = sum(value[:1] == b"\0" for value in sample if value) > rejected[reason] / 2
            cause = "not one JSON object" + (
                "; it looks like Avro or Protobuf from a schema registry" if framed else ""
            )
        elif reason.removeprefix("no_") in ROLES or reason == Verdict.AMBIGUOUS_FIELDS.reason:
            cause += f". Reading {self.describe(sample)}; --user, --item and --time name the fields"
        return f"{reason}: {cause}. {found}"

    def _cut(self, values: Sequence[Value], place: Callable[[int], str]) -> tuple[Records, Array | None, Mapping]:
        if len(self._named) == len(ROLES):
            mapping = self._mapping(())
            return *cut_events(values, mapping, place), mapping

        # Most batches have no keys but those of their first messages, and one pass both reads and proves that.
        keys = _keys(values[:8])
        if len(keys) <= _MOST_KEYS:
            mapping = self._mapping(keys)
            wanted = top_keys(mapping)
            strict = shape_of(wanted, tuple(key for key in keys if key not in wanted and usable_key(key)))
            records, events = cut_events(values, mapping, place, strict)
            doubted = np.flatnonzero(records.verdicts == Verdict.MALFORMED.value)
            more = _keys(values[index] for index in (doubted if events is None else events[doubted]).tolist())
            if not more:
                return records, events, mapping
            keys += more
        else:
            keys = _keys(values)
        mapping = self._mapping(keys)
        return *cut_events(values, mapping, place), mapping

    def _mapping(self, keys: tuple[str, ...]) -> Mapping:
        user, item, time = (self._named.get(role) or _guess(role, keys) for role in ROLES)
        return Mapping(user, item, None if self.wants_timestamps else time, self._where)


def _guess(role: str, keys: tuple[str, ...]) -> Choice:
    return Choice(tuple((key,) for key in dict.fromkeys([role, *candidates(role, keys)])), guessed=True)


def _keys(values: Iterable[Value]) -> tuple[str, ...]:
    objects, _ = decode_each(_OBJECT.decode, (mended(value) for value in values if value), {})
    return tuple(sorted(set().union(*objects)))
