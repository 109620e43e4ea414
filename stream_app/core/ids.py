"""The one spelling of a user or item: trimmed, and with pandas' 7.0 as 7."""

import numpy as np

from stream_app.core.jit import Array, copy, inline, kernel
from stream_app.core.texts import Texts

PLACEHOLDERS = ("", "-", "null", "NULL", "NA", "NaN", "nan", "None", "undefined", "\\N")
FINE, PLACEHOLDER, ROUNDED = range(3)

_ZERO, _NINE, _POINT, _MINUS, _PLUS, _SMALL_E = b"09.-+e"
_LONGEST_PLACEHOLDER = max(map(len, PLACEHOLDERS))


def _packed(text: str) -> int:
    """A short text as one number. Seven bits a byte fit the longest placeholder."""
    return sum(byte << 7 * place for place, byte in enumerate(text.encode()))


_PACKED_PLACEHOLDERS = tuple(map(_packed, PLACEHOLDERS))


def tidy(texts: Texts) -> tuple[Texts, Array]:
    """Each text in its one spelling, and whether it is FINE, a PLACEHOLDER, or ROUNDED as in 1.23457E+11."""
    offsets, data, kinds = _tidy(texts.offsets, texts.data)
    return Texts(offsets, data), kinds


@inline
def is_digit(byte: int) -> bool:
    return bool((byte >= _ZERO) & (byte <= _NINE))


@inline
def _is_space(data: Array, at: int, length: int) -> bool:
    """Whether these bytes are one character that Python's `str.strip` removes."""
    code = 0
    for step in range(length):
        code = code << 8 | data[at + step]
    if length == 1:
        return 9 <= code <= 13 or 28 <= code <= 32
    if length == 2:
        return code in (0xC285, 0xC2A0)
    return 0xE28080 <= code <= 0xE2808A or code in (0xE19A80, 0xE280A8, 0xE280A9, 0xE280AF, 0xE2819F, 0xE38080)


@inline
def trim(data: Array, start: int, end: int) -> tuple[int, int]:
    length = 1
    while length <= min(3, end - start) and not 32 < data[start] < 128:
        start, length = (start + length, 1) if _is_space(data, start, length) else (start, length + 1)
    length = 1
    while length <= min(3, end - start) and not 32 < data[end - 1] < 128:
        end, length = (end - length, 1) if _is_space(data, end - length, length) else (end, length + 1)
    return start, end


@inline
def is_placeholder(data: Array, start: int, end: int) -> bool:
    if end - start > _LONGEST_PLACEHOLDER:
        return False
    packed = 0
    for step in range(end - start):
        if not 0 < data[start + step] < 128:
            return False
        packed |= int(data[start + step]) << 7 * step
    return packed in _PACKED_PLACEHOLDERS


@inline
def _all_digits(data: Array, start: int, end: int) -> bool:
    while start < end and is_digit(data[start]):
        start += 1
    return start == end


@inline
def _is_whole_float(data: Array, start: int, end: int) -> bool:
    if end - start < 3 or data[end - 2] != _POINT or data[end - 1] != _ZERO:
        return False
    start += data[start] == _MINUS
    return start < end - 2 and _all_digits(data, start, end - 2) and (data[start] != _ZERO or start == end - 3)


@inline
def _is_rounded(data: Array, start: int, end: int) -> bool:
    return bool(
        end - start >= 7
        and data[end - 3] == _PLUS
        and data[end - 4] | 32 == _SMALL_E
        and is_digit(data[start])
        and data[start + 1] | 2 == _POINT  # or a decimal comma
        and _all_digits(data, start + 2, end - 4)
        and _all_digits(data, end - 2, end)
    )


@kernel
def _tidy(offsets: Array, data: Array) -> tuple[Array, Array, Array]:
    ends, tidied = np.empty(len(offsets), np.int64), np.empty(len(data), np.uint8)
    kinds = np.empty(len(offsets) - 1, np.uint8)
    ends[0] = 0
    for index in range(len(kinds)):
        start, end = trim(data, offsets[index], offsets[index + 1])
        if _is_whole_float(data, start, end):
            end -= 2
        kinds[index] = (
            PLACEHOLDER if is_placeholder(data, start, end) else ROUNDED if _is_rounded(data, start, end) else FINE
        )
        ends[index + 1] = copy(data, start, tidied, ends[index], end - start)
    return ends, tidied[: ends[-1]], kinds
