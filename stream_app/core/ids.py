"""The one spelling of a user or item: trimmed, and with pandas' 7.0 as 7."""

import re
from decimal import Decimal

import numpy as np

from stream_app.core.jit import Array, brief, copy, inline, kernel
from stream_app.core.texts import Texts

PLACEHOLDERS = ("", "-", "null", "NULL", "NA", "N/A", "#N/A", "<NA>", "NaN", "nan", "None", "undefined", "\\N")
FINE, PLACEHOLDER, ROUNDED = range(3)

_ZERO, _NINE, _POINT, _MINUS, _PLUS, _SMALL_E, _EQUALS, _QUOTE = b'09.-+e="'
_EXACT_FLOATS = 2**53
_SCIENTIFIC = re.compile(r"\d(?:[.,](\d+))?([eE]\+?)(\d+)", re.ASCII)
_LONGEST_PLACEHOLDER = max(map(len, PLACEHOLDERS))


def _packed(text: str) -> int:
    """A short text as one number. Seven bits a byte fit the longest placeholder."""
    return sum(byte << 7 * place for place, byte in enumerate(text.encode()))


_PACKED_PLACEHOLDERS = tuple(map(_packed, PLACEHOLDERS))


def tidy(texts: Texts) -> tuple[Texts, Array]:
    """Each text in its one spelling, and whether it is FINE, a PLACEHOLDER, or ROUNDED as in 1.23457E+11."""
    offsets, data, kinds = _tidy(texts.offsets, texts.data)
    texts = Texts(offsets, data)
    if kinds.max(initial=FINE) < ROUNDED:
        return texts, kinds
    rows, order = np.flatnonzero(kinds == ROUNDED), np.arange(len(texts))
    floats = [data[offsets[row] : offsets[row + 1]].tobytes().decode("latin-1") for row in rows.tolist()]
    mended = {row: whole for row, text in zip(rows, floats, strict=True) if (whole := _unrounded(text))}
    order[list(mended)], kinds[list(mended)] = len(texts) + np.arange(len(mended)), FINE
    return Texts.concat([texts, Texts.of(mended.values())]).take(order), kinds


def spelled(text: str) -> str:
    """One user or item as `tidy` spells it, for a query."""
    encoded = text.encode()
    start, end, kind = _core_of_one(encoded)
    core = encoded[start:end].decode()
    return (_unrounded(core) or core) if kind == ROUNDED else core


def _unrounded(text: str) -> str | None:
    """The id that something like a float stands for, or None if it may have lost digits."""
    if text.endswith(".0"):
        whole = int(text[:-2])
        return str(whole) if whole < _EXACT_FLOATS or whole % 2 else None
    if not (match := _SCIENTIFIC.fullmatch(text)):
        return text
    places, mark, power = len(match[1] or ""), match[2], int(match[3])
    is_java = mark == "E" and places > 0 and power >= 7  # 2.14716928E8, with every digit that is not 0
    if "+" not in mark and not is_java:
        return text  # 1e5 and 2E3 are hex, or SKUs.
    is_r = mark == "e+" and places < 5 <= power - places  # 2e+05. C and spreadsheets round to six digits.
    number = Decimal(text.replace(",", "."))
    is_exact = (is_java or is_r or places >= power) and number < _EXACT_FLOATS
    return None if not is_exact else str(int(number)) if number == int(number) else text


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
def _is_wrapped(data: Array, start: int, end: int) -> bool:
    """Exports write ="007" to keep a spreadsheet from dropping the zeros."""
    if end - start < 3 or data[start] != _EQUALS or data[start + 1] != _QUOTE:
        return False
    start += 2
    while start < end and data[start] != _QUOTE:
        start += 1
    return start == end - 1


@inline
def _whole_end(data: Array, start: int, end: int) -> int:
    """Where the 7 of 7.0 or 7.00 ends. For any other text, `end`."""
    point = end - 1
    while point > start and data[point] == _ZERO:
        point -= 1
    if point <= start or point == end - 1 or data[point] != _POINT:
        return end
    start += data[start] == _MINUS
    is_whole = start < point and _all_digits(data, start, point) and (data[start] != _ZERO or start == point - 1)
    return point if is_whole else end


@inline
def _has_exponent(data: Array, start: int, end: int) -> bool:
    # The second byte is a point, a decimal comma or the e.
    if end - start < 5 or (data[start + 1] | 2 != _POINT and data[start + 1] | 32 != _SMALL_E):
        return False
    mark = end - 1 - is_digit(data[end - 1]) - is_digit(data[end - 2])
    mark -= data[mark] == _PLUS
    return bool(
        data[mark] | 32 == _SMALL_E
        and is_digit(data[start])
        and is_digit(data[end - 1])
        and (mark == start + 1 or (mark > start + 1 and _all_digits(data, start + 2, mark)))
    )


@inline
def _core_of(data: Array, start: int, end: int) -> tuple[int, int, int]:
    """Where the id starts and ends within a text, and its kind."""
    start, end = trim(data, start, end)
    if _is_wrapped(data, start, end):
        start, end = trim(data, start + 2, end - 1)
    whole = _whole_end(data, start, end)
    # Floats skip integers from 9007199254740992 on, and are written with an exponent from 1e+16.
    if _has_exponent(data, start, end) or (whole == end - 2 == start + 16 and data[start] == _NINE):
        return start, end, ROUNDED
    return start, whole, PLACEHOLDER if is_placeholder(data, start, whole) else FINE


@brief
def _core_of_one(text: bytes) -> tuple[int, int, int]:
    return _core_of(np.frombuffer(text, np.uint8), 0, len(text))


@kernel
def _tidy(offsets: Array, data: Array) -> tuple[Array, Array, Array]:
    ends, tidied = np.empty(len(offsets), np.int64), np.empty(len(data), np.uint8)
    kinds = np.empty(len(offsets) - 1, np.uint8)
    ends[0] = 0
    for index in range(len(kinds)):
        start, end, kinds[index] = _core_of(data, offsets[index], offsets[index + 1])
        ends[index + 1] = copy(data, start, tidied, ends[index], end - start)
    return ends, tidied[: ends[-1]], kinds
