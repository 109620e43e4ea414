"""Files about items: a catalog of labels and categories, and a plain list."""

from pathlib import Path

import numpy as np

from stream_app.core import ids
from stream_app.core.clicks import MAX_TEXT_BYTES
from stream_app.errors import CooccurError
from stream_app.inputs.formats import open_layout
from stream_app.inputs.layout import Layout
from stream_app.inputs.mapping import Choice, Mapping, candidates, plain, show_fields
from stream_app.inputs.options import ReadOptions
from stream_app.inputs.plans import PIECE_BYTES, naming
from stream_app.inputs.records import Column, Records, is_utf8, judge, strings_of
from stream_app.inputs.sources import find_sources
from stream_app.inputs.tally import MEANINGS, Verdict
from stream_app.inputs.text import HEAD_BYTES, Text

# The first that a file has is taken.
_LABELS = ("label", "title", "name", "productname", "itemname", "producttitle", "itemtitle", "description")
_CATEGORIES = ("category", "categoryname", "productcategory", "categorycode", "categoryid", "genre", "genres")


def read_catalog(
    path: Path,
    item: str | None = None,
    label: str | None = None,
    category: str | None = None,
    encoding: str | None = None,
) -> list[dict[str, str]]:
    """An entry for each item. Of rows for the same item, the last value of each field wins."""
    entries: dict[str, dict[str, str]] = {}
    for source in find_sources([str(path)]):
        with naming(source.name):
            # The header is the row that names these, whatever the roles are called for clicks.
            names = ReadOptions(user=label or category or ",".join(_LABELS + _CATEGORIES), item=item, encoding=encoding)
            if not (layout := open_layout(source, names)):
                continue
            fields = _choose(layout, {"item": item, "label": label, "category": category})
            others = [name for role, name in fields.items() if role != "item"]
            mapping = Mapping(Choice((tuple(others),)), Choice.one(fields["item"]), None, ())
            for job in layout.jobs(mapping, PIECE_BYTES):
                for entry in _entries(job.run(), fields):
                    known = entries.setdefault(entry["item"], {"label": "", "category": ""})
                    known.update({role: value for role, value in entry.items() if value})
    if not entries:
        raise CooccurError(f"{path} lists no item")
    return list(entries.values())


def read_item_list(path: Path, encoding: str | None = None) -> list[str]:
    """One item a line."""
    items = []
    for source in find_sources([str(path)]):
        with naming(source.name):
            with source.open() as (content, _):
                text = Text(source, content.read(HEAD_BYTES), encoding)
            for piece in text.pieces(PIECE_BYTES):
                lines = Column.of_bytes(piece.text.split(b"\n"))
                verdicts = np.zeros(len(lines.texts), np.uint8)
                records = Records({"": lines}, verdicts, lambda row, at=piece.line: f"line {at + row}")  # type: ignore[misc]
                items += [entry["item"] for entry in _entries(records, {"item": ""})]
    return items


def _choose(layout: Layout, named: dict[str, str | None]) -> dict[str, str]:
    found = f"Fields found: {show_fields(layout.fields)}"
    by_name = {plain(name): name for name in layout.fields}
    chosen = {}
    for role, name in named.items():
        if name is not None:
            if (field := layout.find(name)) is None:
                raise CooccurError(f"there is no field {name!r} for --{role}. {found}")
            chosen[role] = field
        elif role == "item":
            possible = [by_name[name] for name in ("item", "id") if name in by_name][:1]
            if "item" not in by_name:
                possible += candidates("item", layout.fields)
            if len(possible) != 1:
                cause = f"several fields could be the item: {show_fields(possible)}" if possible else ""
                raise CooccurError(f"{cause or 'no field looks like the item'}. Name it with --item. {found}")
            chosen[role] = possible[0]
        elif usual := [by_name[name] for name in (_LABELS if role == "label" else _CATEGORIES) if name in by_name]:
            chosen[role] = usual[0]
    if len(chosen) == 1:
        raise CooccurError(f"no field looks like a label or a category. Name one with --label or --category. {found}")
    return chosen


def _entries(records: Records, fields: dict[str, str]) -> list[dict[str, str]]:
    """Rows without an item are passed over. A broken row is refused, since a catalog is small enough to mend."""
    values, verdicts = {}, records.verdicts
    for role, name in fields.items():
        column = records.columns[name].distinct()
        texts, kinds = ids.tidy(column.texts)
        judge(verdicts, column.spread(~is_utf8(texts)), Verdict.BAD_ENCODING)
        if role == "item":
            judge(verdicts, column.spread(kinds == ids.PLACEHOLDER), Verdict.BLANK)
            judge(verdicts, column.spread(kinds == ids.ROUNDED), Verdict.ID_ROUNDED)
            judge(verdicts, column.spread(np.diff(texts.offsets) > MAX_TEXT_BYTES), Verdict.ID_TOO_LONG)
        strings = np.array(strings_of(texts), object)
        strings[kinds == ids.PLACEHOLDER] = ""
        values[role] = column.spread(strings)
    if len(broken := np.flatnonzero(verdicts >= Verdict.MALFORMED.value)):
        raise CooccurError(f"{records.place(int(broken[0]))}: {MEANINGS[Verdict(verdicts[broken[0]]).reason]}")
    rows = zip(*(column[verdicts == 0] for column in values.values()), strict=True)
    return [dict(zip(values, row, strict=True)) for row in rows]
