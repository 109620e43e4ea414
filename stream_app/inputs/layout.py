"""What every file format provides."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from functools import partial
from typing import ClassVar, NamedTuple

import numpy as np

from stream_app.core.jit import Array
from stream_app.inputs.mapping import Mapping, choose_fields, find_field
from stream_app.inputs.options import ReadOptions
from stream_app.inputs.records import Column, Records
from stream_app.inputs.sources import Source
from stream_app.inputs.tally import Verdict
from stream_app.inputs.text import Piece, Text


class Job(NamedTuple):
    """A part of a file. Jobs are made in order, and can be run on any thread."""

    run: Callable[[], Records]
    position: int


class Layout(ABC):
    """How one file is laid out, found from its start. It holds no open file and none of the content."""

    timeless: ClassVar[bool] = False
    defaults: ClassVar[dict[str, str]] = {}  # role -> field, where the format decides
    bulk: ClassVar[int] = 1  # wordy formats are read in larger pieces
    description: str
    encoding = "utf-8"
    fields: list[str]

    def __init__(self, source: Source, options: ReadOptions) -> None:
        self.source, self.options = source, options

    def choose(self, needs_time: bool) -> Mapping:
        return choose_fields(self.fields, self.options, needs_time, self.defaults, self.find)

    def find(self, name: str) -> str | None:
        """The field that the user means by this name."""
        return find_field(name, self.fields)

    def prepare(self) -> None:  # noqa: B027
        """Do once, before the threads start, what every job needs."""

    @abstractmethod
    def jobs(self, mapping: Mapping, size: int) -> Iterator[Job]:
        """The whole file, in parts of about `size` bytes."""


class LineLayout(Layout):
    """A text format whose records can be cut up a piece at a time."""

    def __init__(self, text: Text, options: ReadOptions) -> None:
        super().__init__(text.source, options)
        self.text, self.encoding = text, text.encoding

    def jobs(self, mapping: Mapping, size: int) -> Iterator[Job]:
        for piece in self.text.pieces(size, self.find_end):
            yield Job(partial(self._refuse if piece.overlong else self.cut, piece, mapping), piece.position)

    def find_end(self, text: bytes) -> int:
        """How much of these lines is whole records."""
        return len(text)

    @abstractmethod
    def cut(self, piece: Piece, mapping: Mapping) -> Records: ...

    def places(self, piece: Piece, lines: Array | None = None) -> Callable[[int], str]:
        """`lines` holds each row's line within the piece, unless rows are lines."""
        name, first = self.source.name, piece.line
        return lambda row: f"{name}:{first + (row if lines is None else lines[row])}"

    def _refuse(self, piece: Piece, mapping: Mapping) -> Records:
        verdicts = np.array([Verdict.RECORD_TOO_LARGE], np.uint8)
        return Records(dict.fromkeys(mapping.fields, Column.of([""])), verdicts, self.places(piece))
