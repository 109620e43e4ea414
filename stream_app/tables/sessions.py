"""The session table: every user's sessions, and the changes that new clicks and commands make to them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Self

import msgspec
import numpy as np

from stream_app.codec import pack, unpack
from stream_app.core import rows, sessions
from stream_app.core.baskets import Baskets
from stream_app.core.changes import Changes, RawChanges
from stream_app.core.clicks import DAY, EARLIEST_TIME, Clicks
from stream_app.core.dictionary import Dictionary, renumber
from stream_app.core.forgotten import Forgotten, row_keys_of, seed_of
from stream_app.core.jit import Array
from stream_app.core.messages import Advance, CountMessage, Describe, Forget, Hide, SessionMessage
from stream_app.core.session_rows import Sessions
from stream_app.core.sessions import FOREVER, gap_of
from stream_app.core.texts import Texts
from stream_app.parallel import ordered_map
from stream_app.settings import Identity, Settings
from stream_app.store.database import Version
from stream_app.store.runs import Table, WriteRun
from stream_app.tables.names import Names


class SessionTotals(msgspec.Struct, frozen=True):
    left_out: int = 0  # sessions over the item limit
    newest: int = EARLIEST_TIME  # the time of the latest click
    oldest: int = FOREVER  # no session holds an item last clicked before this
    erasures: int = 0  # rises when data was removed that must also leave the disk


@dataclass(frozen=True)
class SessionTable:
    settings: Settings
    names: Names
    rows: Table
    forgotten: Forgotten
    totals: SessionTotals

    @classmethod
    def load(cls, version: Version, identity: Identity) -> Self:
        notes = version.notes
        digests = unpack(notes["forgotten"], frozenset[bytes]) if "forgotten" in notes else frozenset()
        return cls(
            identity.settings,
            Names.load(version.tables.get("session-items", ())),
            Table(version.tables.get("sessions", ()), rows.newest),
            Forgotten(identity.key, digests),
            unpack(notes["session-totals"], SessionTotals) if "session-totals" in notes else SessionTotals(),
        )

    @property
    def version(self) -> Version:
        return Version(
            {"session-items": self.names.stored.runs, "sessions": self.rows.runs},
            {"forgotten": self.forgotten.packed, "session-totals": pack(self.totals)},
        )

    @property
    def items(self) -> Texts:
        return self.names.known.texts

    @property
    def horizon(self) -> int:
        """Clicks before this time do not count."""
        if self.settings.keep_days is None:
            return EARLIEST_TIME
        return max(EARLIEST_TIME, (self.totals.newest // DAY - self.settings.keep_days) * DAY)

    def of_users(self, users: Texts) -> Sessions:
        held = Sessions.from_rows(self.rows.find(np.unique(users.hashes(seed_of(self.forgotten.key)))))
        return held.keeping(held.for_members(Dictionary.of(users).find(held.users)[held.user] >= 0))

    def scan(self) -> Iterator[Sessions]:
        return ordered_map(lambda read: Sessions.from_rows(read()), self.rows.readers())

    def baskets(self) -> Baskets:
        """The sessions that count."""
        sizes, members = [np.zeros(1, np.int32)], [np.empty(0, np.int32)]
        for part in self.scan():
            counted = part.sizes <= self.settings.max_items
            sizes.append(part.sizes[counted])
            members.append(part.members.copy() if counted.all() else part.members[part.for_members(counted)])
        return Baskets(self.items, np.cumsum(np.concatenate(sizes), dtype=np.int64), np.concatenate(members))

    def fold(self, messages: Sequence[SessionMessage], write: WriteRun) -> tuple[Self, list[CountMessage]]:
        """The next table, and what to tell the count table. Only `Hide` and `Describe` depend on order."""
        batches = [message for message in messages if isinstance(message, Clicks) and len(message)]
        digests = {digest for message in messages if isinstance(message, Forget) for digest in message.digests}
        times = [message.newest for message in messages if isinstance(message, Advance)]
        newest = max([self.totals.newest, *times, *(int(batch.time.max()) for batch in batches)])

        table = replace(self, totals=msgspec.structs.replace(self.totals, newest=newest))
        if digests := digests - self.forgotten.digests:
            table = replace(table, forgotten=Forgotten(self.forgotten.key, self.forgotten.digests | digests))
        told: list[CountMessage] = []
        # In a window, a user with no row may have had one, which old files and snapshots still hold.
        may_have_expired = self.settings.keep_days is not None
        erasing = bool(digests) and (may_have_expired or len(table.rows.find(row_keys_of(digests))) > 0)
        if erasing or table.totals.oldest < table.horizon:
            table, taken_back = table._sweep(write, erasing)
            told.append(taken_back)
        if batches := [admitted for batch in batches if len(admitted := table._admit(batch))]:
            table, added = table._add(batches, write)
            told += [added] if len(added.sizes) else []
        return table, told + [message for message in messages if isinstance(message, Hide | Describe)]

    def _admit(self, clicks: Clicks) -> Clicks:
        if self.settings.keep_days is None and not self.forgotten.digests:
            return clicks
        admitted = (clicks.time >= self.horizon) & ~self.forgotten.among(clicks.users)[clicks.user]
        return clicks if admitted.all() else clicks.take(admitted)

    def _add(self, batches: list[Clicks], write: WriteRun) -> tuple[Self, Changes]:
        items, changes, left_out = self.names.growing, list[RawChanges](), self.totals.left_out
        oldest = min(self.totals.oldest, *(int(batch.time.min()) for batch in batches))

        def fold_slice(clicks: sessions.UserClicks) -> sessions.Folded:
            stored = self.rows.find(clicks.keys)
            return sessions.fold(stored, clicks, gap_of(self.settings), self.settings.max_items, len(items))

        def new_rows() -> Iterator[Array]:
            nonlocal left_out
            for folded in ordered_map(fold_slice, sessions.group_by_user(batches, items, seed_of(self.forgotten.key))):
                changes.append(folded.changes)
                left_out += folded.left_out
                yield folded.rows

        stored = self.rows.append(write, new_rows())
        totals = msgspec.structs.replace(self.totals, left_out=left_out, oldest=oldest)
        table = replace(self, names=self.names.grown(write), rows=stored, totals=totals)
        return table, Changes.named(changes, table.items)

    def _sweep(self, write: WriteRun, erasing: bool) -> tuple[Self, Changes]:
        """Write the table anew without what is forgotten or expired, and without the items that only that held."""
        names, changes, left_out, oldest = Names.load(), list[RawChanges](), 0, FOREVER

        def kept_rows() -> Iterator[Array]:
            nonlocal left_out, oldest
            for part in self.scan():
                remembered = part.for_members(~self.forgotten.among(part.users)[part.user])
                kept, made = sessions.expire(part, remembered & (part.latest >= self.horizon), self.settings.max_items)
                changes.extend(made)
                left_out += int(np.count_nonzero(kept.sizes > self.settings.max_items))
                oldest = int(kept.latest.min(initial=oldest))
                members, used = renumber(kept.members, len(self.items))
                renamed = msgspec.structs.replace(kept, members=names.growing.intern(self.items.take(used))[members])
                yield renamed.to_rows(seed_of(self.forgotten.key))

        stored = self.rows.emptied().append(write, kept_rows())
        totals = SessionTotals(left_out, self.totals.newest, oldest, self.totals.erasures + erasing)
        table = replace(self, names=names.grown(write), rows=stored, totals=totals)
        return table, Changes.named(changes, self.items, erasing)
