"""Clicks from typed tables: Parquet files, and Polars or pandas data frames."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from io import BytesIO
from types import NoneType
from typing import Any

import numpy as np
import polars as pl

from stream_app.core.times import FAR_FUTURE, LOCAL, MISSING, ZONED, Times, scale_epochs
from stream_app.errors import CooccurError
from stream_app.inputs.events import cut_events
from stream_app.inputs.layout import Job, Layout
from stream_app.inputs.mapping import ROLES, Choice, Condition, Mapping, candidates, find_field
from stream_app.inputs.options import ReadOptions
from stream_app.inputs.parsed import Parsed
from stream_app.inputs.paths import EACH, steps_of
from stream_app.inputs.plans import settle_plans
from stream_app.inputs.records import Column, Records
from stream_app.inputs.sources import Source
from stream_app.inputs.times import TimeReader

_BYTES_A_ROW = 20
_BYTES_A_NESTED_ROW = 400
_NESTED = (list, tuple, set, dict, np.ndarray)
_EXACT_FLOAT32, _ROUNDED = 2**24, "1E+99"  # what is rejected as an id or a time that lost digits
_NANOSECONDS = {"ns": 1, "us": 1000, "ms": 1_000_000}


class Table(Layout):
    description = "data frame"

    def __init__(self, table: pl.LazyFrame, source: Source, options: ReadOptions) -> None:
        super().__init__(source, options)
        with _polars_errors():
            self._table, self._schema = table, table.collect_schema()
            self.rows: int = table.select(pl.len()).collect().item()
        self.fields = [path for name, kind in self._schema.items() for path in _leaf_paths(name, kind)]

    def find(self, name: str) -> str | None:
        return find_field(name, self.fields) or (name if self._is_path(name) else None)

    def _is_path(self, name: str) -> bool:
        top, *rest = steps_of(name)
        return name not in self._schema and bool(rest) and top in self._schema and self._schema[top].is_nested()

    def jobs(self, mapping: Mapping, size: int) -> Iterator[Job]:
        is_nested = any(map(self._is_path, mapping.fields))
        step = max(1, size // (_BYTES_A_NESTED_ROW if is_nested else _BYTES_A_ROW))
        for start in range(0, self.rows, step):
            position = self.source.size * min(start + step, self.rows) // self.rows
            yield Job(partial(self._cut, mapping, start, step, is_nested), position)

    def _cut(self, mapping: Mapping, start: int, rows: int, is_nested: bool) -> Records:
        tops = {steps_of(name)[0] if self._is_path(name) else name for name in mapping.fields}

        def place(row: int) -> str:
            return f"{self.source.name} row {start + row + 1}"

        with _polars_errors():
            wanted = pl.nth([index for index, name in enumerate(self._schema) if name in tops])
            frame = self._table.select(wanted).slice(start, rows).collect()
            if not is_nested:
                return _cut_flat(frame, mapping, self.options, place)
            # As JSON, nested columns take the same paths as events do.
            frame.write_ndjson(lines := BytesIO())
        return cut_events(BytesIO(lines.getvalue()), mapping, place)[0]


class Parquet(Table):
    description = "parquet"

    def __init__(self, source: Source, options: ReadOptions) -> None:
        self._file = source.on_disk()
        super().__init__(
            pl.scan_parquet(self._file.path.absolute(), glob=False, hive_partitioning=False), source, options
        )


def read_frame(frame: Any, options: ReadOptions, needs_time: bool) -> Parsed:
    """The clicks of a Polars or pandas data frame. Like a file, one with rows but no click is refused."""
    if not isinstance(frame, pl.DataFrame | pl.LazyFrame):
        frame = _from_pandas(frame, options)
    table = Table(frame.lazy().collect().lazy(), Source.unstored("the frame"), options)
    [plan] = settle_plans([table], options, needs_time, may_be_empty=table.rows == 0)
    return Parsed.concat([plan.run(job) for job in table.jobs(plan.mapping, 1 << 24)])


def _from_pandas(frame: Any, options: ReadOptions) -> pl.DataFrame:
    """Only the columns that may be read. Polars' own conversion needs pyarrow, and refuses mixed columns."""
    if not hasattr(frame, "iloc") or frame.ndim != 2:
        raise CooccurError(f"expected a Polars or pandas DataFrame; got {type(frame).__name__}")
    if any(name is not None and name not in frame.columns for name in frame.index.names):
        frame = frame.reset_index(allow_duplicates=True)
    names = [str(name) for name in frame.columns]

    def find(name: str) -> str | None:
        return find_field(name, names) or find_field(steps_of(name)[0], names)

    named = [name for role in ROLES for name in Choice.parse(getattr(options, role) or "").fields]
    named += [getattr(options, role) or "" for role in ROLES] + [Condition.parse(test).field for test in options.where]
    wanted = {*map(find, named), *(name for role in ROLES for name in candidates(role, names))}
    for name in wanted:
        if name is not None and names.count(name) > 1:
            raise CooccurError(f"several columns are called {name!r}; rename one")

    def converted(name: str, series: Any) -> pl.Series:
        if name not in wanted:
            return pl.repeat(None, len(series), eager=True)
        if getattr(series.dtype, "tz", None) is not None:
            return pl.Series(series.dt.tz_convert(None).to_numpy().astype("M8[ns]")).dt.replace_time_zone("UTC")
        if series.dtype.kind == "f":
            return pl.Series(series.to_numpy("f4" if series.dtype.itemsize < 8 else "f8", na_value=np.nan))
        if isinstance(series.dtype, np.dtype) and series.dtype.kind in "iubM":
            values = series.to_numpy()
            return pl.Series(values.astype("M8[ms]") if values.dtype == "M8[s]" else values)
        return _from_objects(name, series.astype(object).where(series.notna(), None).tolist())

    return pl.DataFrame({name: converted(name, frame.iloc[:, index]) for index, name in enumerate(names)})


def _from_objects(name: str, cells: list[Any]) -> pl.Series:
    kinds = set(map(type, cells)) - {NoneType}
    if any(issubclass(kind, _NESTED) for kind in kinds) and not all(issubclass(kind, _NESTED) for kind in kinds):
        cells = [None if isinstance(cell, _NESTED) else cell for cell in cells]
    try:
        return pl.Series(cells if kinds == {str} else list(map(_with_text, cells)))
    except (TypeError, ValueError, RecursionError, pl.exceptions.PolarsError):
        raise CooccurError(f"the column {name!r} holds broken text, or lists of different shapes") from None


def _with_text(cell: Any) -> Any:
    """Values as text at any depth, so that mixed ones have one type."""
    if isinstance(cell, dict):
        return {str(key): _with_text(value) for key, value in cell.items()}
    if isinstance(cell, _NESTED):
        return list(map(_with_text, cell))
    return None if cell is None else cell.decode() if isinstance(cell, bytes) else str(cell)


def as_part_of_time(cells: pl.Series) -> pl.Series:
    """Without the midnight that a typed date is given, or the day 0 that Excel gives a time of day."""
    return cells.str.replace(r"^(?:1899-12-3[01]|1904-01-01) | 00:00:00(?:\.0+)?$", "")


def _cut_flat(frame: pl.DataFrame, mapping: Mapping, options: ReadOptions, place: Callable[[int], str]) -> Records:
    timed = mapping.time.fields if mapping.time else []
    times = _typed_times(frame[timed[0]], TimeReader(options)) if len(timed) == 1 else None
    as_text = (mapping if times is None else mapping._replace(time=None)).fields
    if len(timed) > 1:
        frame = frame.with_columns(
            as_part_of_time(frame[name].cast(pl.String)) for name in timed if frame[name].dtype == pl.Datetime
        )
    return Records({name: _as_text(frame[name]) for name in as_text}, np.zeros(frame.height, np.uint8), place, times)


def _as_text(series: pl.Series) -> Column:
    if series.dtype == pl.Binary:
        return Column.of_bytes(series.fill_null(b""))
    if series.dtype == pl.Object:
        return Column.of(["" if value is None else str(value) for value in series])
    text = series.cast(pl.String)
    if series.dtype == pl.Float32:
        text = text.set((series.is_finite() & (series.abs() >= _EXACT_FLOAT32)).fill_null(False), _ROUNDED)
    return Column.of_series(text)


def _typed_times(series: pl.Series, reader: TimeReader) -> Times | None:
    if series.dtype == pl.Date:
        series = series.cast(pl.Datetime("ms"))
    if isinstance(series.dtype, pl.Datetime):
        scale, kind = _NANOSECONDS[series.dtype.time_unit], LOCAL if series.dtype.time_zone is None else ZONED
        values = series.to_physical().fill_null(0).to_numpy().clip(-FAR_FUTURE // scale, FAR_FUTURE // scale) * scale
    elif series.dtype in (pl.Int32, pl.Int64, pl.UInt32) and reader.takes_epochs:
        values, kind = scale_epochs(series.fill_null(0).to_numpy().astype(np.int64), reader.unit), ZONED
        if (values == FAR_FUTURE).any():
            return None  # Some may be written like 20150517120000.
    else:
        return None
    kinds = np.full(len(series), kind, np.uint8)
    if series.has_nulls():
        kinds[series.is_null().to_numpy()] = MISSING
    return Times(values, kinds)


def _leaf_paths(path: str, kind: Any) -> Iterator[str]:
    if isinstance(kind, pl.Struct):
        for field in kind.fields:
            yield from _leaf_paths(f"{path}.{field.name}", field.dtype)
    elif isinstance(kind, pl.List | pl.Array):
        yield from _leaf_paths(path + EACH, kind.inner)
    else:
        yield path


@contextmanager
def _polars_errors() -> Iterator[None]:
    try:
        yield
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        raise CooccurError(f"cannot be read: {str(error).splitlines()[0]}") from None
