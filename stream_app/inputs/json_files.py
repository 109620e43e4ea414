"""JSON files: an event a line, or events laid out freely, in one array or one after another."""

from collections.abc import Iterable, Iterator
from functools import partial
from io import BytesIO
from itertools import islice

import numpy as np

from stream_app.core.cells import gather
from stream_app.core.flat_json import find_values
from stream_app.core.jit import Array
from stream_app.core.json_objects import find_objects
from stream_app.errors import CooccurError
from stream_app.inputs.events import cut_events, fields_found, usable_key
from stream_app.inputs.layout import Job, LineLayout
from stream_app.inputs.mapping import Mapping, find_field
from stream_app.inputs.options import ReadOptions
from stream_app.inputs.paths import list_of, steps_of
from stream_app.inputs.records import MAX_RECORD_BYTES, Column, Records, decodes
from stream_app.inputs.text import HEAD_BYTES, Piece, Text, count_lines

_WORTH_A_KERNEL = 1 << 20  # Less text is decoded sooner than the kernel loads.


class JsonLines(LineLayout):
    description = "json (lines)"
    bulk = 2

    def __init__(self, text: Text, options: ReadOptions) -> None:
        super().__init__(text, options)
        self.fields = fields_found(self._first_events())

    def _first_events(self) -> Iterable[bytes]:
        # A last line with no newline is a piece of its own.
        return BytesIO(b"".join(piece.text for piece in islice(self.text.pieces(HEAD_BYTES), 2)))

    def choose(self, needs_time: bool) -> Mapping:
        mapping = super().choose(needs_time)
        list_of(mapping.fields)
        return mapping

    def find(self, name: str) -> str | None:
        # A field may first appear far into the file, so any path is taken.
        return name if name.isdecimal() else find_field(name, self.fields) or name

    def cut(self, piece: Piece, mapping: Mapping) -> Records:
        text, place, fields = piece.text, self.places(piece), mapping.fields
        is_flat = all(steps_of(name) == (name,) and usable_key(name) for name in fields)
        is_worth_trying = is_flat and len(text) >= _WORTH_A_KERNEL and (text.isascii() or decodes(text))
        if not (is_worth_trying and (found := find_values(text, count_lines(text), Column.of(fields).texts))):
            return cut_events(BytesIO(text), mapping, place, skips_blanks=True)[0]
        starts, ends, others = found
        data, verdicts = np.frombuffer(text, np.uint8), np.zeros(starts.shape[1], np.uint8)
        columns = {name: Column(gather(data, starts[key], ends[key])) for key, name in enumerate(fields)}
        if len(others):
            decoded = cut_events(_events(text, others[:, 1:]), mapping, place, skips_blanks=True)[0]
            order = np.arange(len(verdicts))
            order[others[:, 0]], verdicts[others[:, 0]] = len(order) + np.arange(len(others)), decoded.verdicts
            columns = {name: Column.concat([columns[name], decoded.columns[name]]).take(order) for name in fields}
        return Records(columns, verdicts, place)


class JsonDocument(JsonLines):
    description = "json"

    def _first_events(self) -> Iterable[bytes]:
        return next((_events(piece.text, found) for piece, found in self._objects(HEAD_BYTES)), [])

    def jobs(self, mapping: Mapping, size: int) -> Iterator[Job]:
        def cut(piece: Piece, found: Array) -> Records:
            return cut_events(_events(piece.text, found), mapping, self.places(piece, found[:, 2]))[0]

        for piece, found in self._objects(size):
            yield Job(partial(cut, piece, found), piece.position)

    def _objects(self, size: int) -> Iterator[tuple[Piece, Array]]:
        rest, line, position = b"", 1, 0
        for block, position in self.text.blocks(size):
            found = find_objects(text := rest + block)
            if (too_large := found[:, 1] - found[:, 0] > MAX_RECORD_BYTES).any():
                raise CooccurError(
                    f"the object at line {line + found[too_large.argmax(), 2]} is over 16 MiB, or lacks its closing "
                    "brace. If it wraps a list of events, unwrap them first, as with `jq -c '.events[]'`"
                )
            if len(found) > 1:
                yield Piece(text, line, position), found[:-1]
            rest, line = text[found[-1, 0] :], line + int(found[-1, 2])
        # A file that was cut short ends inside its last event. More than that would hide other events.
        if len(rest) > HEAD_BYTES // 4:
            raise CooccurError(f"the object at line {line} is never closed")
        if rest:
            yield Piece(rest, line, position), np.array([[0, len(rest), 0]])


def _events(text: bytes, found: Array) -> Iterator[bytes]:
    return map(text.__getitem__, map(slice, found[:, 0].tolist(), found[:, 1].tolist()))
