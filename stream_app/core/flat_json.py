"""The values of some keys in JSON Lines, found without the GIL where a line is plain.

A plain line is one valid object with no escape, exponent or nesting. Nothing is decided about any other line.
"""

import numpy as np

from stream_app.core.ids import is_digit
from stream_app.core.jit import Array, inline, kernel
from stream_app.core.texts import Texts

_OPEN, _CLOSE, _QUOTE, _BACKSLASH, _COMMA, _COLON, _MINUS, _POINT, _ZERO, _N, _SPACE, _RETURN, _NEWLINE = (
    b'{}"\\,:-.0n \r\n'
)
_NULL, _TRUE, _FALSE = map(int.from_bytes, (b"null", b"true", b"false"))
_LONGEST_NUMBER = 40
_TRIAL_LINES = 100


def find_values(text: bytes, lines: int, keys: Texts) -> tuple[Array, Array, Array] | None:
    """For each key, where its value starts and ends in each line; and the line, start and end of each other line.

    `text` is UTF-8, and ends with a newline. None if most of its first lines are not plain.
    """
    starts, ends, others, is_whole = _find_values(np.frombuffer(text, np.uint8), lines, keys.offsets, keys.data)
    return (starts, ends, others) if is_whole else None


# The newline at the end stops every loop.


@inline
def _past_spaces(data: Array, at: int) -> int:
    while data[np.uint64(at)] == _SPACE:
        at += 1
    return at


@inline
def _past_string(data: Array, at: int) -> int:
    """-1 if it is not plain."""
    if data[np.uint64(at)] != _QUOTE:
        return -1
    while True:
        at += 1
        byte = data[np.uint64(at)]
        if (byte == _QUOTE) | (byte == _BACKSLASH) | (byte < _SPACE):
            return at + 1 if byte == _QUOTE else -1


@inline
def _past_digits(data: Array, start: int) -> int:
    at = start
    while is_digit(data[np.uint64(at)]):
        at += 1
    return at if 0 < at - start <= _LONGEST_NUMBER else -1


@inline
def _past_bare_value(data: Array, start: int, is_wanted: bool) -> int:
    """-1 if it is not plain. A wanted value must read as it is written, which -0.0 and true may not."""
    at = start + (data[start] == _MINUS)
    if not is_digit(data[at]):
        at, word = start, 0
        while at < start + len("false") and data[at] > _COLON and data[at] != _CLOSE:
            at, word = at + 1, word << 8 | data[at]
        return at if word == _NULL or (not is_wanted and word in (_TRUE, _FALSE)) else -1
    end = _past_digits(data, at)
    if end < 0 or (data[at] == _ZERO and (end > at + 1 or (is_wanted and (at > start or data[end] == _POINT)))):
        return -1
    return _past_digits(data, end + 1) if data[end] == _POINT else end


@inline
def _find_key(data: Array, start: int, end: int, offsets: Array, keys: Array) -> int:
    for key in range(len(offsets) - 1):
        if offsets[key + 1] - offsets[key] == end - start:
            at, shift = start, offsets[key] - start
            while at < end and data[np.uint64(at)] == keys[np.uint64(at + shift)]:
                at += 1
            if at == end:
                return key
    return -1


@kernel
def _find_values(data: Array, lines: int, offsets: Array, keys: Array) -> tuple[Array, Array, Array, bool]:
    starts, ends = np.zeros((len(offsets) - 1, lines), np.int32), np.zeros((len(offsets) - 1, lines), np.int32)
    others, count, first = np.empty((lines, 3), np.int32), 0, 0
    for line in range(lines):
        at, sign, is_plain = first, _OPEN, False
        while data[at] == sign:
            name = _past_spaces(data, at + 1)
            colon = _past_string(data, name)
            if colon < 0 or data[colon] != _COLON:
                break
            key, value = _find_key(data, name + 1, colon - 1, offsets, keys), _past_spaces(data, colon + 1)
            quoted = int(data[value] == _QUOTE)
            end = _past_string(data, value) if quoted else _past_bare_value(data, value, key >= 0)
            if end < 0:
                break
            if key >= 0:
                starts[key, line], ends[key, line] = value + quoted, value if data[value] == _N else end - quoted
            at, sign = _past_spaces(data, end), _COMMA
            is_plain = data[at] == _CLOSE and data[at + 1 + (data[at + 1] == _RETURN)] == _NEWLINE
        while data[np.uint64(at)] != _NEWLINE:
            at += 1
        if not is_plain:
            others[count, 0], others[count, 1], others[count, 2] = line, first, at + 1
            count += 1
            if count > _TRIAL_LINES + line // 2:
                return starts, ends, others, False
        first = at + 1
    return starts, ends, others[:count], True
