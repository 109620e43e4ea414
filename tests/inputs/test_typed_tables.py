"""Parquet, workbooks and data frames."""

import gzip
from datetime import UTC, date, datetime
from datetime import time as clock
from decimal import Decimal
from zoneinfo import ZoneInfo

import pandas as pd
import polars as pl
import pytest
import xlsxwriter

from stream_app.errors import CooccurError
from stream_app.inputs.frames import read_frame
from stream_app.inputs.options import ReadOptions

DAY_TWO = 86_400


def parquet(tmp_path, **columns):
    pl.DataFrame(columns).write_parquet(path := tmp_path / "clicks [1].parquet", row_group_size=2)
    return path


def workbook(tmp_path, **sheets):
    with xlsxwriter.Workbook(path := tmp_path / "clicks.xlsx", {"default_date_format": "dd/mm/yy hh:mm"}) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for number, row in enumerate(rows):
                sheet.write_row(number, 1, row)
    return path


@pytest.mark.parametrize(
    "time",
    [
        DAY_TWO + 0.0,
        "1970-01-02",
        date(1970, 1, 2),
        datetime(1970, 1, 2),
        datetime(1970, 1, 2, 1, tzinfo=ZoneInfo("Europe/Paris")),
        DAY_TWO,
    ],
)
def test_times_of_every_type(read, tmp_path, time):
    found = read(parquet(tmp_path, user=["a", "b"], item=["x", "y"], time=[time, None]))
    assert (found.rows, found.lines) == ([("a", "x", DAY_TWO)], {"no_time": [2]})


def test_only_a_naive_time_takes_the_zone(read, tmp_path):
    for time, seconds in (datetime(1970, 1, 2), DAY_TWO - 3600), (datetime(1970, 1, 2, tzinfo=UTC), DAY_TWO):
        assert read(parquet(tmp_path, user=["a"], item=["x"], time=[time]), timezone="+01:00").rows[0][2] == seconds


@pytest.mark.parametrize(
    "item",
    [[7], [7.0], [Decimal("7.00")], [b"7"], pl.Series(["7"], dtype=pl.Categorical), pl.Series([7], dtype=pl.UInt8)],
)
def test_ids_of_every_type(read, tmp_path, item):
    assert read(parquet(tmp_path, user=[2**63 - 1], item=item, time=[1])).rows == [(str(2**63 - 1), "7", 1)]


def test_parquet_in_parts_and_compressed(read, tmp_path):
    path = parquet(tmp_path, user=list("abcde"), item=["x", "y", "z", None, "x"], time=range(5))
    found = read(gzip.compress(path.read_bytes()), piece_bytes=40)
    assert (found.sessions, found.lines, found.left) == ([["x"], ["y"], ["z"], ["x"]], {"no_item": [4]}, 0)
    with pytest.raises(CooccurError, match="cannot be read"):
        read(path.read_bytes()[:-20])


def test_nested_parquet(read, tmp_path):
    events = [[{"aid": 5, "at": datetime(1970, 1, 2)}, {"aid": 6, "at": datetime(1970, 1, 3)}]]
    found = read(parquet(tmp_path, session=[1], events=events), item="events[].aid", time="events[].at")
    assert found.rows == [("1", "5", DAY_TWO), ("1", "6", 2 * DAY_TWO)]


def test_a_workbook(read, tmp_path):
    header, at = ["User ID", "SKU", "Date"], datetime(1970, 1, 2, 0, 1)
    path = workbook(
        tmp_path,
        Notes=[["About these clicks"]],
        May=[[], ["Clicks in May"], header, ["007", 214716935, at], [], [7, "85123A", at], [8, None, at]],
        June=[header, [9, 1.5, "1970-01-03"]],
    )
    found = read(path)
    assert found.rows == [("007", "214716935", DAY_TWO + 60), ("7", "85123A", DAY_TWO + 60), ("9", "1.5", 2 * DAY_TWO)]
    assert found.lines == {"no_item": [7]}
    assert "sheet May, June; not Notes" in found.said
    assert read(path, sheet="June").sessions == [["1.5"]]
    with pytest.raises(CooccurError, match="Sheets found: Notes, May, June"):
        read(path, sheet="July")


def test_a_long_id_that_a_workbook_holds_as_a_number_has_lost_digits(read, tmp_path):
    rows = [["user", "item"], ["2053013552326770905", 5], ["b", 2053013552326770905], ["c", "text"]]
    found = read(workbook(tmp_path, Sheet=rows), needs_time=False)
    assert (found.rows, found.lines) == ([("2053013552326770905", "5", 0), ("c", "text", 0)], {"id_rounded": [3]})


def test_data_frames():
    columns = {"user_id": [7, None, 2**40], "item": ["007", "x", "y"], "ts": [datetime(1970, 1, 2)] * 3}
    frames = [
        pl.DataFrame(columns),
        pl.LazyFrame(columns),
        pd.DataFrame(columns),
        pd.DataFrame(columns).convert_dtypes(),
    ]
    frames.append(frames[2].assign(item=["007", 1.0, "y"], other=[[], {}, 1], ts=frames[2].ts.dt.tz_localize("UTC")))
    frames.append(frames[2].astype({"item": "category", "ts": "M8[s]"}).set_index("ts"))
    for frame in frames:
        parsed = read_frame(frame, ReadOptions(), True)
        assert list(parsed.clicks.rows()) == [("7", "007", DAY_TWO * 10**9), (str(2**40), "y", DAY_TWO * 10**9)]
        assert parsed.tally.places == {"no_user": ["the frame row 2"]}
    assert len(read_frame(frames[0].clear(), ReadOptions(), True).clicks) == 0
    with pytest.raises(CooccurError, match="has no click"):
        read_frame(frames[0].slice(1, 1), ReadOptions(), True)
    with pytest.raises(CooccurError, match="expected a Polars or pandas DataFrame"):
        read_frame([1], ReadOptions(), True)


def test_a_typed_date_beside_a_typed_time_of_day(read, tmp_path):
    columns = {"user": ["a"] * 2, "item": ["x"] * 2, "Date": [datetime(1970, 1, 2)] * 2, "Time": [clock(1), clock(0)]}
    book = workbook(tmp_path, Sheet=[list(columns), *zip(*columns.values(), strict=True)])
    for path in book, parquet(tmp_path, **columns):
        assert read(path).rows == read(path, time="Date+Time").rows == [("a", "x", DAY_TWO + 3600), ("a", "x", DAY_TWO)]


def items_of(frame, **options):
    parsed = read_frame(frame, ReadOptions(**options), False)
    return [item for _, item, _ in parsed.clicks.rows()], parsed.tally.rejected


@pytest.mark.parametrize(
    ("kind", "large"), [("float32", 214716928), ("Float32", 2**24), ("float64", 2**53), ("Float64", 1e16)]
)
def test_a_float_too_large_to_be_exact_is_no_id(kind, large):
    frame = pd.DataFrame({"user": "u", "item": pd.Series([2**24 - 1, large, None], dtype=kind)})
    assert items_of(frame) == (["16777215"], {"id_rounded": 1, "no_item": 1})


def test_pandas_columns_of_objects():
    def frame(*items):
        return pd.DataFrame({"user": "u", "item": pd.Series(items, dtype=object)})

    assert items_of(frame(b"a", "b", Decimal("7.00"), [1])) == (["a", "b", "7"], {"no_item": 1})
    assert items_of(frame([1], None, ("a", 2**60 + 1))) == (["1", "a", str(2**60 + 1)], {"no_item": 1})
    assert items_of(frame([], [{"id": 1}, {"id": "b"}]), item="item[].id") == (["1", "b"], {})
    with pytest.raises(CooccurError, match="the column 'item' holds broken text"):
        items_of(frame(b"\xff"))
