"""Clicks from Kafka records and HTTP bodies. What becomes of a message depends on that message alone."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import lru_cache

import msgspec
import numpy as np

from stream_app.core.clicks import Clicks
from stream_app.core.ids import PLACEHOLDER, tidy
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
from stream_app.inputs.mapping import ROLES, Choice, Condition, Mapping, candidates, is_own_name, show_fields
from stream_app.inputs.options import NO_TIME, RECORD_TIME, ReadOptions
from stream_app.inputs.parsed import Parsed
from stream_app.inputs.paths import list_of
from stream_app.inputs.records import Records
from stream_app.inputs.sieve import Sieve
from stream_app.inputs.tally import MEANINGS, Tally, Verdict

_OBJECT = msgspec.json.Decoder(dict[str, msgspec.Raw])
_ARRAY = msgspec.json.Decoder(list[msgspec.Raw])
_MOST_KEYS = 200
_MOST_SPELLINGS = 24


class MessageReader:
    """Threads can share one. Where no field is named, each message's own keys decide."""

    def __init__(self, options: ReadOptions, needs_time: bool) -> None:
        self.wants_timestamps = options.time == RECORD_TIME
        self._options = options
        self._sieve = Sieve(options, needs_time)
        self._named = {role: Choice.parse(named) for role in ROLES if (named := getattr(options, role))}
        self._where = tuple(map(Condition.parse, options.where))
        self._mapping = lru_cache(maxsize=4)(self._map_keys)
        self._most_fields = len(self._mapping(()).fields) + _MOST_SPELLINGS
        self._familiar: tuple[str, ...] = ()  # only a hint: it changes the speed, and no result
        list_of(self._mapping(()).fields)

    def read(
        self, values: Sequence[Value], place: Callable[[int], str], timestamps: Sequence[int] | None = None
    ) -> Parsed:
        """`place` names a message by its index. `timestamps` are Kafka's milliseconds."""
        keys, cut = self._cut_if_familiar(values, place)
        mapping = self._mapping(keys)
        if cut is None and len(mapping.fields) > self._most_fields:
            return self._read_halves(values, place, timestamps)
        records, events = cut or cut_events(values, mapping, place)
        if self.wants_timestamps and timestamps is not None:
            stamps = np.array([-1 if stamp is None else stamp for stamp in timestamps], np.int64)
            stamps = stamps if events is None else stamps[events]
            kinds = np.where(stamps < 0, MISSING, ZONED).astype(np.uint8)
            records.times = Times(scale_epochs(stamps, UNITS["ms"]), kinds)
        return self._sieve.sift(records, mapping, self._stand_ins(values, keys, records, events))

    def _stand_ins(
        self, values: Sequence[Value], keys: tuple[str, ...], records: Records, events: Array | None
    ) -> Iterator[tuple[Array, Verdict]]:
        """As in a file, a field is chosen by its name: an empty `user_id` does not make `session_id` the user."""
        for role, if_empty in ("user", Verdict.NO_USER), ("item", Verdict.NO_ITEM):
            if role in self._named or len(names := candidates(role, keys)) < 2:
                continue
            doubtful = records.verdicts == Verdict.ACCEPTED
            for own in map(records.columns.__getitem__, filter(is_own_name, names)):
                doubtful &= own.spread(tidy(own.texts)[1] == PLACEHOLDER)
            verdicts = np.zeros_like(records.verdicts)
            for row in np.flatnonzero(doubtful).tolist():
                if len(present := candidates(role, _keys([values[row if events is None else events[row]]]))) > 1:
                    verdicts[row] = if_empty if any(map(is_own_name, present)) else Verdict.AMBIGUOUS_FIELDS
            yield from ((verdicts == verdict, verdict) for verdict in (if_empty, Verdict.AMBIGUOUS_FIELDS))

    def warm_up(self) -> None:
        """Compile or load the kernels that messages need, which would otherwise stall the first batch."""
        for reader in self, MessageReader(ReadOptions(), needs_time=True):
            reader.read([b'{"user": "a", "item": 1, "time": 1}', b'{"uid": "a", "sku": 1, "ts": "?"}'], str, [0, 0])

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
        keys = _keys(values)
        found = {role: show_fields(candidates(role, keys)).replace(", ", " or ") for role in ROLES}
        return ", ".join(
            f"{role} = {self._named.get(role) or (role if role in keys else found[role])}" for role in ROLES
        )

    def explain(self, values: Sequence[Value]) -> str:
        """The commonest cause of rejection among these messages, and their field names. It holds no value."""
        sample = values[:1000]
        rejected = self.read(sample, str, [0] * len(sample)).tally.rejected
        found = f"Fields found: {show_fields(fields_found(sample))}"
        if not rejected:
            return found
        reason = max(rejected, key=lambda reason: rejected[reason])
        cause = MEANINGS[reason]
        if sum(value[:1] == b"\0" for value in sample if value) > rejected[reason] / 2:
            cause = "the messages look like Avro or Protobuf from a schema registry, and cooccur reads JSON"
        elif reason == Verdict.MALFORMED.reason:
            cause = "a message must be one JSON object"
        elif reason.removeprefix("no_") in ROLES or reason == Verdict.AMBIGUOUS_FIELDS.reason:
            cause += f". Reading {self.describe(sample)}; --user, --item and --time name the fields"
        return f"{reason}: {cause}. {found}"

    def _cut_if_familiar(
        self, values: Sequence[Value], place: Callable[[int], str]
    ) -> tuple[tuple[str, ...], tuple[Records, Array | None] | None]:
        """Every key that the messages have, where it matters; and the records, if finding the keys gave those too.

        Most batches have only keys that were seen before, and one strict pass both reads them and proves that.
        """
        if len(self._named) == len(ROLES):
            return (), None
        familiar = self._familiar or _keys(values[:1])
        if not self._are_few(familiar):
            return _keys(values), None
        mapping = self._mapping(familiar)
        wanted = top_keys(mapping)
        strict = shape_of(wanted, tuple(key for key in familiar if key not in wanted and usable_key(key)))
        records, events = cut_events(values, mapping, place, strict)
        failed = np.flatnonzero((records.verdicts == Verdict.MALFORMED) | (records.verdicts == Verdict.BAD_ENCODING))
        more = _keys(values[index] for index in (failed if events is None else events[failed]).tolist())
        keys = tuple(sorted({*familiar, *more}))
        self._familiar = keys if self._are_few(keys) else ()
        return keys, None if more else (records, events)

    def _are_few(self, keys: tuple[str, ...]) -> bool:
        few = len(keys) <= _MOST_KEYS and sum(map(len, keys)) <= 100 * _MOST_KEYS
        return few and len(self._mapping(keys).fields) <= self._most_fields

    def _read_halves(
        self, values: Sequence[Value], place: Callable[[int], str], timestamps: Sequence[int] | None
    ) -> Parsed:
        """Each spelling of a field is a column for the whole batch, so a batch cannot have very many."""
        if len(values) == 1:
            reason = Verdict.AMBIGUOUS_FIELDS.reason
            return Parsed(Clicks.of([]), Tally(1, rejected={reason: 1}, places={reason: [place(0)]}), {}, 0)
        half = len(values) // 2
        first = self.read(values[:half], place, timestamps and timestamps[:half])
        second = self.read(values[half:], lambda index: place(half + index), timestamps and timestamps[half:])
        return Parsed.concat([first, second])

    def _map_keys(self, keys: tuple[str, ...]) -> Mapping:
        user, item, time = (self._named.get(role) or _guess(role, keys) for role in ROLES)
        return Mapping(user, item, None if self._options.time in (RECORD_TIME, NO_TIME) else time, self._where)


def _guess(role: str, keys: tuple[str, ...]) -> Choice:
    return Choice(tuple((key,) for key in dict.fromkeys([role, *candidates(role, keys)])), guessed=True)


def _keys(values: Iterable[Value]) -> tuple[str, ...]:
    objects, _ = decode_each(_OBJECT.decode, (mended(value).decode(errors="replace") for value in values if value), {})
    return tuple(sorted(set().union(*objects)))
