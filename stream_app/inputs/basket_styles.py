"""How a file writes its baskets, found from its first lines: what is above them, beside them and around them."""

import re
from typing import NamedTuple

from stream_app.errors import CooccurError
from stream_app.inputs.delimited import quoted_records, single
from stream_app.inputs.headers import SAMPLE_ROWS
from stream_app.inputs.mapping import ROLES, SPELLINGS, plain, show_fields

_MARKS = ("#", "%", "@")
_TRUTHS = {"", "0", "1", "0.0", "1.0", "true", "false", "t", "f", "yes", "no", "y", "n", "?"}
_ITEMS_NAME = re.compile(r"(item|product|basket|transaction|itemset)s?(list|ids?|names?|bought|purchased)?")
_ID_NAME = re.compile(r"t?id|(transaction|order|basket|invoice|receipt)(id|no|number)?")
_QUOTED, _BRACKETED = re.compile(r'"((?:[^"]|"")*)"'), re.compile(r"\[([^\[\]]*)\]|\{([^{}]*)\}")
_STRING = re.compile(r""""[^"]*"|(?<![^ ,])'([^']*)'""")
_PADDING = " ,;\t\r"
_IF_ITEMS = "put the line `items` above the first basket"


class Style(NamedTuple):
    first_line: int
    separator: str
    is_numeric: bool  # FIMI and SPMF. Elsewhere -1 can be an item.
    has_comments: bool  # Among words, a hashtag can be an item.
    id_ends: str | None  # the separator after the id that each line starts with
    is_wrapped: bool

    def items_of(self, line: str) -> str:
        line = line.partition(self.id_ends)[2] if self.id_ends else line
        return _unwrapped(line) if self.is_wrapped else line


def find_style(head: list[str], given: str | None) -> Style:
    start = _preamble(head)
    lines = [line for line in head[start:] if line.strip()]
    lines = [line for line in lines if not line.startswith(_MARKS)] or lines
    separator = given or _find_separator(lines)
    sample = [line.replace(separator, single(separator)) for line in lines[:SAMPLE_ROWS]]
    rows = [[cell.strip() for cell in row or []] for _, row in quoted_records(sample, single(separator))]
    _refuse_others(lines, rows)

    ids = _id_columns(rows, separator) if len(rows) > 1 and not head[start].startswith(_MARKS) else None
    if ids is None:
        _refuse_unnamed_ids(lines[:SAMPLE_ROWS])
    elif (
        ids and _names_id(plain(rows[0][0])) and len(firsts := [row[0] for row in rows if any(row)]) > len(set(firsts))
    ):
        raise CooccurError(
            f"{rows[0][0]} repeats, so a line is not a whole basket. Leave out --format, and name --user and --item"
        )
    id_ends, has_header = separator if ids else None, ids is not None
    lines = [line.partition(id_ends)[2] if id_ends else line for line in lines[has_header:]]
    if is_wrapped := _are_wrapped([line.strip(_PADDING) for line in lines]):
        lines = list(map(_unwrapped, lines))
    elif not has_header and _have_lists_inside(rows):
        raise CooccurError(
            "many lines have a quoted list beside another cell. If that is an id, start the file with a header such as "
            f"`id,items`; if these are items with commas in their names, {_IF_ITEMS}"
        )
    if not given and (is_wrapped or (has_header and sum(map(bool, rows[0][ids:])) == 1)):
        separator = _find_separator(lines)
    is_numeric = separator == " " and all(re.match(r"\s*[<\d]", line) for line in lines)
    has_comments = is_numeric or all(re.fullmatch(r"[-\d\s.,;|]*", line) for line in lines)
    return Style(start + has_header + 1, separator, is_numeric, has_comments, id_ends, is_wrapped)


def _preamble(lines: list[str]) -> int:
    """The number of lines above the first basket: notes, Excel's `sep=`, or a title with an empty line under it."""
    first = next((number for number, line in enumerate(lines) if re.fullmatch(r"\d[-\d ]*", line.strip())), 0)
    notes = [line for line in lines[:first] if line.strip()]
    # Numbers follow notes that start and end with a comment. MSNBC's have a line of names between.
    are_notes = notes and notes[0][0] in _MARKS and notes[-1][0] in _MARKS
    are_notes = are_notes and sum(line[0] not in _MARKS for line in notes) <= 1
    if are_notes and all(re.match(r"\s*([#%@<\d]|$)", line) for line in lines[first:]):
        return next(number for number, line in enumerate(lines) if re.match(r"\s*[<\d]", line))
    blank = [number for number, line in enumerate(lines[:-1]) if not line.strip(" ,;\t")]
    title = re.fullmatch(r"([^\d,;\t][^,;\t]* [^,;\t]+)[,;\t]*", lines[0])
    start = 2 if blank == [1] and title and len(lines) > 4 and title[1] not in "\n".join(lines[1:]) else 0
    while start < len(lines) and re.match(r"sep=|[#%]+( |$)|@CONVERTED_FROM|@ITEM=|[\s,;]*$", lines[start]):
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


def _refuse_others(lines: list[str], rows: list[list[str]]) -> None:
    if lines and all(re.fullmatch(r"[\d ]+:[\d.]+:[\d. ]+", line) for line in lines):
        raise CooccurError("these lines have SPMF's utilities after the items; keep the items with `cut -d: -f1`")
    if lines and all(" #SUP:" in line for line in lines):
        raise CooccurError("these lines are patterns that SPMF found, with their support, and not baskets")
    is_table = len(rows) > 2 and len(set(map(len, rows))) == 1 and len(rows[0]) > 2
    if is_table and {cell.lower() for row in rows[1:] for cell in row[1:]} <= _TRUTHS:
        raise CooccurError("this is a table of yes and no with a column for each item; list each basket's items")


def _id_columns(rows: list[list[str]], separator: str) -> int | None:
    """If the first row is a header, the number of columns before the items: 0 or 1."""
    if separator != " " and (skipped := _before_numbered_columns(rows)) is not None:
        return skipped
    names = [plain(name) for name in rows[0]]
    while names and not names[-1]:
        names.pop()
    if not names or set(filter(None, rows[0])) & {cell for row in rows[1:] for cell in row}:
        return None
    is_id = list(map(_names_id, names))
    if _ITEMS_NAME.fullmatch(names[-1]) and (len(names) == 1 or (len(names) == 2 and (is_id[0] or not names[0]))):
        return len(names) - 1
    known = [_ITEMS_NAME.fullmatch(name) or any(name in SPELLINGS[role] for role in ROLES) for name in names]
    if sum(map(any, zip(is_id, known, strict=True))) >= 2:
        raise CooccurError(
            f"the first line looks like the header of a table: {show_fields(rows[0])}. If each row has one item, leave "
            f"out --format, and name --user and --item. If it has a list, keep only that column. If not, {_IF_ITEMS}"
        )
    return None


def _names_id(name: str) -> bool:
    return bool(_ID_NAME.fullmatch(name)) or name in SPELLINGS["user"]


def _before_numbered_columns(rows: list[list[str]]) -> int | None:
    """For a header such as `Item 1, Item 2, ...` or pandas' `0,1,2`."""
    names = [re.fullmatch(r"(\D*)(\d{1,9})", name) for name in rows[0]]
    skipped = int(not any(names[:1]))
    numbered = [name for name in names[skipped:] if name]
    below = {cell for row in rows[1:] for cell in row[skipped:]}
    if len(numbered) < max(2, len(names) - skipped) or len({name[1] for name in numbered}) > 1:
        return None
    prefix, numbers = numbered[0][1], [int(name[2]) for name in numbered]
    if numbers[0] > 1 or numbers != list(range(numbers[0], numbers[0] + len(numbers))):
        return None
    # A first basket of 0,1,2 is followed by more like it. So is pandas' header, but in rows that are all as wide.
    if not any(re.fullmatch(re.escape(prefix) + r"\d+", cell) for cell in below):
        return skipped
    if prefix or numbers[0] or len(set(map(len, rows))) > 1:
        return None
    if not rows[0][0] or any(cell.endswith(".0") for cell in below):
        return skipped
    if "" in below or "0" not in below:
        raise CooccurError(f"the first line could be pandas' header or a basket. Remove it, or {_IF_ITEMS}")
    return None


def _refuse_unnamed_ids(lines: list[str]) -> None:
    """Numbers before words, or line numbers before other numbers."""
    starts = [match for line in lines if (match := re.fullmatch(r'"?T?(\d{1,18})"?[,;:|\t ]+(.*)', line))]
    if len(starts) < max(3, len(lines)):
        return
    is_count = len(starts) >= 20 and len({int(match[1]) - number for number, match in enumerate(starts)}) == 1
    rest = {word for match in starts for word in re.split(r"[,;|\t ]+", match[2]) if word}
    if (is_count and not rest & {starts[1][1]}) or (rest and all(re.search(r"[^\W\d]", word) for word in rest)):
        raise CooccurError(
            "each line starts with a number that could be an id or an item. If it is an id, put a header such as "
            f"`id,items` above the first basket; if not, {_IF_ITEMS}"
        )


def _are_wrapped(lines: list[str]) -> bool:
    """Whether each basket of several items is one quoted cell, or a list in brackets."""
    wrapped = [bool(_QUOTED.fullmatch(line) or _BRACKETED.fullmatch(line)) for line in lines]
    several = [bool(re.search(r"[,;|\t]|\d \d|' '", line)) for line in lines]
    return any(several) and all(is_wrapped for is_wrapped, is_list in zip(wrapped, several, strict=True) if is_list)


def _have_lists_inside(rows: list[list[str]]) -> bool:
    listing = sum(any("," in cell for cell in row) for row in rows)
    return listing > max(1, len(rows) / 4) and all(sum(map(bool, row)) <= 2 for row in rows)


def _unwrapped(line: str) -> str:
    """The items as CSV."""
    line = line.strip(_PADDING)
    if quoted := _QUOTED.fullmatch(line):
        line = quoted[1].replace('""', '"')
    if not (listed := _BRACKETED.fullmatch(line)):
        return line
    if "\\" in line:
        return '"'  # Escapes differ by language, so the line is made malformed.
    return _STRING.sub(_double_quoted, listed[1] or listed[2] or "")


def _double_quoted(string: re.Match[str]) -> str:
    return string[0] if string[1] is None else '"' + string[1].replace('"', '""') + '"'
