"""Two well-known public data sets with formats of their own."""

import csv
import re
from typing import ClassVar

import numpy as np

from stream_app.inputs.baskets import NumberedLines
from stream_app.inputs.layout import LineLayout
from stream_app.inputs.mapping import Mapping
from stream_app.inputs.options import ReadOptions
from stream_app.inputs.records import MAX_RECORD_BYTES, Column, Records
from stream_app.inputs.tally import Verdict
from stream_app.inputs.text import Piece, Text

MSWEB_LINE = re.compile(r'\s*"?[ACVINT]"?\s*,\s*"?\d+"?\s*,')
MSWEB_SIGN = re.compile(r"^(A,\d+,\d+,\D|C,\d+,\d+.*\nV,)", re.MULTILINE)  # once quotes and spaces are gone
AMAZON_PRODUCT = re.compile(r"^Id:\s+\d+\s*\nASIN:", re.MULTILINE)
# "cutomer" is the data set's own spelling.
_REVIEW = re.compile(r"\s*(\S+)\s+cus?tomer:\s*(\S+)\s+rating:\s*(\d+)")


def _before_last(text: bytes, start: bytes) -> int:
    """A block of lines that begins with `start` is kept in one piece."""
    return text.rfind(b"\n" + start) + 1 or (len(text) if len(text) > MAX_RECORD_BYTES else 0)


class MsWeb(NumberedLines):
    """Microsoft's anonymous web data: A lines name areas, a C line starts a visitor, and V lines are visits.

    The training and test files number their visitors alike, so a session's id is not its case number.
    """

    defaults: ClassVar = {"user": "session", "item": "area"}
    description = "msweb"

    def __init__(self, text: Text, options: ReadOptions) -> None:
        super().__init__(text, options)
        self.fields = ["session", "case", "area"]

    def find_end(self, text: bytes) -> int:
        return _before_last(text, b"C,")

    def cut(self, piece: Piece, mapping: Mapping) -> Records:
        cases, case_lines, labels = [""], [0], {}
        rows: list[tuple[int, int, bool]] = []
        areas = []
        for number, line in enumerate(piece.text.decode(errors="surrogateescape").replace("\r", "").split("\n")):
            cells = next(csv.reader([line], skipinitialspace=True)) if '"' in line else line.split(",")
            kind, value, _, title, *_ = map(str.strip, [*cells, "", "", ""])
            if kind == "C":
                cases.append(value)
                case_lines.append(piece.line + number)
            elif kind == "A":
                labels[value] = title.encode(errors="surrogateescape").decode(errors="replace")
            elif kind not in ("", "I", "T", "N"):
                rows.append((number, len(cases) - 1, kind == "V" and len(cases) > 1))
                areas.append(value)
        lines, case, whole = np.array(rows, np.int32).reshape(-1, 3).T.copy()
        columns = {
            "session": Column(self.ids_of(np.array(case_lines)), case),
            "case": Column.of(cases).take(case),
            "area": Column.of(areas),
        }
        verdicts = np.where(whole, 0, Verdict.MALFORMED).astype(np.uint8)
        return Records(columns, verdicts, self.places(piece, lines), labels=_if_item(labels, "area", mapping))


class AmazonMeta(LineLayout):
    """SNAP's Amazon product metadata: a block of lines for each product, which ends with its reviews."""

    defaults: ClassVar = {"user": "customer", "item": "asin", "time": "time"}
    description = "amazon-meta"

    def __init__(self, text: Text, options: ReadOptions) -> None:
        super().__init__(text, options)
        self.fields = ["time", "customer", "rating", "asin", "group"]

    def find_end(self, text: bytes) -> int:
        return _before_last(text, b"Id:")

    def cut(self, piece: Piece, mapping: Mapping) -> Records:
        asin = group = ""
        rows, lines, labels = [], [], {}
        for number, line in enumerate(map(str.strip, piece.text.decode(errors="replace").split("\n"))):
            if review := line[:1].isdigit() and _REVIEW.match(line):
                rows.append((*review.groups(), asin, group))
                lines.append(number)
            elif line.startswith(("ASIN:", "Id:")):
                asin, group = line[5:].strip() if line[0] == "A" else "", ""
            elif line.startswith("title:"):
                labels[asin] = line[6:].strip()
            elif line.startswith("group:"):
                group = line[6:]
            elif line[:1].isdigit():
                rows.append(("",) * len(self.fields))
                lines.append(number)
        columns = {name: Column.of([row[self.fields.index(name)] for row in rows]) for name in mapping.fields}
        verdicts = np.array([0 if row[0] else Verdict.MALFORMED for row in rows], np.uint8)
        return Records(columns, verdicts, self.places(piece, np.array(lines)), labels=_if_item(labels, "asin", mapping))


def _if_item(labels: dict[str, str], field: str, mapping: Mapping) -> dict[str, str]:
    return {item: label for item, label in labels.items() if item and label} if mapping.item.fields == [field] else {}
