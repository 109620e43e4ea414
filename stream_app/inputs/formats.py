"""Which format a file has. Its content decides, not its name."""

import re
from collections import Counter
from collections.abc import Callable

import msgspec

from stream_app.errors import CooccurError
from stream_app.inputs import access_log, baskets, research
from stream_app.inputs.delimited import Delimited
from stream_app.inputs.events import decode_each, mended
from stream_app.inputs.headers import find_header
from stream_app.inputs.json_files import JsonDocument, JsonLines
from stream_app.inputs.layout import Layout
from stream_app.inputs.options import FORMATS, ReadOptions
from stream_app.inputs.sources import Source
from stream_app.inputs.text import HEAD_BYTES, Text

_SAMPLE_LINES = 200
_TIME = re.compile(r"\d\d:\d\d:\d\d|\d[ T]\d\d?:\d\d")
_BINARY = {b"PAR1": "parquet", b"PK\x03\x04": "xlsx", b"\xd0\xcf\x11\xe0": "xlsx"}
_UNREAD = {
    b"Obj\x01": "an Avro file",
    b"ORC\n": "an ORC file",
    b"ARROW1": "an Arrow file",
    b"SQLite format": "a SQLite database",
    b"7z\xbc\xaf": "a 7z archive",
    b"Rar!\x1a": "a RAR archive",
    b"%PDF-": "a PDF",
    b"\x04\x22\x4d\x18": "compressed with lz4",
    b"\x1f\x8b": "compressed twice",
    b"<?xml": "XML",
    b"<!DOCTYPE html": "a web page",
    b"<!doctype html": "a web page",
    b"version https://git-lfs": "a Git LFS pointer, not the data",
}
_TEXT: dict[str, Callable[[Text, ReadOptions], Layout]] = {
    "csv": Delimited,
    "access-log": access_log.AccessLog,
    "baskets": baskets.Baskets,
    "user-items": baskets.UserItems,
    "msweb": research.MsWeb,
    "amazon-meta": research.AmazonMeta,
}


def open_layout(source: Source, options: ReadOptions) -> Layout | None:
    """None if the file is empty."""
    if options.format not in (None, *FORMATS):
        raise CooccurError(f"--format must be one of {', '.join(FORMATS)}; got {options.format!r}")
    with source.open() as (content, _):
        start = content.read(HEAD_BYTES)
    if kind := next((kind for magic, kind in _UNREAD.items() if start.lstrip().startswith(magic)), None):
        raise CooccurError(f"this is {kind}, which cooccur does not read")
    if start[257:262] == b"ustar":
        raise CooccurError("this is a tar archive; unpack it, and name its directory")
    binary = next((name for magic, name in _BINARY.items() if start.startswith(magic)), None)
    if start and options.format not in (None, binary) and (binary or options.format in _BINARY.values()):
        raise CooccurError(f"--format is {options.format}, but this file is {binary or 'not'}")
    if binary == "parquet":
        from stream_app.inputs.frames import Parquet

        return Parquet(source, options)
    if binary == "xlsx":
        from stream_app.inputs.sheets import Workbook

        return Workbook(source, options)

    text = Text(source, start, options.encoding)
    head = text.head()
    if not head.strip() and len(start) < HEAD_BYTES:
        return None
    if head.count("\0") > len(head) / 20 or head.count("\ufffd") > len(head) / 5:
        raise CooccurError(f"this is not {text.encoding} text. If it is text, name its --encoding")
    lines = [line for line in head.split("\n", 2 * _SAMPLE_LINES)[: 2 * _SAMPLE_LINES] if line.strip()][:_SAMPLE_LINES]
    format = options.format or _recognise(head, lines, options)
    if format == "json":
        return JsonLines(text, options) if _has_an_event_a_line(lines) else JsonDocument(text, options)
    return _TEXT[format](text, options)


def _recognise(head: str, lines: list[str], options: ReadOptions) -> str:
    def most(test: Callable[[str], object], part: float = 0.5) -> bool:
        return sum(bool(test(line)) for line in lines) > part * len(lines)

    if re.match(r'\s*(\[\s*[{\]]|\{\s*["}])', head) or most(lambda line: line.lstrip().startswith('{"')):
        return "json"
    if research.AMAZON_PRODUCT.search(head[:4096]):
        return "amazon-meta"
    if most(research.MSWEB_LINE.match, 0.9) and research.MSWEB_SIGN.search(re.sub('[" ]', "", head)):
        return "msweb"
    if most(access_log.LINE.search):
        return "access-log"
    if options.user is None and options.item is None:
        if most(_is_user_with_items, 0.9) and not _is_table([line.split("\t") for line in lines], options):
            return "user-items"
        numbers = [line.split() for line in lines if re.fullmatch(r"[-\d \r]+", line)]
        if len(numbers) > 0.9 * sum(line[0] not in "#%@" for line in lines) and len(set(map(len, numbers))) > 2:
            return "baskets"
        if head.startswith("@CONVERTED_FROM"):
            return "baskets"
    return "csv"


def _is_user_with_items(line: str) -> bool:
    _, *entries = line.strip().split("\t", 20)[:20]
    counted = [re.match(baskets.COUNTED_ITEM, entry.strip(' "')) for entry in entries]
    return bool(entries) and all(counted) and not any(map(_TIME.search, entries))


def _is_table(rows: list[list[str]], options: ReadOptions) -> bool:
    """Items such as sku:101 and /product?id=100 look as if they end in a count."""
    if find_header(rows, options).roles >= 2:
        return True
    [(width, alike)] = Counter(map(len, rows)).most_common(1)
    users_repeat = len({row[0] for row in rows}) < len(rows)
    if alike > 0.9 * len(rows) and (width == 2 or users_repeat or not _is_user_with_items("\t".join(rows[0]))):
        raise CooccurError(
            "the numbers that end these fields could be counts, or part of the items. If they are counts, add "
            "--format user-items; if not, choose fields, as in --user 1 --item 2"
        )
    return False


def _has_an_event_a_line(lines: list[str]) -> bool:
    if not lines or lines[0].lstrip().startswith("["):
        return False
    values = (mended(line.encode()) for line in lines)
    _, failed = decode_each(msgspec.json.Decoder(dict[str, msgspec.Raw]).decode, values, None)
    return (
        0 not in failed or len(failed) < len(lines) * 0.5 or (len(lines) > 1 and not lines[0].lstrip().startswith("{"))
    )
