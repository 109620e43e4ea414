"""Tables written a frame at a time. A file appears whole or not at all."""

import sys
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from io import BytesIO
from itertools import chain
from pathlib import Path
from queue import SimpleQueue
from threading import Semaphore
from typing import IO, NamedTuple

import polars as pl
import polars.selectors as cs
from polars.io.plugins import register_io_source

from stream_app.errors import CooccurError
from stream_app.files import replacing
from stream_app.outputs.lists import as_lines, escapes_of

FORMATS = ("csv", "jsonl", "parquet", "shares", "neighbours")
_SUFFIXES = {".csv": "csv", ".jsonl": "jsonl", ".ndjson": "jsonl", ".parquet": "parquet"}
# Spreadsheets skip white space before a formula, and take full-width signs too. A negative number is harmless.
_FORMULA, _NUMBER = r"^(?:\s*[-=+@＝＋－＠]|[\t\r\n])", r"^-[0-9]+(?:\.[0-9]+)?$"


class Written(NamedTuple):
    rows: int
    cells_changed: int  # guarded against spreadsheets in CSV; escaped in shares and neighbours


def check_format(out: Path | None, format: str | None) -> str:
    """The format to write, or an error that can be given before any work is done."""
    if format is not None and format not in FORMATS:
        raise CooccurError(f"the format must be one of {', '.join(FORMATS)}; got {format!r}")
    if out is None or str(out) == "-":
        if format == "parquet" and sys.stdout.isatty():
            raise CooccurError("Parquet is not text; write it to a file or a pipe")
        return format or "csv"
    if out.is_dir():
        raise CooccurError(f"{out} is a directory; name a file")
    if not out.parent.is_dir():
        raise CooccurError(f"there is no directory {out.parent}")
    if format is None and out.suffix.lower() not in _SUFFIXES:
        raise CooccurError(f"{out} does not end in .csv, .jsonl or .parquet; rename it, or give --format")
    return format or _SUFFIXES[out.suffix.lower()]


def write_table(frames: Iterable[pl.DataFrame], out: Path | None, format: str | None, verbatim: bool) -> Written:
    """The first frame sets the columns. `out` is a file, or None or `-` for standard output."""
    format = check_format(out, format)
    rows = changed = 0

    def prepared() -> Iterator[pl.DataFrame]:
        nonlocal rows, changed
        for frame in frames:
            frame = _plain(frame, format)
            if not verbatim and format in ("csv", "shares", "neighbours"):
                frame, cells = _guarded(frame, format)
                changed += cells
            rows += frame.height
            yield frame

    with replacing(out) as file:
        if format == "parquet":
            _write_parquet(prepared(), file)
        else:
            for number, frame in enumerate(prepared()):
                file.write(_as_text(frame, format, is_first=number == 0))
    return Written(rows, changed)


def _plain(frame: pl.DataFrame, format: str) -> pl.DataFrame:
    """The rows and columns that the format has, in types that it can hold."""
    if format in ("shares", "neighbours"):
        frame = frame.select("item", "other", *(["share"] if format == "shares" else []))
    frame = frame.cast({cs.categorical() | cs.enum(): pl.String})
    if unusual := [series.name for series in frame.select(cs.float()) if not series.is_finite().all()]:
        frame = frame.with_columns(pl.when(pl.col(unusual).is_finite()).then(pl.col(unusual)))
    if format == "csv":
        # As JSON, a list keeps its members apart whatever they hold.
        frame = frame.with_columns(
            pl.struct(list=pl.nth(index)).struct.json_encode().str.slice(len('{"list":')).str.head(-1).alias(name)
            for index, (name, kind) in enumerate(frame.schema.items())
            if kind == pl.List
        )
    return frame.filter(pl.col("item") < pl.col("other")) if format == "neighbours" else frame


def _guarded(frame: pl.DataFrame, format: str) -> tuple[pl.DataFrame, int]:
    """Text that cannot run as a formula, or be taken for a separator; and the number of cells that this changed."""
    text, escapes = cs.string().as_expr(), escapes_of(format)
    if format == "csv":
        risky, safe = text.str.contains(_FORMULA) & ~text.str.contains(_NUMBER), text.str.replace("^", "'")
        quick = text.str.contains(_FORMULA)
    else:
        risky = quick = text.str.contains_any(list(escapes))
        safe = text.str.replace_many(escapes)
    if not any(series.any() for series in frame.select(quick)):
        return frame, 0
    cells = sum(int(series.sum()) for series in frame.select(risky))
    return frame.with_columns(pl.when(risky).then(safe).otherwise(text)), cells


def _as_text(frame: pl.DataFrame, format: str, is_first: bool) -> bytes:
    if format in ("shares", "neighbours"):
        return as_lines(frame, format)
    text = BytesIO()
    if format == "csv":
        frame.write_csv(text, include_header=is_first)
    else:
        frame.write_ndjson(text)
    return text.getvalue()


def _write_parquet(frames: Iterator[pl.DataFrame], file: IO[bytes]) -> None:
    """Polars writes on a thread of its own, so that the frames are made on this one, which signals reach."""
    first = next(frames, pl.DataFrame())
    waiting: SimpleQueue[pl.DataFrame | None] = SimpleQueue()
    asked = Semaphore(1)

    def source(*_pushed_down: object) -> Iterator[pl.DataFrame]:
        while (frame := waiting.get()) is not None:
            asked.release()
            yield frame

    with ThreadPoolExecutor(1) as pool:
        try:
            table = register_io_source(source, schema=first.schema)
            writing = pool.submit(table.sink_parquet, file, compression_level=1)
            writing.add_done_callback(lambda _: asked.release())
            for frame in chain([first], frames):
                asked.acquire()
                if writing.done():
                    break
                waiting.put(frame)
        finally:
            waiting.put(None)
    try:
        writing.result()
    except pl.exceptions.ComputeError as error:
        raise OSError(str(error).rpartition("IO error: ")[2]) from None
