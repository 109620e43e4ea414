"""Where the fields are in lines of the Common and Combined Log Formats.

    client ident login [time] "method url protocol" status size "referrer" "agent"

Real logs have tabs for spaces, bare quotes and spaces in the URL, and more fields at either end.
"""

import numpy as np

from stream_app.core.ids import is_digit
from stream_app.core.jit import Array, inline, kernel

FIELDS = ("client", "login", "time", "method", "url", "status", "referrer", "agent")
_CLIENT, _LOGIN, _TIME, _METHOD, _URL, _STATUS, _REFERRER, _AGENT = range(len(FIELDS))
_SPACE, _QUOTE, _BACKSLASH, _OPEN, _CLOSE, _DASH, _COMMA = b' "\\[]-,'
_PROTOCOL = tuple(b"HTTP/")


def find_fields(data: Array, line_ends: Array) -> tuple[Array, Array]:
    """`spans[field, 0 or 1, line]` is where a field starts or ends. Also, whether each line is whole."""
    return _find_fields(data, line_ends)


@inline
def _word(data: Array, at: int, end: int) -> tuple[int, int]:
    while at < end and data[at] <= _SPACE:
        at += 1
    start = at
    while at < end and data[at] > _SPACE:
        at += 1
    return start, at


@inline
def _find(data: Array, at: int, end: int, byte: int) -> int:
    while at < end and data[np.uint64(at)] != byte:
        at += 1
    return at


@inline
def _put(spans: Array, field: int, line: int, start: int, end: int) -> None:
    spans[field, 0, line], spans[field, 1, line] = start, end


@inline
def _who(data: Array, at: int, end: int, spans: Array, line: int) -> None:
    """The ident is nearly always a dash. The client comes just before it, after any virtual host."""
    client_start, client_end = start, at = _word(data, at, end)
    first_start, first_end, login = start, at, -1
    while True:
        listed = data[at - 1] == _COMMA  # a chain of proxies, which starts with the client
        next_start, next_end = _word(data, at, end)
        if next_start == next_end:
            break
        start, at = next_start, next_end
        if at - start == 1 and data[start] == _DASH:
            if _word(data, at, end)[0] < end:
                first_start, first_end, login = client_start, client_end, 0
            else:
                login = -1
        elif login == 0:
            login = start
        elif login < 0 and not listed:
            client_start, client_end = start, at
    _put(spans, _CLIENT, line, first_start, first_end - (data[first_end - 1] == _COMMA))
    if start > first_start and data[start] != _QUOTE:  # Apache writes "" for an empty login.
        _put(spans, _LOGIN, line, login if login > 0 else start, at)


@inline
def _request(data: Array, at: int, end: int, spans: Array, line: int) -> int:
    """Returns where the status ends, or -1. The request runs up to the first quote that a status follows."""
    opening = at = _word(data, at, end)[0]
    quoted = at < end and data[at] == _QUOTE
    while True:
        closing = _find(data, at + 1, end, _QUOTE) if quoted else _word(data, at, end)[1]
        status, at = _word(data, closing + quoted, end)
        if status >= end:
            return -1
        if at - status == 3 and is_digit(data[status]) and is_digit(data[at - 1]) and data[status - 1] <= _SPACE:
            break
        at = closing
    method, method_end = _word(data, opening + quoted, closing)
    url, last = _word(data, method_end, closing)[0], closing
    while last > url and data[last - 1] > _SPACE:
        last -= 1
    is_protocol = last > url and closing - last > len(_PROTOCOL)
    for step, byte in enumerate(_PROTOCOL):
        is_protocol = is_protocol and data[last + step] == byte
    _put(spans, _METHOD, line, method, method_end)
    _put(spans, _URL, line, url, last - 1 if is_protocol else closing)
    _put(spans, _STATUS, line, status, at)
    return at


@inline
def _line(data: Array, start: int, end: int, spans: Array, line: int) -> bool:
    opening = _find(data, start + 1, end, _OPEN)
    while opening < end and not (data[opening - 1] <= _SPACE and is_digit(data[opening + 1])):
        opening = _find(data, opening + 1, end, _OPEN)
    closing = _find(data, opening, end, _CLOSE)
    if closing >= end:
        return False
    _who(data, start, opening, spans, line)
    _put(spans, _TIME, line, opening + 1, closing)
    at = _request(data, closing + 1, end, spans, line)
    if at < 0:
        return False
    for field in range(_REFERRER, _AGENT + 1):
        at = opening = _find(data, at, end, _QUOTE)
        if opening >= end:
            break
        while at == opening or (at < end and data[at - 1] == _BACKSLASH and data[at + 1] > 13):
            at = _find(data, at + 1, end, _QUOTE)
        if at >= end:
            return False
        _put(spans, field, line, opening + 1, at)
        at += 1
    return True


@kernel
def _find_fields(data: Array, line_ends: Array) -> tuple[Array, Array]:
    spans, whole = np.zeros((len(FIELDS), 2, len(line_ends)), np.int32), np.empty(len(line_ends), np.bool_)
    start = 0
    for line, end in enumerate(line_ends):
        whole[line] = _line(data, start, end, spans, line)
        start = end + 1
    return spans, whole
