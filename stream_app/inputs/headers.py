"""Where a table's header is, if it has one. CSV files and worksheets share this."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from stream_app.core.ids import PLACEHOLDERS, tidy
from stream_app.errors import CooccurError
from stream_app.inputs.mapping import ROLES, Choice, Mapping, candidates, is_own_name, plain, show_fields
from stream_app.inputs.options import ReadOptions
from stream_app.inputs.records import Column, Records, judge
from stream_app.inputs.tally import Verdict

SAMPLE_ROWS = 200
_MOST_TITLE_ROWS = 50
_NUMBER_OR_DATE = re.compile(r"[-+]?\d[-\d.,:/+ TZ]*")
_RULE = re.compile(r"[-=+:|]*[-=]{2}[-=+:|]*")  # under the header, from sqlcmd, psql and Markdown


class Header(NamedTuple):
    fields: list[str]  # numbers, if the table has no header
    data_row: int  # the first row after the title and the header
    roles: int  # how many of the user, item and time it names
    named: bool = True
    first_row: Sequence[str] = ()  # to show, if there is no header
    doubt: str = ""  # why it may have one after all


def find_header(rows: Sequence[Sequence[str]], options: ReadOptions) -> Header:
    rows = [[cell.strip().lstrip("\ufeff") for cell in row] for row in rows]
    top = rows[:_MOST_TITLE_ROWS]
    if not any(map(any, top)):
        return Header([], len(rows), 0)
    roles = [_roles_named(row, options) for row in top]
    doubt = ""
    for at, row in enumerate(top[1:], 1):
        # What follows a row of data is data, even if it says "member" and "page".
        if roles[at] and len(rows[at - 1]) == len(row) and _is_like(rows[at - 1], rows[at + 1 :] or rows[: at - 1]):
            if roles[at] >= 2 and any(is_own_name(cell) or plain(cell).endswith("id") for cell in row):
                doubt = f"row {at + 1} looks like a header, and the row above it like data. Put the header first"
            roles[at] = 0

    def header_at(at: int) -> Header:
        first = at + 1 + any(_RULE.fullmatch("".join(row)) for row in rows[at + 1 : at + 2])
        return Header(_names(_aligned(rows[at], rows[first:])), first, roles[at])

    if max(roles) >= 2:
        return header_at(roles.index(max(roles)))

    # Nothing is called what was expected. The table starts at the first row that is as full as most.
    widths = Counter(len(row) for row in rows if any(row))
    width = max(widths, key=lambda width: (widths[width], width))
    at = next((at for at, row in enumerate(top) if len(row) >= width and sum(map(bool, row)) >= min(2, width)), 0)
    row, below = rows[at], [other for other in rows[at + 1 :] if other != rows[at]]
    numbered = {int(name) - 1 for name in (options.user, options.item) if name and name.isdecimal()}
    odd: set[int] = set()
    if not any(map(_NUMBER_OR_DATE.fullmatch, row)) and not (numbered and _has_values(row, below)):
        # A word above numbers is a name, unless they are ids: those may be words too.
        odd = _words_above_numbers(row, below)
        if roles[at] or odd - numbered or header_at(at).data_row > at + 1:
            return header_at(at)
    if odd and not doubt:
        doubt = (
            f"the first row could be a header or a click: {show_fields(row)}. If it is a header, give --user and "
            "--item its names; if not, put a header above it"
        )
    while at and _is_like(rows[at - 1], rows[at:]):
        at -= 1
    return Header([str(number + 1) for number in range(width)], at, 0, False, rows[at], doubt)


def require_names(header: Header, options: ReadOptions) -> None:
    if header.doubt:
        raise CooccurError(header.doubt)
    if not header.named and not all((name or "")[:1].isdecimal() for name in (options.user, options.item)):
        raise CooccurError(
            "no header names the user and the item. Choose fields by number, as in --user 1 --item 2 --time 3, or, if "
            f"each line is one basket, add --format baskets. The first row has: {show_fields(header.first_row)}"
        )


def judge_repeats(records: Records, mapping: Mapping, header: Header) -> None:
    """Files that were joined end to end have their headers among the rows."""
    if not header.named:
        return
    repeated = np.ones(len(records.verdicts), bool)
    for name in mapping.item.fields[0], mapping.user.fields[0]:
        column = records.columns[name] = records.columns[name].distinct()
        tidied = Column(tidy(column.texts)[0], column.ids)
        repeated &= tidied.equals(name) | tidied.equals(f"\ufeff{name}")
        if not repeated.any():
            return
    judge(records.verdicts, repeated, Verdict.REPEATED_HEADER)


def _roles_named(row: Sequence[str], options: ReadOptions) -> int:
    # With fields chosen by number, a row with numbers in it is data, even if it also says "page" or "member".
    if (options.item or "").isdecimal() and any(map(_NUMBER_OR_DATE.fullmatch, row)):
        return 0
    names = {plain(cell) for cell in row}

    def is_named(role: str) -> bool:
        given = getattr(options, role)
        if given is None or given.isdecimal():
            return bool(candidates(role, row))
        return any(plain(name) in names for name in [given, *Choice.parse(given).fields] if not name.isdecimal())

    return sum(map(is_named, ROLES))


def _names(row: Sequence[str]) -> list[str]:
    return [name or str(number) for number, name in enumerate(row, 1)]


def _aligned(header: Sequence[str], below: Sequence[Sequence[str]]) -> Sequence[str]:
    """IIS starts its header with `#Fields:`. R's write.table numbers the rows in a column that has no header."""
    filled = [row for row in below if row]
    if header[0].lower() in ("#", "#fields:", "#fields") and filled and len(filled[0]) == len(header) - 1:
        return header[1:]
    numbered = (len(row) == len(header) + 1 and row[0] == str(at) and row[-1] for at, row in enumerate(filled, 1))
    return ["", *header] if len(filled) > 1 and all(numbered) else header


def _is_like(row: Sequence[str], others: Sequence[Sequence[str]]) -> bool:
    """Whether it has numbers, words and phrases where one of the others has them, as a title would not."""

    def shape(cells: Sequence[str]) -> list[tuple[bool, bool, bool]]:
        return [(bool(cell), bool(_NUMBER_OR_DATE.fullmatch(cell)), " " in cell) for cell in cells[: len(row)]]

    return sum(map(bool, row)) >= 2 and shape(row) in map(shape, others)


def _has_values(row: Sequence[str], below: Sequence[Sequence[str]]) -> bool:
    """Names have no long numbers in them, and do not come again in their columns."""
    again = (cell and cell == value for other in below for cell, value in zip(row, other, strict=False))
    return any(again) or any(re.search(r"\d{4}", cell) for cell in row)


def _words_above_numbers(row: Sequence[str], below: Sequence[Sequence[str]]) -> set[int]:
    def has_numbers(column: int) -> bool:
        values = [other[column] for other in below if column < len(other) and other[column]]
        return sum(bool(_NUMBER_OR_DATE.fullmatch(value)) for value in values) > 0.9 * len(values)

    return {column for column, name in enumerate(row) if name not in PLACEHOLDERS and has_numbers(column)}
