"""Times with month names, AM and PM, or the year last."""

import numpy as np
import polars as pl

from stream_app.core.texts import Texts
from stream_app.core.times import AMBIGUOUS, FAR_FUTURE, LOCAL, UNREADABLE, ZONED, Times, read_times
from stream_app.errors import CooccurError
from stream_app.inputs.patterns import series_of
from stream_app.inputs.records import Column
from stream_app.inputs.times import DateOrder

_MONTHS = "january february march april may june july august september october november december"
_MONTH_NUMBERS = {
    spelling: str(number) for number, name in enumerate(_MONTHS.split(), 1) for spelling in (name, name[:3])
} | {"sept": "9"}
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? +)?"
_CLOCK = r"(?P<hour>\d\d?):(?P<rest>\d\d(?::\d\d(?:[.,]\d+)?)?) ?(?P<half>[ap])?(?:\.?m\.?)?"
_ZONE = r"(?P<zone> ?(?:z|utc|gmt)?(?:[+-]\d\d?:?(?:\d\d)?)?)"
_THEN = rf"(?:(?:,? +(?:at +)?|[t:]){_CLOCK})?{_ZONE}(?: \([^)]*\))?$"
_DAY, _NAME, _YEAR = r"(?P<day>\d\d?)(?:st|nd|rd|th)?", r"(?P<month>[a-z]{3,9})\.?", r"(?P<year>\d{4}|\d\d)"
_YEAR_LAST = rf"^{_WEEKDAY}(?P<day>\d\d?)[-/.] ?(?P<month>\d\d?)[-/.] ?{_YEAR}{_THEN}"
_PLAIN_SHAPES = (
    rf"^{_WEEKDAY}{_DAY}\.?[-/ ]?{_NAME},?[-/ ]?{_YEAR}{_THEN}",  # 17/May/2015:10:05:03 +0000
    rf"^{_WEEKDAY}{_NAME}[-/ ]+{_DAY},?[-/ ]{_YEAR}{_THEN}",  # May 17, 2015 10:05 AM
    rf"^{_WEEKDAY}{_NAME} +{_DAY} {_CLOCK}{_ZONE} (?P<year>\d{{4}})$",  # Sun May 17 10:05:03 UTC 2015
    rf"^(?P<year>\d{{4}})[-/.](?P<month>\d\d?|[a-z]{{3}})[-/.]{_DAY}{_THEN}",  # 2015-05-17 10:05 AM
)


def read_any(texts: Texts, order: DateOrder | None) -> Times:
    """Each value is read by its own shape. Without `order`, every date like 01/02/2024 is AMBIGUOUS."""
    strings = _series(texts).str.to_lowercase()
    times = Times(np.zeros(len(texts), np.int64), np.full(len(texts), UNREADABLE, np.uint8))
    for shape in (_YEAR_LAST, *_PLAIN_SHAPES):
        if not len(rows := strings.str.contains(shape).arg_true().to_numpy()):
            continue
        if shape == _YEAR_LAST and order is None:
            times.kinds[rows] = AMBIGUOUS
            continue
        parts = strings.gather(rows).str.extract_groups(shape).struct.unnest()
        if shape == _YEAR_LAST and order == "month-first":
            parts = parts.rename({"day": "month", "month": "day"})
        times.values[rows], times.kinds[rows] = read_times(Column.of_series(_as_iso(parts)).texts)
    return times


def date_parts(texts: Texts) -> set[tuple[int, int, int]]:
    """The three numbers of each date that has its year last."""
    parts = _series(texts).str.to_lowercase().str.extract_groups(_YEAR_LAST).struct.unnest()
    return set(parts.select(pl.col("day", "month", "year").cast(pl.Int32, strict=False)).drop_nulls().unique().rows())


def orders_shown(dates: set[tuple[int, int, int]]) -> set[DateOrder]:
    """The orders that some of these dates can only be read in."""
    orders: set[DateOrder] = set()
    # 24/01/05 may have its year first, unless it is the first number that changes more.
    year_is_last = len({date[0] for date in dates}) > len({date[2] for date in dates})
    for first, second, year in dates:
        if 12 < first <= 31 and 1 <= second <= 12 and (year > 31 or year_is_last):
            orders.add("day-first")
        if 12 < second <= 31 and 1 <= first <= 12:
            orders.add("month-first")
    return orders


def check_pattern(pattern: str) -> None:
    try:
        read_pattern(Texts.of(["?"]), pattern)
        whole = any(code in pattern for code in ("%Y", "%y", "%F", "%D", "%s", "%c", "%+", "%x", "%G"))
    except pl.exceptions.PolarsError:
        whole = False
    if not whole:
        raise CooccurError(
            "--time-format takes a pattern with a whole date, and minutes if it has hours, such as '%d/%m/%Y %H:%M', "
            f"or day-first, month-first, epoch, s, ms, us, ns or excel; got {pattern!r}"
        )


def read_pattern(texts: Texts, pattern: str) -> Times:
    # Python's .%f is a fraction of a second, which Polars spells %.f.
    parsed = _series(texts).str.to_datetime(pattern.replace(".%f", "%.f"), time_unit="us", strict=False, cache=False)
    zoned = isinstance(parsed.dtype, pl.Datetime) and (parsed.dtype.time_zone is not None or "%s" in pattern)
    micros = parsed.to_physical().fill_null(0).to_numpy().clip(-FAR_FUTURE // 1000, FAR_FUTURE // 1000)
    kinds = np.where(parsed.is_null().to_numpy(), UNREADABLE, ZONED if zoned else LOCAL)
    return Times(micros * 1000, kinds.astype(np.uint8))


def _series(texts: Texts) -> pl.Series:
    return series_of(texts).str.strip_chars().str.replace_all(r"\s+", " ")


def _as_iso(parts: pl.DataFrame) -> pl.Series:
    year, hour, half = (
        pl.col("year").cast(pl.Int32, strict=False),
        pl.col("hour").cast(pl.Int32, strict=False),
        pl.col("half"),
    )
    return parts.select(
        pl.format(
            "{}-{}-{} {}:{}{}",
            pl.when(pl.col("year").str.len_chars() > 2).then(year).otherwise(1969 + (year + 31) % 100),
            pl.col("month").replace(_MONTH_NUMBERS),
            "day",
            pl.when(half.is_null() | (hour > 12))
            .then(hour)
            .otherwise(hour % 12 + 12 * (half == "p").cast(pl.Int32))
            .fill_null(0),
            pl.col("rest").fill_null("00"),
            "zone",
        ).fill_null("?")
    ).to_series()
