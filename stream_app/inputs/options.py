"""How to find clicks in records. Files, topics and HTTP bodies share these options."""

import msgspec

FORMATS = ("csv", "json", "parquet", "xlsx", "access-log", "baskets", "user-items", "msweb", "amazon-meta")
RECORD_TIME = "@record"
NO_TIME = "none"


class ReadOptions(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """None means that the value is found from the input. docs/inputs.md describes each option."""

    user: str | None = None  # a field; `a,b` takes the first that has a value, and `a+b` joins two
    item: str | None = None
    time: str | None = None  # or RECORD_TIME, for Kafka's timestamp, or NO_TIME
    where: tuple[str, ...] = ()  # `FIELD=A,B` or `FIELD!=A,B`; all must hold
    item_pattern: str | None = None  # keeps matching items, cut to the first group
    since: str | None = None  # inclusive
    until: str | None = None  # exclusive
    time_format: str | None = None  # a strftime pattern, or day-first, month-first, epoch, s, ms, us, ns or excel
    timezone: str | None = None  # of times that name none; UTC by default

    # For files only.
    format: str | None = None
    separator: str | None = None
    encoding: str | None = None
    sheet: str | None = None
    all_requests: bool = False
