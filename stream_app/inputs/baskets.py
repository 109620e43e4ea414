"""Formats with a line for each session: baskets, and users with their items."""

import re
from functools import cached_property
from typing import ClassVar

import numpy as np

from stream_app.core.cells import Cells
from stream_app.core.ids import tidy
from stream_app.core.jit import Array
from stream_app.core.texts import Texts
from stream_app.errors import CooccurError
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
_TRUTHS = {"", "0", "1", "0.0", "1.0", "true", "false", "t", "f", "yes", "no", "y", "n", "?"}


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
        self._first_line = _preamble(head) + 1
        lines = [line for line in head[self._first_line - 1 :] if line.strip()]
        unmarked = [line for line in lines if not line.startswith(("#", "%", "@"))]
        self._separator = separator_named(options.separator) if options.separator else _find_separator(unmarked)
        # FIMI and SPMF. Elsewhere a hashtag or -1 can be an item.
        self._is_numeric = self._separator == " " and all(re.match(r"\s*[<\d]", line) for line in unmarked)
        if self._is_numeric and unmarked and all(re.fullmatch(r"[\d ]+:[\d.]+:[\d. ]+", line) for line in unmarked):
            raise CooccurError("these lines have SPMF's utilities after the items; keep the items with `cut -d: -f1`")
        rows = [row or [] for _, row in quoted_records(lines[:200], single(self._separator))]
        self._columns = _numbered_columns(rows) if rows and self._separator != " " else None
        self._first_line += bool(self._columns)
        if len(rows) > 2 and len(set(map(len, rows))) == 1 and len(rows[0]) > 2 and _are_truths(rows[1:]):
            raise CooccurError("this is a table of yes and no with a column for each item; list each basket's items")
        kind = SEPARATORS.get(self._separator, repr(self._separator))
        self.description = f"baskets ({kind}-separated{f', from line {self._first_line}' * (self._first_line > 1)})"

    def cut(self, piece: Piece, mapping: Mapping) -> Records:
        text, separator, labels = piece.text, single(self._separator), {}
        if separator != self._separator:
            text = text.replace(self._separator.encode(), separator.encode())
        if self._is_numeric and any(sign in text for sign in b"#%@"):
            labels = {item: title.strip() for item, title in _TITLES.findall(text.decode(errors="replace"))}
            text = _COMMENTS.sub(b"", text)
        if separator == " ":
            text = text.replace(b"\t", b" ")
        items, sizes, broken = _cut_lines(text, separator)
        rows = np.repeat(np.arange(len(sizes), dtype=np.int32), sizes)

        items, verdicts = items.distinct(), np.zeros(len(rows), np.uint8)
        tidied = Column(tidy(items.texts)[0], items.ids)
        judge(verdicts, broken[rows], Verdict.MALFORMED)
        judge(verdicts, tidied.equals(""), Verdict.BLANK)
        if self._is_numeric:
            # In SPMF, -1 ends an itemset, -2 a sequence, and <3> is a time.
            firsts = np.append(items.texts.data, 0)[items.texts.offsets[:-1]]
            judge(verdicts, tidied.equals("-1") | tidied.equals("-2") | items.spread(firsts == ord("<")), Verdict.BLANK)
        judge(verdicts, rows < self._first_line - piece.line, Verdict.BLANK)
        if self._columns:
            judge(verdicts, _places_in_line(sizes, rows) < self._columns.start, Verdict.BLANK)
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


def _preamble(lines: list[str]) -> int:
    """The number of lines above the first basket: notes, Excel's `sep=`, or a title with an empty line under it."""
    blank = [number for number, line in enumerate(lines[:-1]) if not line.strip(" ,;\t")]
    title = re.fullmatch(r"([^\d,;\t][^,;\t]* [^,;\t]+)[,;\t]*", lines[0])
    start = 2 if blank == [1] and title and len(lines) > 4 and title[1] not in "\n".join(lines[1:]) else 0
    while start < len(lines) and re.match(r"sep=|# |[\s,;]*$", lines[start]):
        start += 1
    return start


def _find_separator(lines: list[str]) -> str:
    """Names have spaces in them, so a space separates only where no sign is common."""
    if all(re.fullmatch(r"[-\d \t]*", line) for line in lines):
        return " "
    common = {sign: sum(sign in line for line in lines) for sign in ",\t;|"}
    best = max(common, key=lambda sign: common[sign])
    spaced = sum(" " in line.strip() for line in lines)
    return best if common[best] > spaced / 20 else " "


def _numbered_columns(rows: list[list[str]]) -> range | None:
    """The columns under a header such as `Item 1, Item 2, ...` or pandas' `0,1,2`, if the first row is one."""
    if not rows[0]:
        return None
    names = [re.fullmatch(r"(\D*)(\d+)", name.strip()) for name in rows[0]]
    skipped = int(not names[0])
    numbered = [name for name in names[skipped:] if name]
    below = {cell.strip() for row in rows[1:] for cell in row[skipped:]}
    if len(numbered) < max(3, len(names) - skipped) or len({name[1] for name in numbered}) > 1:
        return None
    numbers = [int(name[2]) for name in numbered]
    in_order = numbers in (list(range(len(numbers))), list(range(1, len(numbers) + 1)))
    # A first basket of 0,1,2 is followed by more like it.
    alike = any(re.fullmatch(re.escape(numbered[0][1]) + r"\d+", cell) for cell in below)
    return range(skipped, len(names)) if in_order and below and not alike else None


def _are_truths(rows: list[list[str]]) -> bool:
    return {cell.strip().lower() for row in rows for cell in row[1:]} <= _TRUTHS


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
