"""What is fixed when a model is created."""

import re
import secrets
from typing import Self

import msgspec

from stream_app.errors import CooccurError

# Of state directories, backups and internal topics alike. docs/design.md describes them.
FORMAT_VERSION = 1

DEFAULT_GAP = "30m"
DEFAULT_MAX_ITEMS = 500
DEFAULT_MAX_ITEMS_WITHOUT_GAP = 10_000
LARGEST_MAX_ITEMS = 50_000
DEFAULT_PARTITIONS = 4
DEFAULT_MEMORY = 2 * 10**9
LEAST_MEMORY = 500 * 10**6

_SECONDS = {"d": 86_400, "h": 3600, "m": 60, "s": 1}
_LONGEST = 36_500 * _SECONDS["d"]


def parse_duration(text: str, flag: str) -> int | None:
    """Seconds, from `90s`, `30m`, `12h` or `90d`; None from `none`."""
    if text.strip().lower() == "none":
        return None
    match = re.fullmatch(r"(\d{1,12}) ?([dhms])", text.strip().lower())
    if not match or int(match[1]) * _SECONDS[match[2]] > _LONGEST:
        raise CooccurError(f"{flag} takes a duration such as 90s, 30m, 12h or 90d, or none; got {text!r}")
    return int(match[1]) * _SECONDS[match[2]]


def show_duration(seconds: int | None) -> str:
    if seconds is None:
        return "none"
    return next(f"{seconds // size}{unit}" for unit, size in _SECONDS.items() if seconds % size == 0)


class Settings(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """The rules that turn clicks into counted sessions."""

    gap_seconds: int | None  # None: all of a user's clicks are one session
    max_items: int  # a session with more distinct items is left out
    keep_days: int | None = None  # None: count all history

    @property
    def needs_time(self) -> bool:
        return self.gap_seconds is not None or self.keep_days is not None

    def flags(self) -> dict[str, str]:
        return {
            "session-gap": show_duration(self.gap_seconds),
            "max-session-items": str(self.max_items),
            "keep": "none" if self.keep_days is None else f"{self.keep_days}d",
        }


class Wanted(msgspec.Struct, frozen=True):
    """Settings as the user gave them. One left out takes the existing model's value, or else the default."""

    session_gap: str | None = None
    max_session_items: int | None = None
    keep: str | None = None

    @classmethod
    def exactly(cls, settings: Settings) -> Self:
        flags = settings.flags()
        return cls(flags["session-gap"], settings.max_items, flags["keep"])

    def check(self) -> None:
        self.settle()

    def settle(self, existing: Settings | None = None) -> Settings:
        flags = existing.flags() if existing else {}
        gap = parse_duration(self.session_gap or flags.get("session-gap", DEFAULT_GAP), "--session-gap")
        keep = parse_duration(self.keep or flags.get("keep", "none"), "--keep")
        if keep is not None and keep % _SECONDS["d"]:
            raise CooccurError(f"--keep takes whole days, such as 90d; got {self.keep!r}")
        max_items = self.max_session_items
        if max_items is None:
            default = DEFAULT_MAX_ITEMS_WITHOUT_GAP if gap is None else DEFAULT_MAX_ITEMS
            max_items = existing.max_items if existing else default
        if not 1 <= max_items <= LARGEST_MAX_ITEMS:
            raise CooccurError(f"--max-session-items must be from 1 to {LARGEST_MAX_ITEMS:,}; got {max_items}")
        settings = Settings(gap, max_items, None if keep is None else keep // _SECONDS["d"])
        for flag, value in settings.flags().items():
            if flags.get(flag, value) != value:
                raise CooccurError(
                    f"this model was created with --{flag} {flags[flag]}, and cannot change to {value}. "
                    "To count with other settings, replay into a new --state or --app."
                )
        return settings


class Identity(msgspec.Struct, frozen=True):
    """One model, embedded or on Kafka."""

    id: str
    settings: Settings
    key: bytes  # keys the hashes of user ids; a restored model keeps its backup's
    partitions: int = 1
    format: int = FORMAT_VERSION

    @classmethod
    def create(cls, settings: Settings, partitions: int = 1, key: bytes | None = None) -> Self:
        return cls(secrets.token_hex(8), settings, key or secrets.token_bytes(32), partitions)


def check_format(version: int, where: object) -> None:
    if version != FORMAT_VERSION:
        raise CooccurError(f"{where} has format {version}, and this cooccur reads format {FORMAT_VERSION}: upgrade it")
