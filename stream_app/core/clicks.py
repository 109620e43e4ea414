"""A batch of accepted clicks: what every reader produces and the session table folds."""

from collections.abc import Iterable, Iterator
from typing import Self

import msgspec
import numpy as np

from stream_app.core.dictionary import Dictionary, renumber
from stream_app.core.jit import Array
from stream_app.core.texts import Texts

MAX_TEXT_BYTES = 2048
SECOND = 1_000_000_000
DAY = 86_400 * SECOND
# 1900-01-01. Refusing earlier times keeps the difference of any two within an int64.
EARLIEST_TIME = -2_208_988_800 * SECOND


class Clicks(msgspec.Struct, frozen=True, array_like=True, tag=True):
    """Click `n` is `users[user[n]]` on `items[item[n]]` at `time[n]`. A text may be listed twice, or go unused."""

    users: Texts
    items: Texts
    user: np.ndarray  # int32
    item: np.ndarray  # int32
    time: np.ndarray  # int64 nanoseconds since 1970 UTC; 0 where a click needs no time and has none

    @classmethod
    def of(cls, rows: Iterable[tuple[str, str, int]]) -> Self:
        """From (user, item, time) rows that are already clean."""
        listed = list(rows)
        return cls.encode(
            Texts.of(row[0] for row in listed),
            Texts.of(row[1] for row in listed),
            np.array([row[2] for row in listed], np.int64),
        )

    @classmethod
    def encode(cls, users: Texts, items: Texts, time: Array) -> Self:
        """From one user and one item for each click."""
        known_users, known_items = Dictionary(), Dictionary()
        user, item = known_users.intern(users), known_items.intern(items)
        return cls(known_users.texts, known_items.texts, user, item, time)

    def __len__(self) -> int:
        return len(self.time)

    @property
    def nbytes(self) -> int:
        return self.users.nbytes + self.items.nbytes + self.user.nbytes + self.item.nbytes + self.time.nbytes

    def is_sound(self, latest_time: int) -> bool:
        """Whether kernels can trust it, and it holds only what a reader accepts: for clicks that came from outside."""
        return all(
            texts.is_sound()
            and np.diff(texts.offsets).max(initial=0) <= MAX_TEXT_BYTES
            and ids.dtype == np.int32
            and len(ids) == len(self)
            and bool(((ids >= 0) & (ids < len(texts))).all())
            for texts, ids in ((self.users, self.user), (self.items, self.item))
        ) and (self.time.dtype == np.int64 and bool(((self.time >= EARLIEST_TIME) & (self.time <= latest_time)).all()))

    def rows(self) -> Iterator[tuple[str, str, int]]:
        users, items = self.users.tolist(), self.items.tolist()
        for user, item, time in zip(self.user.tolist(), self.item.tolist(), self.time.tolist(), strict=True):
            yield users[user], items[item], time

    def take(self, chosen: Array | slice) -> "Clicks":
        """Some of the clicks, with only the texts that they use."""
        user, used_users = renumber(self.user[chosen], len(self.users))
        item, used_items = renumber(self.item[chosen], len(self.items))
        return Clicks(self.users.take(used_users), self.items.take(used_items), user, item, self.time[chosen])

    def cut(self, max_bytes: int) -> Iterator["Clicks"]:
        """The same clicks in batches of at most `max_bytes`, which must fit one click."""
        if self.nbytes <= max_bytes:
            yield self
            return
        # Texts that pieces share are listed in each, so aim low.
        step = max(1, int(len(self) * 0.7 * max_bytes / self.nbytes))
        for start in range(0, len(self), step):
            yield from self.take(slice(start, start + step)).cut(max_bytes)
