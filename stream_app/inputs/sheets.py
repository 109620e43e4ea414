"""Excel workbooks. A worksheet is loaded whole, which Excel's million rows allow."""

import zipfile
from collections.abc import Iterator
from functools import lru_cache, partial
from pathlib import Path
from typing import NamedTuple

import fastexcel
import numpy as np
import polars as pl

from stream_app.errors import CooccurError
from stream_app.inputs.frames import as_part_of_time
from stream_app.inputs.headers import SAMPLE_ROWS, Header, find_header, judge_repeats, require_names
from stream_app.inputs.layout import Job, Layout
from stream_app.inputs.mapping import Mapping, show_fields
from stream_app.inputs.options import ReadOptions
from stream_app.inputs.records import Column, Records, judge
from stream_app.inputs.sources import Source
from stream_app.inputs.tally import Verdict

_MOST_UNPACKED_BYTES = 2 << 30
_BYTES_A_ROW = 20
# A spreadsheet keeps 15 digits of a number, and shows zeros for the rest.
_PAST_PRECISION = r"^[1-9][0-9]{15,}$"


class _Sheet(NamedTuple):
    name: str
    header: Header
    rows: int


class Workbook(Layout):
    """Reads the sheet that best names the fields, and any others with the same header."""

    def __init__(self, source: Source, options: ReadOptions) -> None:
        super().__init__(source, options)
        self._file = source.on_disk()
        frames = _load(self._file)
        if options.sheet is not None and options.sheet not in frames:
            raise CooccurError(f"there is no sheet {options.sheet!r}. Sheets found: {show_fields(list(frames))}")
        sheets = [
            _Sheet(name, find_header(frame.head(SAMPLE_ROWS).rows(), options), frame.height)
            for name, frame in frames.items()
            if options.sheet in (None, name)
        ]
        self._header = max(sheets, key=lambda sheet: (sheet.header.roles, bool(sheet.header.fields))).header
        self.fields = self._header.fields
        self._sheets = [sheet for sheet in sheets if sheet.header.fields == self.fields]
        self.description = f"xlsx (sheet {show_fields([sheet.name for sheet in self._sheets])})"
        if others := [sheet.name for sheet in sheets if sheet not in self._sheets and sheet.rows]:
            self.description = f"{self.description[:-1]}; not {show_fields(others)}, whose columns differ)"

    def choose(self, needs_time: bool) -> Mapping:
        require_names(self._header, self.options)
        return super().choose(needs_time)

    def jobs(self, mapping: Mapping, size: int) -> Iterator[Job]:
        frames, step = _load(self._file), max(1, size // _BYTES_A_ROW)
        done, total = 0, sum(sheet.rows for sheet in self._sheets)
        for sheet in self._sheets:
            for start in range(sheet.header.data_row, sheet.rows, step):
                cut = partial(self._cut, frames[sheet.name].slice(start, step), mapping, sheet.name, start)
                yield Job(cut, self.source.size * (done + min(start + step, sheet.rows)) // total)
            done += sheet.rows

    def _cut(self, frame: pl.DataFrame, mapping: Mapping, sheet: str, start: int) -> Records:
        cells = {name: frame.to_series(self.fields.index(name)) for name in mapping.fields}
        verdicts = np.zeros(frame.height, np.uint8)
        is_blank = frame.select(pl.all_horizontal(pl.all().str.strip_chars() == "")).to_series()
        judge(verdicts, is_blank.to_numpy(), Verdict.BLANK)
        for name in mapping.user.fields + mapping.item.fields:
            if (is_long := cells[name].str.contains(_PAST_PRECISION)).any():
                is_number = (
                    _are_numbers(self._file, sheet).to_series(self.fields.index(name)).slice(start, len(is_long))
                )
                judge(verdicts, (is_long & is_number).to_numpy(), Verdict.ID_ROUNDED)
        if mapping.time and len(mapping.time.fields) > 1:
            cells |= {name: as_part_of_time(cells[name]) for name in mapping.time.fields}
        columns = {name: Column.of_series(series) for name, series in cells.items()}
        records = Records(columns, verdicts, lambda row: f"{self.source.name} sheet {sheet} row {start + row + 1}")
        judge_repeats(records, mapping, self._header)
        return records


def _reader(path: Path) -> fastexcel.ExcelReader:
    # From bytes, the content decides the kind of workbook, and not the file's name.
    return fastexcel.read_excel(path.read_bytes())


@lru_cache(maxsize=1)
def _are_numbers(file: Source, sheet: str) -> pl.DataFrame:
    """Read as booleans, only the cells that hold numbers have a value."""
    cells = _reader(file.path).load_sheet(sheet, header_row=None, skip_rows=0, dtypes="boolean").to_polars()
    return cells.select(pl.all().is_not_null())


@lru_cache(maxsize=1)
def _load(file: Source) -> dict[str, pl.DataFrame]:
    """Every cell as text. A file is looked at, checked and then read, so the last one is kept."""
    try:
        if zipfile.is_zipfile(file.path):
            with zipfile.ZipFile(file.path) as archive:
                if sum(entry.file_size for entry in archive.infolist()) > _MOST_UNPACKED_BYTES:
                    raise CooccurError("this workbook unpacks to over 2 GiB; save its sheets as CSV")
        reader = _reader(file.path)
        return {
            name: reader.load_sheet(name, header_row=None, skip_rows=0, dtypes="string").to_polars().fill_null("")
            for name in reader.sheet_names
        }
    except (fastexcel.FastExcelError, zipfile.BadZipFile) as error:
        raise CooccurError(f"cannot be read as a workbook: {str(error).splitlines()[0]}") from None
