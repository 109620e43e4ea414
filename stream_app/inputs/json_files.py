"""JSON files: an event a line, or events spread over lines, in one array or one after another."""

import numpy as np

from stream_app.inputs.events import cut_events, fields_found
from stream_app.inputs.layout import LineLayout
from stream_app.inputs.mapping import Mapping, choose_fields, find_field
from stream_app.inputs.options import ReadOptions
from stream_app.inputs.paths import list_of
from stream_app.inputs.records import Records
from stream_app.inputs.tally import Verdict
from stream_app.inputs.text import HEAD_BYTES, Piece, Text


class JsonLines(LineLayout):
    description = "json (lines)"

    def __init__(self, text: Text, options: ReadOptions) -> None:
        super().__init__(text, options)
        self.fields = fields_found(self.sample())

    def sample(self) -> list[bytes]:
        return next(self.text.pieces(HEAD_BYTES), Piece(b"", 1, 0)).text.split(b"\n", 1000)[:1000]

    def choose(self, needs_time: bool) -> Mapping:
        def find(path: str) -> str:
            # A field may first appear far into the file, so any path is taken.
            return path if path.isdecimal() else find_field(path, self.fields) or path

        mapping = choose_fields(self.fields, self.options, needs_time, find=find)
        list_of(mapping.fields)
        return mapping

    def cut(self, piece: Piece, mapping: Mapping) -> Records:
        lines = piece.text.split(b"\n")
        lines.pop()
        records, events = cut_events(lines, mapping, self.places(piece))
        for row in np.flatnonzero(records.verdicts == Verdict.MALFORMED.value).tolist():
            if not lines[row if events is None else events[row]].strip():
                records.verdicts[row] = Verdict.BLANK
        return records
