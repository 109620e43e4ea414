"""How sessions are laid out in rows, and the same sessions as columns.

A row's key is a keyed hash of a user id, and its payload lists every user with that hash:

    user:     name bytes, words of sessions, name..., sessions... (oldest first)
    session:  member count, first time, last time, members...
    member:   item id, the latest time that the user clicked it

A time takes two words, the low one first.
"""

from typing import Self

import msgspec
import numpy as np

from stream_app.core.clicks import Clicks
from stream_app.core.jit import Array, copy, inline, kernel
from stream_app.core.rows import HEADER
from stream_app.core.texts import Texts

USER_HEADER = 2
FIRST, LAST, SESSION_HEADER = 1, 3, 5
MEMBER = 3


class Sessions(msgspec.Struct, frozen=True, array_like=True):
    """Sessions in order of user, then time. Session `n` owns the next `sizes[n]` of `members` and `latest`."""

    users: Texts
    user: np.ndarray  # int32
    first: np.ndarray  # int64
    last: np.ndarray  # int64
    sizes: np.ndarray  # int32
    members: np.ndarray  # int32 item ids
    latest: np.ndarray  # int64

    @classmethod
    def from_rows(cls, words: Array) -> Self:
        name_offsets, name_data, *columns = _unpack(words)
        return cls(Texts(name_offsets, name_data), *columns)

    def to_rows(self, seed: int) -> Array:
        users, columns = self.users, msgspec.structs.astuple(self)[1:]
        return _pack(users.hashes(seed), users.offsets, users.data, *columns)

    def for_members(self, per_session: Array) -> Array:
        return np.repeat(per_session, self.sizes)

    def sizes_with(self, kept_members: Array) -> Array:
        return np.asarray(np.diff(np.cumsum(kept_members)[np.cumsum(self.sizes) - 1], prepend=0), np.int32)

    def keeping(self, kept_members: Array) -> "Sessions":
        """Only some members, and only the sessions that still have one."""
        sizes = self.sizes_with(kept_members)
        left = sizes > 0
        per_session = self.user[left], self.first[left], self.last[left], sizes[left]
        return Sessions(self.users, *per_session, self.members[kept_members], self.latest[kept_members])

    def to_clicks(self, items: Texts, gap: int) -> Clicks:
        """Clicks that fold into exactly these sessions.

        Each member is clicked at its latest time. The last one is also clicked once a gap from the session's start,
        which holds the session together and changes no latest time.
        """
        session = self.for_members(np.arange(len(self.sizes)))
        is_last = self.latest == self.last[session]
        last_member = np.empty(len(self.sizes), np.int32)
        last_member[session[is_last]] = self.members[is_last]
        steps = -((self.first - self.last) // max(gap, 1))
        bridged = np.repeat(np.arange(len(steps)), steps)
        step = np.arange(len(bridged)) - (np.cumsum(steps) - steps)[bridged]
        return Clicks(
            self.users,
            items,
            self.user[np.concatenate([session, bridged])],
            np.concatenate([self.members, last_member[bridged]]),
            np.concatenate([self.latest, self.first[bridged] + step * gap]),
        )


@inline
def get_time(words: Array, at: int) -> int:
    return int(np.int64(words[at + 1]) << 32 | np.int64(np.uint32(words[at])))


@inline
def put_time(words: Array, at: int, time: int) -> None:
    words[at], words[at + 1] = np.int32(time), time >> 32


@inline
def sessions_start(words: Array, user: int) -> int:
    return int(user + USER_HEADER + (words[user] + 3) // 4)


@inline
def user_end(words: Array, user: int) -> int:
    return int(sessions_start(words, user) + words[user + 1])


@inline
def session_end(words: Array, session: int) -> int:
    return int(session + SESSION_HEADER + MEMBER * words[session])


@inline
def put_user(words: Array, as_bytes: Array, at: int, names: Array, start: int, length: int) -> int:
    """Start a user, and return where the sessions go. The caller then sets their length, at `at + 1`."""
    words[at] = length
    sessions = sessions_start(words, at)
    words[sessions - 1] = 0  # The name's padding must not carry stray memory to disk.
    copy(names, start, as_bytes, 4 * (at + USER_HEADER), length)
    return sessions


@inline
def put_session(words: Array, at: int, first: int, last: int, items: Array, latest: Array, start: int, end: int) -> int:
    words[at] = end - start
    put_time(words, at + FIRST, first)
    put_time(words, at + LAST, last)
    at += SESSION_HEADER
    for member in range(start, end):
        words[at] = items[member]
        put_time(words, at + 1, latest[member])
        at += MEMBER
    return at


@kernel
def _unpack(words: Array) -> tuple[Array, ...]:
    as_bytes, most = words.view(np.uint8), len(words) // (SESSION_HEADER + MEMBER)
    name_offsets, name_data = np.zeros(most + 1, np.int64), np.empty(4 * len(words), np.uint8)
    owner, sizes = np.empty(most, np.int32), np.empty(most, np.int32)
    first, last = np.empty(most, np.int64), np.empty(most, np.int64)
    items, latest = np.empty(len(words) // MEMBER, np.int32), np.empty(len(words) // MEMBER, np.int64)
    users = sessions = members = at = 0
    while at < len(words):
        at, row_end = at + HEADER, at + HEADER + words[at + 1]
        while at < row_end:
            name_offsets[users + 1] = copy(as_bytes, 4 * (at + USER_HEADER), name_data, name_offsets[users], words[at])
            at, end = sessions_start(words, at), user_end(words, at)
            while at < end:
                owner[sessions], sizes[sessions] = users, words[at]
                first[sessions], last[sessions] = get_time(words, at + FIRST), get_time(words, at + LAST)
                for member in range(at + SESSION_HEADER, session_end(words, at), MEMBER):
                    items[members], latest[members] = words[member], get_time(words, member + 1)
                    members += 1
                sessions, at = sessions + 1, session_end(words, at)
            users += 1
    return (
        name_offsets[: users + 1],
        name_data[: name_offsets[users]],
        owner[:sessions],
        first[:sessions],
        last[:sessions],
        sizes[:sessions],
        items[:members],
        latest[:members],
    )


@kernel
def _pack(
    keys: Array,
    name_offsets: Array,
    names: Array,
    owner: Array,
    first: Array,
    last: Array,
    sizes: Array,
    items: Array,
    latest: Array,
) -> Array:
    user_words = (HEADER + USER_HEADER + 1) * len(keys) + len(names) // 4
    words = np.empty(user_words + SESSION_HEADER * len(sizes) + MEMBER * len(items), np.int32)
    as_bytes = words.view(np.uint8)
    at = row = user_at = member = 0
    for session, user in enumerate(owner):
        if session == 0 or keys[user] != words[row]:
            row, at = at, at + HEADER
            words[row] = keys[user]
        if session == 0 or user != owner[session - 1]:
            user_at = at
            at = put_user(words, as_bytes, at, names, name_offsets[user], name_offsets[user + 1] - name_offsets[user])
        at = put_session(words, at, first[session], last[session], items, latest, member, member + sizes[session])
        member += sizes[session]
        words[row + 1], words[user_at + 1] = at - row - HEADER, at - sessions_start(words, user_at)
    return words[:at]
