"""CSV, TSV and their kin.

A piece with no quotes in it is only cut at its separators. Polars reads one whose quoting is regular, and the csv
module reads the rest record by record, so that a broken line costs no other.
"""

import csv
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np

from stream_app.core.cells import Cells
from stream_app.core.jit import Array
from stream_app.errors import CooccurError
from stream_app.inputs.headers import SAMPLE_ROWS, Header, find_header, judge_repeats, require_names
from stream_app.inputs.layout import LineLayout
from stream_app.inputs.mapping import Mapping
from stream_app.inputs.options import ReadOptions
from stream_app.inputs.records import MAX_RECORD_BYTES, Column, Records, judge
from stream_app.inputs.tally import Verdict
from stream_app.inputs.text import Piece, Text, count_lines

SEPARATORS = {",": "comma", "\t": "tab", ";": "semicolon", "|": "pipe", "::": "::", "\x01": "^A", " ": "space"}
_STAND_IN = "\x1f"  # for a separator of several bytes
_MOST_LINES = 1000  # of one record

csv.field_size_limit(MAX_RECORD_BYTES)


def separator_named(name: str) -> str:
    if not name or set(name) & set('"\r\n'):
        raise CooccurError(f"--separator cannot be {name!r}")
    return {"\\t": "\t", **{word: sign for sign, word in SEPARATORS.items()}}.get(name, name)


class _Table(NamedTuple):
    columns: dict[int, Column]
    widths: Array  # of each row, without blank cells at its end; -1 if its quotes are broken
    lines: Array | None = None


class Delimited(LineLayout):
    def __init__(self, text: Text, options: ReadOptions) -> None:
        super().__init__(text, options)
        head = text.head()
        tried = [separator_named(options.separator)] if options.separator else [s for s in SEPARATORS if s in head]
        _, self._separator, self._header, self._first_line = max(
            (_try_separator(head, separator, options) for separator in tried or ","), key=lambda trial: trial[0]
        )
        self.fields = self._header.fields
        kind = SEPARATORS.get(self._separator, repr(self._separator))
        notes = [f"{kind}-separated", *([] if self._header.named else ["no header"])]
        if self._header.data_row > self._header.named:
            notes.append(f"rows from line {self._first_line}")
        self.description = f"csv ({', '.join(notes)})"

    def choose(self, needs_time: bool) -> Mapping:
        require_names(self._header, self.options)
        return super().choose(needs_time)

    def find_end(self, text: bytes) -> int:
        """Step back over the lines of a quoted field that is still open."""
        if b'"' not in text or np.count_nonzero(np.frombuffer(text, np.uint8) == ord('"')) % 2 == 0:
            return len(text)
        end = len(text)
        for _ in range(_MOST_LINES):
            start = text.rfind(b"\n", 0, max(0, end - 1)) + 1
            line = text[start:end]
            if line.count(b'"') % 2 and _leaves_open(line, self._separator):
                return start
            end = start
        return len(text)

    def cut(self, piece: Piece, mapping: Mapping) -> Records:
        if skipped := max(0, self._first_line - piece.line):
            piece = piece._replace(text=piece.text.split(b"\n", skipped)[-1], line=self._first_line)
        text, separator, width = piece.text, single(self._separator), len(self.fields)
        if separator != self._separator:
            text = text.replace(self._separator.encode(), separator.encode())
        wanted = [self.fields.index(name) for name in mapping.fields]
        if b'"' not in text:
            cells = Cells.cut(text, ord(separator))
            table = _Table({index: Column(cells.column(index)) for index in wanted}, cells.widths())
        else:
            table = _read_regular(text, separator, width, wanted) or _read_irregular(text, separator, width, wanted)

        verdicts = np.zeros(len(table.widths), np.uint8)
        judge(verdicts, table.widths == 0, Verdict.BLANK)
        judge(verdicts, table.widths < 0, Verdict.MALFORMED)
        judge(verdicts, table.widths > width, Verdict.TOO_MANY_FIELDS)
        columns = {name: table.columns[index] for name, index in zip(mapping.fields, wanted, strict=True)}
        records = Records(columns, verdicts, self.places(piece, table.lines))
        judge_repeats(records, mapping, self._header)
        return records


def single(separator: str) -> str:
    """The one byte to cut at, once the separator is replaced by it."""
    return separator if len(separator.encode()) == 1 else _STAND_IN


def _leaves_open(line: bytes, separator: str) -> bool:
    """Whether the line ends inside a field that a quote opened, and not just after a sign for inches."""
    text = line.decode(errors="replace").replace(separator, single(separator)).replace("\r", "")
    return "\n" in next(csv.reader([text], delimiter=single(separator), skipinitialspace=True))[-1]


def _try_separator(head: str, separator: str, options: ReadOptions) -> tuple[tuple[float, ...], str, Header, int]:
    """How well the separator fits, the header that it gives, and the first line of data."""
    lines = [line + "\n" for line in head.replace(separator, single(separator)).split("\n", 2 * SAMPLE_ROWS)[:-1]]
    numbered = list(islice(quoted_records(lines or [head], single(separator)), SAMPLE_ROWS))
    rows = [row or [] for _, row in numbered]
    header = find_header(rows, options)
    widths = Counter(len(row) for row in rows[header.data_row :] if any(row))
    width, alike = widths.most_common(1)[0] if widths else (len(header.fields), 0)
    steady = round(alike / max(1, widths.total()), 1) if width > 1 else 0
    # Spaces are inside many values, so they separate only where nothing else does.
    is_sign = separator != " "
    fit = (header.roles * (header.roles >= 2), steady >= 0.8, is_sign, steady, separator == "\t", width)
    first_line = numbered[header.data_row][0] if header.data_row < len(numbered) else len(numbered)
    return fit, separator, header, first_line + 1


def _quotes_are_regular(text: bytes, separator: str) -> bool:
    """Every quote opens or closes a field, or is doubled. Polars would drop any other without a word."""
    data, is_edge = np.frombuffer(text, np.uint8), np.zeros(256, bool)
    is_edge[list(f'"\r\n{separator}'.encode())] = True
    quotes = np.flatnonzero(data == ord('"'))
    return bool(len(quotes) % 2 == 0 and is_edge[data[quotes[::2] - 1]].all() and is_edge[data[quotes[1::2] + 1]].all())


def _read_regular(text: bytes, separator: str, width: int, wanted: Sequence[int]) -> _Table | None:
    if not _quotes_are_regular(text, separator):
        return None
    import polars as pl

    try:
        frame = pl.read_csv(
            text,
            has_header=False,
            separator=separator,
            schema={f"column_{index}": pl.String for index in range(width)},
        )
    except (pl.exceptions.PolarsError, OSError):
        return None
    if frame.height != count_lines(text):
        return None
    widths = np.full(frame.height, width, np.int32)
    if len(doubtful := (frame.to_series(wanted[0]).str.strip_chars().fill_null("") == "").arg_true()):
        filled = frame[doubtful].select(pl.any_horizontal(pl.all().str.strip_chars() != "").fill_null(False))
        widths[doubtful.to_numpy()] *= filled.to_series().to_numpy()
    return _Table({index: Column.of_series(frame.to_series(index)) for index in wanted}, widths)


def _read_irregular(text: bytes, separator: str, width: int, wanted: Sequence[int]) -> _Table:
    lines = [line + "\n" for line in text.decode(errors="surrogateescape").split("\n")[:-1]]

    def is_runaway(row: list[str], joined: Sequence[str]) -> bool:
        # Free text may have any number of commas and line breaks. It seldom has tabs, and an id seldom has either.
        is_odd = separator == "\t" or any("\n" in row[index] for index in wanted if index < len(row))
        return is_odd and all(line.count(separator) == width - 1 for line in joined)

    starts, widths, cells = [], [], []
    for start, row in quoted_records(lines, separator, is_runaway):
        while row and not row[-1].strip():
            row.pop()
        starts.append(start)
        widths.append(-1 if row is None else len(row))
        cells.append([row[index] if row and index < len(row) else "" for index in wanted])
    columns = {index: Column.of([row[place] for row in cells]) for place, index in enumerate(wanted)}
    return _Table(columns, np.array(widths, np.int32), np.array(starts))


def quoted_records(
    lines: Sequence[str], separator: str, is_runaway: Callable[[list[str], Sequence[str]], bool] = lambda *_: False
) -> Iterator[tuple[int, list[str] | None]]:
    """Each record's first line, and its cells or None. After a broken quote, reading goes on at the next line.

    `is_runaway` is given a record that has several lines, and those lines. It says if stray quotes joined them.
    """
    start = 0

    def following() -> Iterator[str]:
        at = start
        while at < min(len(lines), start + _MOST_LINES):
            yield lines[at]
            at += 1

    while start < len(lines):
        first = start
        reader = csv.reader(following(), delimiter=separator, skipinitialspace=separator != " ", strict=True)
        try:
            for row in reader:
                end = first + reader.line_num
                if end - start > 1 and is_runaway(row, lines[start:end]):
                    break
                yield start, row
                start = end
            else:
                return
        except csv.Error:
            pass
        yield start, _second_look(lines[start], separator)
        start += 1


def _second_look(line: str, separator: str) -> list[str] | None:
    """MySQL escapes a quote with a backslash, and padded files have spaces after it. TSV is seldom quoted at all."""
    mended = re.sub(rf'" +(?={re.escape(separator)}|\s*$)', '"', line.replace('\\"', '""'))
    try:
        return next(csv.reader([mended], delimiter=separator, skipinitialspace=separator != " ", strict=True))
    except csv.Error:
        return line.split(separator) if separator == "\t" else None
