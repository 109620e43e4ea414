"""What became of every record that was read."""

from collections.abc import Iterable
from enum import IntEnum, auto

import msgspec

MOST_PLACES = 3


class Verdict(IntEnum):
    """Why a record is not a click. The names, in lower case, are the reasons that users and metrics see."""

    ACCEPTED = 0
    BLANK = auto()  # not a record at all, so not counted as read

    # Filtered: left out on purpose.
    WHERE = auto()
    ITEM_PATTERN = auto()
    SINCE = auto()
    UNTIL = auto()
    REPEATED_HEADER = auto()
    NOT_A_PAGE = auto()
    FAILED_REQUEST = auto()
    BOT = auto()
    EMPTY_LIST = auto()
    ZERO_COUNT = auto()

    # Rejected.
    MALFORMED = auto()
    TOO_MANY_FIELDS = auto()
    RECORD_TOO_LARGE = auto()
    TOMBSTONE = auto()
    AMBIGUOUS_FIELDS = auto()
    NO_USER = auto()
    NO_ITEM = auto()
    ID_TOO_LONG = auto()
    ID_ROUNDED = auto()
    BAD_ENCODING = auto()
    NO_TIME = auto()
    BAD_TIME = auto()
    AMBIGUOUS_DATE = auto()
    FUTURE_TIME = auto()

    @property
    def reason(self) -> str:
        return self.name.lower()

    @property
    def rejects(self) -> bool:
        return self >= Verdict.MALFORMED


MEANINGS = {
    Verdict.WHERE.reason: "left out by --where",
    Verdict.ITEM_PATTERN.reason: "the item does not match --item-pattern",
    Verdict.SINCE.reason: "before --since",
    Verdict.UNTIL.reason: "at or after --until",
    Verdict.REPEATED_HEADER.reason: "the header again",
    Verdict.NOT_A_PAGE.reason: "an asset, or not a GET; --all-requests keeps these",
    Verdict.FAILED_REQUEST.reason: "an error or a redirect; --all-requests keeps these",
    Verdict.BOT.reason: "a self-declared bot; --all-requests keeps these",
    Verdict.EMPTY_LIST.reason: "the record's list of events is empty",
    Verdict.ZERO_COUNT.reason: "an item with a count of 0",
    Verdict.MALFORMED.reason: "not a whole record of this format",
    Verdict.TOO_MANY_FIELDS.reason: "more fields than the header; is a separator unquoted?",
    Verdict.RECORD_TOO_LARGE.reason: "over 16 MiB",
    Verdict.TOMBSTONE.reason: "a Kafka record with no value",
    Verdict.AMBIGUOUS_FIELDS.reason: "several fields could be the user, item or time; name one",
    Verdict.NO_USER.reason: "the user is missing, empty or a placeholder",
    Verdict.NO_ITEM.reason: "the item is missing, empty or a placeholder",
    Verdict.ID_TOO_LONG.reason: "the user or item is over 2 KiB",
    Verdict.ID_ROUNDED.reason: "an id has lost digits, as in 1.23457E+11; export it as text",
    Verdict.BAD_ENCODING.reason: "bytes that are not text; for a file, try --encoding",
    Verdict.NO_TIME.reason: "the time is missing; --session-gap none needs no times",
    Verdict.BAD_TIME.reason: "the time is unreadable; try --time-format, or --time none if none is needed",
    Verdict.AMBIGUOUS_DATE.reason: "the date could be day-first or month-first; say which with --time-format",
    Verdict.FUTURE_TIME.reason: "more than a day ahead of the clock",
}


class Tally(msgspec.Struct):
    """read = accepted + filtered + rejected. A place is a line or an offset, and never holds a value."""

    read: int = 0
    accepted: int = 0
    filtered: dict[str, int] = {}
    rejected: dict[str, int] = {}
    places: dict[str, list[str]] = {}

    @classmethod
    def total(cls, parts: Iterable["Tally"]) -> "Tally":
        total = cls()
        for part in parts:
            total.add(part)
        return total

    def add(self, other: "Tally") -> None:
        self.read += other.read
        self.accepted += other.accepted
        for mine, theirs in (self.filtered, other.filtered), (self.rejected, other.rejected):
            for reason, count in theirs.items():
                mine[reason] = mine.get(reason, 0) + count
        for reason, places in other.places.items():
            self.places[reason] = [*self.places.get(reason, []), *places][:MOST_PLACES]

    def lines(self) -> list[str]:
        filtered, rejected = sum(self.filtered.values()), sum(self.rejected.values())
        lines = [f"read {self.read:,} = accepted {self.accepted:,} + filtered {filtered:,} + rejected {rejected:,}"]
        for kind, counts in ("filtered", self.filtered), ("rejected", self.rejected):
            for reason, count in sorted(counts.items(), key=lambda entry: (-entry[1], entry[0])):
                meaning = f" ({MEANINGS[reason]})" if reason in MEANINGS else ""
                lines.append(f"  {kind} {count:,}: {reason}{meaning}")
                if places := self.places.get(reason):
                    lines.append(f"    {'first ' if count > len(places) else ''}at {', '.join(places)}")
        return lines
