"""Epoch numbers, ISO 8601 and access logs' times, told apart value by value."""

from typing import NamedTuple

import numpy as np

from stream_app.core.clicks import SECOND
from stream_app.core.ids import is_digit, is_placeholder, trim
from stream_app.core.jit import Array, inline, kernel
from stream_app.core.texts import Texts

# What a value turned out to be. A LOCAL time names no zone. Only the slower readers find an AMBIGUOUS date.
ZONED, LOCAL, MISSING, UNREADABLE, AMBIGUOUS = range(5)
# A unit is the power of ten that turns it into nanoseconds.
UNITS = {"s": 9, "ms": 6, "us": 3, "ns": 0}
BY_SIZE = -1
FAR_FUTURE = 9 * 10**18

_ZERO, _POINT, _COMMA, _MINUS, _PLUS, _COLON, _SLASH, _SPACE, _T, _Z, _E = b"0.,-+:/ tze"
_LOWER_CASE = 32
_COMPACT = len("20150517120000")  # As milliseconds, that would be centuries from now.
_UTC, _GMT = int.from_bytes(b"utc"), int.from_bytes(b"gmt")
_MONTHS = tuple(map(int.from_bytes, b"jan feb mar apr may jun jul aug sep oct nov dec".split()))
_POWERS = 10 ** np.arange(20, dtype=np.uint64)


class Times(NamedTuple):
    values: Array  # int64 nanoseconds
    kinds: Array  # uint8


def read_times(texts: Texts, unit: int = BY_SIZE) -> Times:
    return Times(*_read(texts.offsets, texts.data, unit))


def scale_epochs(numbers: Array, unit: int = BY_SIZE) -> Array:
    """What `read_times` gives for the same int64 numbers written out."""
    return _scale(numbers, unit)


@inline
def _unit_of(whole_digits: int) -> int:
    """Seconds reach the year 5138 in 11 digits, and milliseconds have 12 from 1973 on."""
    return 9 if whole_digits <= 11 else 6 if whole_digits <= 14 else 3 if whole_digits <= 17 else 0


@inline
def _shifted(digits: np.uint64, count: int, shift: int) -> int:
    """A number of `count` digits, times ten to the `shift`."""
    if count == 0 or count + shift <= 0:
        return 0
    if count + shift > 19:
        return FAR_FUTURE
    scaled = digits * _POWERS[shift] if shift >= 0 else digits // _POWERS[-shift]
    return int(np.int64(min(scaled, np.uint64(FAR_FUTURE))))


@inline
def _number(data: Array, at: int, end: int, most: int) -> tuple[int, int]:
    """Up to `most` digits, or -1 if there are none, and where they end."""
    start, value = at, 0
    while at < min(end, start + most) and is_digit(data[at]):
        value, at = 10 * value + data[at] - _ZERO, at + 1
    return value if at > start else -1, at


@inline
def _peek(data: Array, at: int, end: int) -> int:
    return int(np.int64(data[at])) if at < end else 0


@inline
def _epoch(data: Array, at: int, end: int, unit: int) -> tuple[int, int]:
    sign = -1 if data[at] == _MINUS else 1
    at += sign < 0
    start, digits, count, exponent, point = at, np.uint64(0), 0, 0, 0
    while at < end:
        byte = data[np.uint64(at)]
        if is_digit(byte):
            if count < 19:
                digits = digits * np.uint64(10) + np.uint64(byte - _ZERO)
                count += int(digits > 0)
                exponent -= point
            else:
                exponent += 1 - point
        elif byte in (_POINT, _COMMA) and not point and at > start:
            point = 1
        else:
            break
        at += 1
    if at > start and _peek(data, at, end) | _LOWER_CASE == _E:
        signed = _peek(data, at + 1, end) == _PLUS
        from_spreadsheet = signed and data[at] != _E and count <= 6
        power, at = _number(data, at + 1 + signed, end, 2)
        # A spreadsheet's 1.76723E+12 is hours from the time that it once was.
        if power < 0 or from_spreadsheet:
            return 0, UNREADABLE
        exponent += power
    if at == start or at < end:
        return 0, UNREADABLE
    return sign * _shifted(digits, count, exponent + (_unit_of(count + exponent) if unit == BY_SIZE else unit)), ZONED


@inline
def _days(year: int, month: int, day: int) -> int:
    """Since 1970. Counting years from March puts the leap day last."""
    year, month = (year, month - 3) if month > 2 else (year - 1, month + 9)
    return 365 * year + year // 4 - year // 100 + year // 400 + (153 * month + 2) // 5 + day - 719_469


@inline
def _clock(data: Array, at: int, end: int) -> tuple[int, int]:
    """Nanoseconds since midnight, or -1, and where the text goes on."""
    hour, at = _number(data, at, end, 2)
    minute, at = _number(data, at + (_peek(data, at, end) == _COLON), end, 2)
    second = fraction = 0
    if _peek(data, at, end) == _COLON or is_digit(_peek(data, at, end)):
        second, at = _number(data, at + (data[at] == _COLON), end, 2)
        if _peek(data, at, end) in (_POINT, _COMMA):
            start = at + 1
            fraction, at = _number(data, start, end, 9)
            fraction *= 10 ** (9 - (at - start))
            at = _number(data, at, end, 9)[1]
    seconds = 3600 * hour + 60 * minute + second
    if min(hour, minute, second, fraction) < 0 or minute > 59 or second > 60 or seconds > 86_400:
        return -1, at
    return seconds * SECOND + fraction, at


@inline
def _word(data: Array, at: int, end: int) -> int:
    """Three letters, in lower case, as one number."""
    word = 0
    for step in range(3):
        word = word << 8 | _peek(data, at + step, end) | _LOWER_CASE
    return word


@inline
def _utc_name(data: Array, at: int, end: int) -> int:
    """Step over a space or tab, and over Z, UTC or GMT."""
    at += at < end and data[at] <= _SPACE
    word = _word(data, at, end)
    return at + 3 if word in (_UTC, _GMT) else at + (word >> 16 == _Z)


@inline
def _zone(data: Array, at: int, end: int) -> tuple[int, int]:
    """Seconds east of UTC, and the kind of time that this makes it."""
    if at == end:
        return 0, LOCAL
    at, east = _utc_name(data, at, end), 0
    if _peek(data, at, end) in (_PLUS, _MINUS):
        sign, minutes = 1 if data[at] == _PLUS else -1, 0
        hours, at = _number(data, at + 1, end, 2)
        if at < end and data[at] != _SPACE:
            minutes, at = _number(data, at + (data[at] == _COLON), end, 2)
        if not (0 <= hours <= 23 and 0 <= minutes <= 59):
            return 0, UNREADABLE
        east, at = sign * (3600 * hours + 60 * minutes), _utc_name(data, at, end)
    return east, ZONED if at == end else UNREADABLE


@inline
def _date(data: Array, start: int, end: int) -> tuple[int, int, int, int]:
    """The year, month and day of 2015-05-17, or of an access log's 17/May/2015, and where the text goes on."""
    first, at = _number(data, start, end, 4)
    mark = _peek(data, at, end)
    if mark == _SLASH and at <= start + 2 and _peek(data, at + 4, end) == _SLASH:
        month, name = 12, _word(data, at + 1, end)
        while month > 0 and _MONTHS[month - 1] != name:
            month -= 1
        year, at = _number(data, at + 5, end, 4)
        return year, month, first, at
    step = int(mark in (_MINUS, _SLASH, _POINT))
    month, at = _number(data, at + step, end, 2)
    if step and _peek(data, at, end) != mark:
        return 0, 0, 0, at
    day, at = _number(data, at + step, end, 2)
    return first, month, day if step or at == start + 8 else 0, at


@inline
def _calendar_time(data: Array, start: int, end: int) -> tuple[int, int]:
    year, month, day, at = _date(data, start, end)
    days, clock = _days(year, month, day), 0
    if not (year >= 1900 and 1 <= month <= 12 and day >= 1 and days < _days(year + month // 12, month % 12 + 1, 1)):
        return 0, UNREADABLE
    if _peek(data, at, end) | _LOWER_CASE in (_T, _SPACE, _COLON) and is_digit(_peek(data, at + 1, end)):
        at += 1
    if is_digit(_peek(data, at, end)) and (not is_digit(data[at - 1]) or end - start == _COMPACT):
        clock, at = _clock(data, at, end)
    east, kind = _zone(data, at, end)
    if clock < 0:
        return 0, UNREADABLE
    return FAR_FUTURE if year > 2250 else (86_400 * days - east) * SECOND + clock, kind


@kernel
def _read(offsets: Array, data: Array, unit: int) -> tuple[Array, Array]:
    values, kinds = np.empty(len(offsets) - 1, np.int64), np.empty(len(offsets) - 1, np.uint8)
    for index in range(len(values)):
        start, end = trim(data, offsets[index], offsets[index + 1])
        value, kind = 0, MISSING
        if not is_placeholder(data, start, end):
            value, kind = _epoch(data, start, end, unit)
            if kind == UNREADABLE or (value == FAR_FUTURE and end - start == _COMPACT):
                dated = _calendar_time(data, start, end)
                value, kind = (value, kind) if dated[1] == UNREADABLE else dated
        values[index], kinds[index] = value, kind
    return values, kinds


@kernel
def _scale(numbers: Array, unit: int) -> Array:
    values = np.empty(len(numbers), np.int64)
    for index, number in enumerate(numbers):
        digits, count = np.uint64(abs(number)), 19
        while count > 0 and digits < _POWERS[count - 1]:
            count -= 1
        values[index] = (1 if number > 0 else -1) * _shifted(
            digits, count, _unit_of(count) if unit == BY_SIZE else unit
        )
    return values
