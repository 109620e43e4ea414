import random
from datetime import UTC, datetime, timedelta, timezone

import numpy as np
import pytest

from stream_app.core.texts import Texts
from stream_app.core.times import LOCAL, UNREADABLE, read_times, scale_epochs
from stream_app.errors import CooccurError
from stream_app.inputs.options import ReadOptions
from stream_app.inputs.records import Column
from stream_app.inputs.times import TimeReader

NOON = 1_431_864_000  # 2015-05-17 12:00 UTC


def nanoseconds(texts, **options):
    reader = TimeReader(ReadOptions(**options))
    times = reader.read(Column.of(texts))
    return [value if kind <= LOCAL else None for value, kind in zip(reader.to_utc(times), times.kinds, strict=True)]


def file_of(*times):
    return "user;item;time\n" + "".join(f"u;x;{time}\n" for time in times)


def days(found):
    return [f"{datetime.fromtimestamp(time, UTC):%Y-%m-%d}" for _, _, time in found.rows]


def test_one_moment_in_every_spelling():
    spellings = [
        *(f"{NOON}{ending}" for ending in ("", "000", "000000", "000000000", ".0", ",0", "000.000", " ")),
        *("1.431864e9", "1.431864E+12", "2015-05-17T12:00:00Z", "2015-05-17 12:00", "2015-05-17 12:00:00.000 UTC"),
        *(
            "2015-05-17T14:00:00+02:00",
            "2015-05-17 06:30:00 -0530",
            "2015-05-17 13:00:00+01",
            "20150517T120000Z",
            "20150517120000",
        ),
        *("2015-05-17 12:00:00 +0000 UTC", "2015/5/17 12:00", "2015.05.17 12:00:00", "2015-05-17 12:00 PM"),
        *("17/May/2015:08:00:00 -0400", "17/May/2015:08:00:00-0400", "17-May-15 12:00", "17 May 2015, 12:00"),
        *("May 17, 2015 12:00 PM", "Sunday, May 17th, 2015 at 12:00\u202fp.m.", "Sun, 17 May 2015 12:00:00 GMT"),
        *("Sun May 17 12:00:00 UTC 2015", "Sun May 17 2015 14:00:00 GMT+0200 (Central European Summer Time)"),
    ]
    assert dict(zip(spellings, nanoseconds(spellings), strict=True)) == dict.fromkeys(spellings, NOON * 10**9)


def test_no_digit_is_lost():
    texts = [f"{NOON}.123456789", f"{NOON}123.456789", f"{NOON}123456789", "2015-05-17T12:00:00.1234567891Z"]
    assert nanoseconds(texts) == [NOON * 10**9 + 123_456_789] * 4


def test_what_is_not_a_time():
    texts = ["2015-02-29", "2015-13-01", "2015-05-17 25:00", "2015-05-17 12:00 EST", "2015-05", "12:00:00", "1.43E+12"]
    texts += [
        "1e",
        "0001-01-01T00:00:00Z",
        "0024-01-15 10:00",
        "17 May 0015",
        "--1",
        "1.2.3",
        "15-5-17x",
        "2015-05-17T",
        "17/Foo/2015",
        "31 June 2015",
        "true",
        "５",
        "9" * 5000 + "x",
    ]
    assert nanoseconds(texts) == [None] * len(texts)


def test_random_moments_agree_with_datetime():
    rng = random.Random(3)
    epoch = datetime(1970, 1, 1, tzinfo=UTC)
    moments = [
        (epoch + timedelta(microseconds=rng.randrange(-2 * 10**15, 7 * 10**15))).astimezone(
            timezone(timedelta(minutes=rng.randrange(-720, 720)))
        )
        for _ in range(3000)
    ]
    expected = [(moment - epoch) // timedelta(microseconds=1) * 1000 for moment in moments]
    for pattern in "%Y-%m-%dT%H:%M:%S.%f%z", "%d/%b/%Y:%H:%M:%S.%f %z", "%B %d, %Y %I:%M:%S.%f %p %z":
        assert nanoseconds([moment.strftime(pattern) for moment in moments]) == expected


def test_typed_epochs_equal_written_ones():
    numbers = [sign * (10**power + step) for power in range(19) for step in (-1, 0) for sign in (1, -1)]
    values, kinds = read_times(Texts.of(map(str, numbers)))
    assert UNREADABLE not in kinds
    assert scale_epochs(np.array(numbers)).tolist() == values.tolist()


def test_a_named_format_or_unit():
    assert nanoseconds(["17|05|2015 12h00", "2015-05-17"], time_format="%d|%m|%Y %Hh%M") == [NOON * 10**9, None]
    assert nanoseconds(["2015-17-05 14:00:00.5 +0200"], time_format="%Y-%d-%m %H:%M:%S.%f %z") == [
        NOON * 10**9 + 5 * 10**8
    ]
    assert nanoseconds(["5/17/2015 12:00"], time_format="%m/%d/%Y %H:%M") == [NOON * 10**9]
    assert nanoseconds(["1500"], time_format="ms") == [1_500_000_000]
    assert nanoseconds(["42141.5"], time_format="excel") == [NOON * 10**9]


def test_the_time_zone_is_for_times_that_name_none():
    texts = ["2015-05-17 14:00", "2015-05-17T12:00Z", str(NOON), "May 17, 2015 2:00 PM"]
    assert nanoseconds(texts, timezone="Europe/Paris") == nanoseconds(texts, timezone="+02:00") == [NOON * 10**9] * 4
    skipped, repeated = nanoseconds(["2015-03-29 02:30", "2015-10-25 02:30"], timezone="Europe/Paris")
    assert [skipped, repeated] == nanoseconds(["2015-03-29 01:30", "2015-10-25 00:30"])


def test_the_file_settles_the_order_of_day_and_month(read):
    early = ["01/02/2024 8:26"] * 20_000
    assert days(read(file_of(*early, "13/02/2024 8:26")))[0] == "2024-02-01"
    found = read(file_of("1/2/24", "1/13/24"))
    assert days(found) == ["2024-01-02", "2024-01-13"]
    assert "month-first" in found.said
    assert days(read(file_of("01.02.2024"), file_of("13.02.2024"))) == ["2024-02-01", "2024-02-13"]
    assert days(read(file_of("01/02/2024"), time_format="day-first")) == ["2024-02-01"]
    assert read(file_of("01/02/2024"), needs_time=False).rows == [("u", "x", 0)]


@pytest.mark.parametrize(
    ("times", "message"),
    [
        (["01/02/2024", "03/04/2024"], ":2: '01/02/2024' could be day-first or month-first"),
        (["24/01/05", "24/01/06"], "could be day-first"),
        (["13/02/2024", "02/13/2024"], "both day-first and month-first"),
        (["20240105", "20240106"], "--time-format '%Y%m%d'"),
        (["202401051230"], "--time-format '%Y%m%d%H%M'"),
        (["45296.52", "45297"], "--time-format excel"),
    ],
)
def test_doubtful_dates_are_refused(read, times, message):
    with pytest.raises(CooccurError, match=message):
        read(file_of(*times))


def test_the_advice_for_dates_without_separators_works(read):
    assert days(read(file_of("20240105"), time_format="%Y%m%d")) == ["2024-01-05"]
    assert days(read(file_of("202401051230"), time_format="%Y%m%d%H%M")) == ["2024-01-05"]


def test_years_of_two_digits():
    assert nanoseconds(["1 Jan 69", "1 Jan 00", "1 Jan 68"]) == nanoseconds(["1969-01-01", "2000-01-01", "2068-01-01"])
