"""Lines of plain text, cut at a separator without making a Python object for each piece."""

from typing import NamedTuple, Self

import numpy as np

from stream_app.core.jit import Array, copy, kernel
from stream_app.core.texts import Texts

_NEWLINE, _SPACE = 10, 32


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
        return Texts(*_column(self.data, self.marks, self.firsts[:-1] + np.int32(index), self.firsts[1:]))

    def all(self) -> Texts:
        cells = np.arange(len(self.marks), dtype=np.int32)
        return Texts(*_column(self.data, self.marks, cells[:-1], cells[1:]))

    def widths(self) -> Array:
        """The number of cells in each line, without the blank ones at its end."""
        return _widths(*self)


@kernel
def _cut(data: Array, separator: int) -> tuple[Array, Array]:
    cells = lines = 0
    for at in range(len(data)):
        cells += (data[at] == separator) | (data[at] == _NEWLINE)
        lines += data[at] == _NEWLINE
    marks, firsts = np.empty(cells + 2, np.int32), np.empty(lines + 2, np.int32)
    marks[0], firsts[0], cell, line = -1, 0, 1, 1
    for at in range(len(data)):
        # Always writing, and moving on only at a mark, leaves no branch to mispredict.
        marks[np.uint64(cell)] = at
        cell += (data[at] == separator) | (data[at] == _NEWLINE)
    for cell in range(1, cells + 1):
        firsts[np.uint64(line)] = cell
        line += data[np.uint64(marks[cell])] == _NEWLINE
    return marks[:-1], firsts[:-1]


@kernel
def _column(data: Array, marks: Array, cells: Array, limits: Array) -> tuple[Array, Array]:
    offsets = np.empty(len(cells) + 1, np.int64)
    offsets[0] = size = 0
    for row, cell in enumerate(cells):
        if cell < limits[row]:
            size += marks[cell + 1] - marks[cell] - 1
        offsets[row + 1] = size
    taken = np.empty(size, np.uint8)
    for row, cell in enumerate(cells):
        if cell < limits[row]:
            copy(data, marks[cell] + 1, taken, offsets[row], offsets[row + 1] - offsets[row])
    return offsets, taken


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
