"""Where the outermost objects of a JSON text start and end, so that an array of any size can be decoded in parts."""

import numpy as np

from stream_app.core.jit import Array, kernel

_OPEN, _CLOSE, _QUOTE, _BACKSLASH, _COMMA, _OPEN_LIST, _CLOSE_LIST, _NEWLINE, _SPACE = b'{}"\\,[]\n '


def find_objects(text: bytes) -> Array:
    """Rows of start, end, and the line of the start. Whatever else lies between commas gets a row too.

    The last row is for what is still open at the end of the text, and may be empty.
    """
    return _find_objects(np.frombuffer(text, np.uint8))


@kernel
def _find_objects(data: Array) -> Array:
    most = 1
    for at in range(len(data)):
        most += (data[at] == _COMMA) | (data[at] == _OPEN) | (data[at] == _CLOSE)
    found = np.empty((most, 3), np.int32)
    count = depth = line = start_line = 0
    start, in_string, escaped = -1, False, False
    for at, byte in enumerate(data):
        line += byte == _NEWLINE
        if in_string:
            # A string cannot hold a newline, so a lost quote spoils no later line.
            in_string = (escaped or byte != _QUOTE) and byte != _NEWLINE
            escaped = byte == _BACKSLASH and not escaped
            continue
        if depth == 0:
            if start >= 0 and byte in (_COMMA, _OPEN):
                found[count, 0], found[count, 1], found[count, 2] = start, at, start_line
                count, start = count + 1, -1
            if start < 0 and byte > _SPACE and byte not in (_COMMA, _OPEN_LIST, _CLOSE_LIST):
                start, start_line = at, line
        in_string = byte == _QUOTE
        depth += byte == _OPEN
        if byte == _CLOSE and depth > 0:
            depth -= 1
            if depth == 0:
                found[count, 0], found[count, 1], found[count, 2] = start, at + 1, start_line
                count, start = count + 1, -1
    found[count, 0], found[count, 1] = start if start >= 0 else len(data), len(data)
    found[count, 2] = start_line if start >= 0 else line
    return found[: count + 1]
