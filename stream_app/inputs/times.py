"""Times as people write them. Epochs and ISO 8601 take the quick way; Polars reads the rest."""

import re
from datetime import UTC, datetime, timedelta, timezone
from typing import Literal, cast
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import numpy as np

from stream_app.core.clicks import EARLIEST_TIME, SECOND
from stream_app.core.jit import Array
from stream_app.core.texts import Texts
from stream_app.core.times import BY_SIZE, FAR_FUTURE, LOCAL, UNITS, UNREADABLE, ZONED, Times, read_times
from stream_app.errors import CooccurError
from stream_app.inputs.options import ReadOptions
from stream_app.inputs.records import Column

DateOrder = Literal["day-first", "month-first"]
_EXCEL_DAYS_TO_1970 = 25_569


class TimeReader:
    def __init__(self, options: ReadOptions, order: DateOrder | None = None) -> None:
        self._format, self._order = options.time_format, order
        if self._format in ("day-first", "month-first"):
            self._format, self._order = None, cast(DateOrder, self._format)
        self._zone = _find_zone(options.timezone)
        self.unit = UNITS.get(self._format or "", BY_SIZE)
        self.takes_epochs = self._format in (None, "epoch", *UNITS)
        if not self.takes_epochs and self._format != "excel":
            from stream_app.inputs.written_times import check_pattern

            check_pattern(self._format or "")

    def read(self, column: Column) -> Times:
        if self._format == "excel":
            values, kinds = _from_excel(column.texts)
        else:
            values, kinds = read_times(column.texts, self.unit)
            if not self.takes_epochs:
                kinds[kinds <= LOCAL] = UNREADABLE
            if len(unread := np.flatnonzero(kinds == UNREADABLE)):
                values[unread], kinds[unread] = self._read_written(column.texts.take(unread))
        return Times(column.spread(values), column.spread(kinds))

    def to_utc(self, times: Times) -> Array:
        if self._zone is UTC:
            return times.values
        local = (times.kinds == LOCAL) & (times.values >= EARLIEST_TIME) & (times.values < FAR_FUTURE)
        # Zones change their offset on a whole minute. A repeated hour is taken as its first passing.
        minutes, index = np.unique(times.values[local] // (60 * SECOND), return_inverse=True)
        start = datetime(1970, 1, 1, tzinfo=self._zone)
        offsets = [(start + timedelta(minutes=minute)).utcoffset() or timedelta() for minute in minutes.tolist()]
        values = times.values.copy()
        values[local] -= np.array([offset.total_seconds() for offset in offsets], np.int64)[index] * SECOND
        return values

    def _read_written(self, texts: Texts) -> Times:
        from stream_app.inputs import written_times

        column = Column(texts).distinct()
        if self.takes_epochs:
            values, kinds = written_times.read_any(column.texts, self._order)
        else:
            values, kinds = written_times.read_pattern(column.texts, self._format or "")
        return Times(column.spread(values), column.spread(kinds))


def read_bound(text: str | None, flag: str, options: ReadOptions) -> int | None:
    """The time that --since or --until names."""
    if text is None:
        return None
    reader = TimeReader(ReadOptions(timezone=options.timezone))
    times = reader.read(Column.of([text]))
    # 2026 and 20260131 are surely not meant as seconds in 1970.
    if times.kinds[0] > LOCAL or re.fullmatch(r"(19|20)\d\d(\d{4})?", text.strip()):
        raise CooccurError(f"{flag} takes a time such as 2026-01-31 or 2026-01-31T09:00:00Z; got {text!r}")
    return int(reader.to_utc(times)[0])


def _find_zone(name: str | None) -> timezone | ZoneInfo:
    if name is None or name.upper() in ("UTC", "Z"):
        return UTC
    if match := re.fullmatch(r"(?:UTC|GMT)?([+-])([01]?\d):?([0-5]\d)?", name):
        return timezone(int(match[1] + "1") * timedelta(hours=int(match[2]), minutes=int(match[3] or 0)))
    try:
        return ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise CooccurError(f"--timezone takes a name such as Europe/Paris, or +02:00; got {name!r}") from None


def _from_excel(texts: Texts) -> Times:
    """Spreadsheets count days from 1899-12-30."""
    nanodays, kinds = read_times(texts, UNITS["s"])
    kinds[(kinds == LOCAL) | ((kinds == ZONED) & ((nanodays < 0) | (nanodays > 10**5 * SECOND)))] = UNREADABLE
    kinds[kinds == ZONED] = LOCAL
    milliseconds = np.round((nanodays / SECOND - _EXCEL_DAYS_TO_1970).clip(-(10**5), 10**5) * 86_400_000)
    return Times(milliseconds.astype(np.int64) * 10**6, kinds)
