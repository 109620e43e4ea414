"""Clicks from typed tables: Parquet files, and Polars or pandas data frames."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from stream_app.inputs.layout import Job, Layout
from stream_app.inputs.mapping import Mapping, choose_fields
from stream_app.inputs.options import ReadOptions
from stream_app.inputs.parsed import Parsed
from stream_app.inputs.records import Column, Records
from stream_app.inputs.sieve import Sieve
from stream_app.inputs.sources import Source

_BYTES_A_ROW = 20


class Parquet(Layout):
    description = "parquet"

    def __init__(self, source: Source, options: ReadOptions) -> None:
        super().__init__(source, options)
        self._file = source.on_disk()
        self.fields = self._scan().collect_schema().names()
        self._rows = self._scan().select(pl.len()).collect().item()

    def _scan(self) -> pl.LazyFrame:
        return pl.scan_parquet(self._file.path, glob=False, hive_partitioning=False)

    def jobs(self, mapping: Mapping, size: int) -> Iterator[Job]:
        step = size // _BYTES_A_ROW
        for start in range(0, self._rows, step):
            yield Job(
                partial(self._cut, mapping, start, step), self.source.size * min(start + step, self._rows) // self._rows
            )

    def _cut(self, mapping: Mapping, start: int, rows: int) -> Records:
        frame = (
            self._scan()
            .select(pl.nth([self.fields.index(name) for name in mapping.fields]))
            .slice(start, rows)
            .collect()
        )
        return cut_frame(frame, mapping, self.options, lambda row: f"{self.source.name} row {start + row + 1}")


def cut_frame(frame: pl.DataFrame, mapping: Mapping, options: ReadOptions, place: Callable[[int], str]) -> Records:
    columns = {name: Column.of_series(frame[name].cast(pl.String)) for name in mapping.fields}
    return Records(columns, np.zeros(frame.height, np.uint8), place)


def read_frame(frame: Any, options: ReadOptions, needs_time: bool) -> Parsed:
    sieve = Sieve(options, needs_time)
    mapping = choose_fields(frame.columns, options, sieve.needs_time)
    return sieve.sift(cut_frame(frame, mapping, options, lambda row: f"row {row + 1}"), mapping)
