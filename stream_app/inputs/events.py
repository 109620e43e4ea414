"""JSON events, cut into columns. Each is decoded by itself, so that none can spoil another."""

import json
from collections.abc import Callable, Iterable
from contextlib import suppress
from decimal import Decimal
from functools import lru_cache
from itertools import islice
from operator import attrgetter
from types import NoneType
from typing import Any

import msgspec
import numpy as np

from stream_app.core.cells import split
from stream_app.core.jit import Array
from stream_app.inputs.mapping import Mapping
from stream_app.inputs.paths import EACH, leaf_paths, list_of, steps_of, walk
from stream_app.inputs.records import Column, Records, decodes
from stream_app.inputs.tally import Verdict

Value = bytes | None
FAILURES = (msgspec.MsgspecError, ValueError, TypeError, RecursionError, ArithmeticError)
# Decoded events are many small objects, which are quickest while they fit in the processor's cache.
_AT_ONCE = 4096
_BOM = b"\xef\xbb\xbf"
_NUMBERS = msgspec.json.Encoder(decimal_format="number")


class Shape:
    """Decodes the wanted top-level keys of an object, and skips the rest.

    With `others`, an object fails if it has a key that is in neither.
    """

    def __init__(self, keys: tuple[str, ...], others: tuple[str, ...] | None = None) -> None:
        names = {key: f"f{number}" for number, key in enumerate(keys + (others or ()))}
        struct = msgspec.defstruct(
            "Event",
            [(name, Any if key in keys else msgspec.Raw, None) for key, name in names.items()],
            rename={name: key for key, name in names.items()},
            forbid_unknown_fields=others is not None,
            gc=False,
        )
        self.getters = {key: attrgetter(names[key]) for key in keys}
        self.empty = struct()
        # Decimal keeps every digit that a float would lose.
        self.decode: Callable[[Any], Any] = msgspec.json.Decoder(struct, float_hook=Decimal).decode


shape_of = lru_cache(maxsize=64)(Shape)


def usable_key(key: str) -> bool:
    """msgspec cannot match a key that needs escapes."""
    return not any(sign in '"\\' or sign < " " for sign in key)


def top_keys(mapping: Mapping) -> tuple[str, ...]:
    """A dotted name may be a path, or one key of a flattened event."""
    return tuple(dict.fromkeys(key for path in mapping.fields for key in (steps_of(path)[0], path) if usable_key(key)))


def decode_each(decode: Callable[[Any], Any], values: Iterable[Any], instead: Any) -> tuple[list[Any], list[int]]:
    """The decoded values, with `instead` for those that fail, and which those were."""
    decoded: list[Any] = []
    failed: list[int] = []
    rest = iter(values)
    while True:
        try:
            decoded.extend(map(decode, rest))
        except FAILURES:
            failed.append(len(decoded))
            decoded.append(instead)
        else:
            return decoded, failed


def fields_found(values: Iterable[Value], most: int = 1000) -> list[str]:
    texts = (mended(value).decode(errors="replace") for value in islice(values, most) if value)
    events, _ = decode_each(msgspec.json.Decoder(float_hook=str).decode, texts, None)
    return list(dict.fromkeys(path for event in events for path in islice(leaf_paths(event), 1000)))


def mended(value: bytes) -> bytes:
    """Without a byte order mark, and with the NaN that Python and pandas write for a missing value as null."""
    value = value.removeprefix(_BOM)
    if b"NaN" not in value and b"Infinity" not in value:
        return value
    try:
        event = json.loads(value, parse_float=Decimal, parse_constant=lambda _: None)
        return _NUMBERS.encode(event)
    except FAILURES:
        return value


def cut_events(
    values: Iterable[Value],
    mapping: Mapping,
    place: Callable[[int], str],
    strict: Shape | None = None,
    skips_blanks: bool = False,
) -> tuple[Records, Array | None]:
    """The records, and each one's event where an event can give several.

    With `strict`, an event that does not fit that shape fails to decode.
    """
    shape, rest = strict or shape_of(top_keys(mapping)), iter(values)
    parts: list[tuple[dict[str, Column], Array, Array]] = []
    while (some := list(islice(rest, _AT_ONCE))) or not parts:
        parts.append(_cut(some, mapping, shape, skips_blanks))
    columns = {name: Column.concat([part[0][name] for part in parts]) for name in mapping.fields}
    verdicts = np.concatenate([part[1] for part in parts])
    if not list_of(mapping.fields):
        return Records(columns, verdicts, place), None
    events = np.concatenate([part[2] + number * _AT_ONCE for number, part in enumerate(parts)])
    return Records(columns, verdicts, lambda row: place(int(events[row]))), events


def _cut(
    values: list[Value], mapping: Mapping, shape: Shape, skips_blanks: bool
) -> tuple[dict[str, Column], Array, Array]:
    events, failed = decode_each(shape.decode, values, shape.empty)
    verdicts = np.zeros(len(values), np.uint8)
    for index in failed:
        events[index], verdicts[index] = _second_look(values[index], shape, skips_blanks)
    tops = {key: list(map(getter, events)) for key, getter in shape.getters.items()}
    nothing = [None] * len(values)

    rows, repeats = np.arange(len(values)), []
    if listed := list_of(mapping.fields):
        outer = walk(tops.get(listed[0], nothing), listed[1:-1])
        repeats = [*outer.sizes, *walk(outer.values, (EACH,)).sizes]
        for sizes in repeats:
            rows = np.repeat(rows, sizes)
        verdicts = verdicts[rows]
        verdicts[np.repeat(np.array([value == [] for value in outer.values], bool), repeats[-1])] = Verdict.EMPTY_LIST

    columns, tested = {}, {condition.field for condition in mapping.where}
    for path in mapping.fields:
        first, *rest = steps_of(path)
        found, sizes_passed = walk(tops.get(first, nothing), tuple(rest))
        if rest and not sizes_passed and (flat := tops.get(path, nothing)) != nothing:
            found = [whole if nested is None else nested for nested, whole in zip(found, flat, strict=True)]
        column = _as_column(found, path in tested, mapping.time is not None and path in mapping.time.fields)
        for sizes in repeats[len(sizes_passed) :]:
            column = column.take(np.repeat(np.arange(len(sizes)), sizes))
        columns[path] = column
    return columns, verdicts, rows


def _second_look(value: Value, shape: Shape, skips_blanks: bool) -> tuple[Any, Verdict]:
    if value is None:
        return shape.empty, Verdict.TOMBSTONE
    if skips_blanks and not value.strip():
        return shape.empty, Verdict.BLANK
    if (better := mended(value)) != value:
        with suppress(*FAILURES):
            return shape.decode(better), Verdict.ACCEPTED
    return shape.empty, Verdict.MALFORMED if decodes(better) else Verdict.BAD_ENCODING


def _as_column(values: list[Any], with_booleans: bool, is_time: bool) -> Column:
    """All strings and all numbers each have a quick way."""
    with suppress(TypeError):
        return Column.of(values)
    types = set(map(type, values))
    if types == {NoneType}:
        return Column.empty(len(values))
    if types <= ({int, NoneType, Decimal} if is_time else {int, NoneType}):
        return Column(split(_NUMBERS.encode(values)[1:-1].lower(), ord(",")))
    return Column.of([value if type(value) is str else _as_text(value, with_booleans) for value in values])


def _as_text(value: Any, with_booleans: bool) -> str:
    if type(value) is int:
        return str(value)
    if type(value) is Decimal:
        return str(int(value)) if abs(value.adjusted()) < 15 and value == int(value) else str(value).lower()
    return str(value).lower() if with_booleans and type(value) is bool else ""
