"""Formats with a line for each session: baskets, and users with their items."""

import re
from functools import cached_property
from typing import ClassVar

import numpy as np

from stream_app.core.cells import Cells
from stream_app.core.ids import tidy
from stream_app.core.jit import Array
from stream_app.core.texts import Texts
from stream_app.inputs.basket_styles import find_style
from stream_app.inputs.delimited import SEPARATORS, quoted_records, separator_named, single
from stream_app.inputs.layout import LineLayout
from stream_app.inputs.mapping import Mapping
from stream_app.inputs.options import ReadOptions
from stream_app.inputs.records import Column, Records, is_utf8, judge
from stream_app.inputs.tally import Verdict
from stream_app.inputs.text import Piece, Text

COUNTED_ITEM = r"^(.*)[=:][0-9]+(?:\.[0-9]+)?$"
_LINE_DIGITS = 10
_COMMENTS = re.compile(rb"^[#%@].*", re.MULTILINE)
_TITLES = re.compile(r"^@ITEM=(\d+)=(.+)", re.MULTILINE)


class NumberedLines(LineLayout):
    """A format whose sessions have no names. The same content gives the same ids, so a repeat changes nothing."""

    timeless = True

    @cached_property
    def _prefix(self) -> Array:
        return np.frombuffer(f"{self.text.digest()}:".encode(), np.uint8)

    def prepare(self) -> None:
        _ = self._prefix

    def ids_of(self, lines: Array) -> Texts:
        width = len(self._prefix) + _LINE_DIGITS
        data = np.empty((len(lines), width), np.uint8)
        data[:, :-_LINE_DIGITS] = self._prefix
        for place in range(1, _LINE_DIGITS + 1):
            lines, digits = np.divmod(lines, 10)
            data[:, -place] = digits + ord("0")
        return Texts(np.arange(len(data) + 1) * width, data.ravel())


class Baskets(NumberedLines):
    defaults: ClassVar = {"user": "basket", "item": "item"}

    def __init__(self, text: Text, options: ReadOptions) -> None:
        super().__init__(text, options)
        self.fields = ["basket", "item"]
        head = [line.strip("\r") for line in text.head().split("\n")]
        self._style = find_style(head, separator_named(options.separator) if options.separator else None)
        self._separator, self._first_line = self._style.separator, self._style.first_line
        kind = SEPARATORS.get(self._separator, repr(self._separator))
        self.description = f"baskets ({kind}-separated{f', from line {self._first_line}' * (self._first_line > 1)})"

    def cut(self, piece: Piece, mapping: Mapping) -> Records:
        text, separator, labels = piece.text, single(self._separator), {}
        if self._style.id_ends or self._style.is_wrapped:
            lines = map(self._style.items_of, text.decode(errors="surrogateescape").split("\n")[:-1])
            text = "".join(line + "\n" for line in lines).encode(errors="surrogateescape")
        if separator != self._separator:
            text = text.replace(self._separator.encode(), separator.encode())
        if self._style.has_comments and any(sign in text for sign in b"#%@"):
            labels = {item: title.strip() for item, title in _TITLES.findall(text.decode(errors="replace"))}
            text = _COMMENTS.sub(b"", text)
        if separator == " ":
            text = text.replace(b"\t", b" ")
        items, sizes, broken = _cut_lines(text, separator)
        rows = np.repeat(np.arange(len(sizes), dtype=np.int32), sizes)

        items, verdicts = items.distinct(), np.zeros(len(rows), np.uint8)
        tidied = Column(tidy(items.texts)[0], items.ids)
        judge(verdicts, rows < self._first_line - piece.line, Verdict.BLANK)
        judge(verdicts, broken[rows], Verdict.MALFORMED)
        judge(verdicts, tidied.equals(""), Verdict.BLANK)
        if self._style.is_numeric:
            # In SPMF, -1 ends an itemset, -2 a sequence, and <3> is a time.
            firsts = np.append(items.texts.data, 0)[items.texts.offsets[:-1]]
            judge(verdicts, tidied.equals("-1") | tidied.equals("-2") | items.spread(firsts == ord("<")), Verdict.BLANK)
        baskets = Column(self.ids_of(piece.line + np.arange(len(sizes))), rows, is_distinct=True)
        return Records({"basket": baskets, "item": items}, verdicts, self.places(piece, rows), labels=labels)


class UserItems(LineLayout):
    """`user<TAB>uri=count<TAB>...`. The count follows the last `=` or `:`, so a URI may hold both."""

    timeless = True
    defaults: ClassVar = {"user": "user", "item": "item"}
    description = "user-items"

    def __init__(self, text: Text, options: ReadOptions) -> None:
        super().__init__(text, options)
        self.fields = ["user", "item"]

    def cut(self, piece: Piece, mapping: Mapping) -> Records:
        from stream_app.inputs.patterns import extract, matches

        cells, sizes, _ = _cut_lines(piece.text, "\t")
        lines = np.repeat(np.arange(len(sizes), dtype=np.int32), sizes)
        # A line with no tab keeps its one cell as an entry, to be rejected.
        is_user, is_alone = _places_in_line(sizes, lines) == 0, sizes == 1
        is_entry = ~is_user | is_alone[lines]
        lines, entries = lines[is_entry], cells.take(is_entry).distinct()
        tidied = tidy(entries.texts)[0]
        items, counted = extract(tidied, COUNTED_ITEM)

        verdicts = np.zeros(len(lines), np.uint8)
        judge(verdicts, Column(tidied, entries.ids).equals(""), Verdict.BLANK)
        judge(verdicts, is_alone[lines] | entries.spread(~counted), Verdict.MALFORMED)
        judge(verdicts, entries.spread(~is_utf8(tidied)), Verdict.BAD_ENCODING)
        judge(verdicts, matches(entries, r"[=:]0+(?:\.0+)?\s*$"), Verdict.ZERO_COUNT)
        columns = {"user": cells.take(is_user).take(lines), "item": Column(items, entries.ids)}
        return Records(columns, verdicts, self.places(piece, lines))


def _places_in_line(sizes: Array, lines: Array) -> Array:
    starts: Array = np.cumsum(sizes) - sizes
    return np.arange(len(lines)) - starts[lines]


def _cut_lines(text: bytes, separator: str) -> tuple[Column, Array, Array]:
    """Every cell; and for each line, its number of cells and whether its quotes are broken."""
    if b'"' not in text:
        cells = Cells.cut(text, ord(separator))
        sizes = np.diff(cells.firsts)
        return Column(cells.all()), sizes, np.zeros(len(sizes), bool)
    lines = [line + "\n" for line in text.decode(errors="surrogateescape").split("\n")[:-1]]
    # No quote joins two lines, so the second half of a quoted line break is broken too.
    rows = [row for _, row in quoted_records(lines, separator, is_runaway=lambda *_: True)]
    broken = np.array([row is None for row in rows])
    broken[1:] |= broken[:-1] & np.array([line.count('"') % 2 for line in lines[1:]], bool)
    return (
        Column.of([cell for row in rows for cell in row or [""]]),
        np.array([len(row or [""]) for row in rows]),
        broken,
    )
