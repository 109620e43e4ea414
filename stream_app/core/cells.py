"""Lines of plain text, cut at a separator without making a Python object for each piece."""

from typing import NamedTuple, Self

import numpy as np

from stream_app.core.jit import Array, copy, kernel
from stream_app.core.texts import Texts

NEWLINE, _SPACE = 10, 32


class Cells(NamedTuple):
    """Cell `n` lies between `marks[n]` and `marks[n + 1]`. Line `n` has the cells `firsts[n]:firsts[n + 1]`."""

    data: Array
    marks: Array
    firsts: Array

    @classmethod
    def cut(cls, text: bytes, separator: int) -> Self:
        """`text` ends with a newline."""
        data = np.frombuffer(text, np.uint8)
        return cls(data, *_cut(data, separator))

    def column(self, index: int) -> Texts:
        """One cell of each line, which is empty where the line is too short."""
        return gather(self.data, *_spans(self.marks, self.firsts, index))

    def all(self) -> Texts:
        return gather(self.data, self.marks[:-1] + 1, self.marks[1:])

    def widths(self) -> Array:
        """The number of cells in each line, without the blank ones at its end."""
        return _widths(*self)


def gather(data: Array, starts: Array, ends: Array) -> Texts:
    """`data` is a read-only view of bytes, and the bounds are int32."""
    return Texts(*_gather(data, starts, ends))


def split(text: bytes, separator: int) -> Texts:
    return Texts(*_split(np.frombuffer(text, np.uint8), separator))


# These loops always write, and move on only at a mark. That leaves no branch to mispredict.


@kernel
def _cut(data: Array, separator: int) -> tuple[Array, Array]:
    cells = lines = 0
    for at in range(len(data)):
        cells += (data[at] == separator) | (data[at] == NEWLINE)
        lines += data[at] == NEWLINE
    marks, firsts = np.empty(cells + 2, np.int32), np.empty(lines + 2, np.int32)
    marks[0], firsts[0], cell, line = -1, 0, 1, 1
    for at in range(len(data)):
        marks[np.uint64(cell)] = at
        cell += (data[at] == separator) | (data[at] == NEWLINE)
    for cell in range(1, cells + 1):
        firsts[np.uint64(line)] = cell
        line += data[np.uint64(marks[cell])] == NEWLINE
    return marks[:-1], firsts[:-1]


@kernel
def _split(data: Array, separator: int) -> tuple[Array, Array]:
    count = 1
    for at in range(len(data)):
        count += data[at] == separator
    offsets, kept = np.empty(count + 1, np.int64), np.empty(len(data), np.uint8)
    offsets[0], text, size = 0, 1, 0
    for byte in data:
        kept[np.uint64(size)], offsets[np.uint64(text)] = byte, size
        size += byte != separator
        text += byte == separator
    offsets[count] = size
    return offsets, kept[:size]


@kernel
def _spans(marks: Array, firsts: Array, index: int) -> tuple[Array, Array]:
    starts, ends = np.empty(len(firsts) - 1, np.int32), np.empty(len(firsts) - 1, np.int32)
    for line in range(len(starts)):
        cell = firsts[line] + index
        starts[line], ends[line] = (marks[cell] + 1, marks[cell + 1] + 0) if cell < firsts[line + 1] else (0, 0)
    return starts, ends


@kernel
def _gather(data: Array, starts: Array, ends: Array) -> tuple[Array, Array]:
    offsets = np.empty(len(starts) + 1, np.int64)
    offsets[0] = size = 0
    for row in range(len(starts)):
        size += ends[row] - starts[row]
        offsets[row + 1] = size
    taken = np.empty(size + 16, np.uint8)
    for row, start in enumerate(starts):
        if ends[row] - start <= 16 <= len(data) - start:
            # Copying a fixed length is far quicker. The next text overwrites the excess.
            copy(data, start, taken, offsets[row], 16)
        else:
            copy(data, start, taken, offsets[row], ends[row] - start)
    return offsets, taken[:size]


@kernel
def _widths(data: Array, marks: Array, firsts: Array) -> Array:
    widths = np.empty(len(firsts) - 1, np.int32)
    for line in range(len(widths)):
        cell = firsts[line + 1]
        at = marks[cell] - 1
        while cell > firsts[line] and (at == marks[cell - 1] or data[at] <= _SPACE):
            cell -= at == marks[cell - 1]
            at -= 1
        widths[line] = cell - firsts[line]
    return widths
