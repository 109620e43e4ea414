"""The session fold: stored sessions and new clicks give new sessions, and the changes between the two."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from stream_app.core.changes import RawChanges
from stream_app.core.clicks import SECOND, Clicks
from stream_app.core.dictionary import Dictionary
from stream_app.core.jit import Array, copy, inline, kernel, prefetch
from stream_app.core.rows import HEADER, even_ranges
from stream_app.core.session_rows import (
    FIRST,
    LAST,
    MEMBER,
    SESSION_HEADER,
    USER_HEADER,
    Sessions,
    get_time,
    put_session,
    put_user,
    session_end,
    sessions_start,
    user_end,
)
from stream_app.core.texts import Texts, same_bytes
from stream_app.settings import Settings

FOREVER = np.iinfo(np.int64).max
_SLICE_CLICKS = 150_000
_MEMBERS, _CHANGES, _LEFT_OUT = range(3)  # places in the running totals of a fold
# Written over the name of a stored user who has been folded. It is bytes that UTF-8 never uses.
_REPLACED = -1


class UserClicks(NamedTuple):
    """Clicks grouped by user, with users in key order. User `n` has the clicks `offsets[n]:offsets[n + 1]`."""

    keys: Array
    users: Texts
    offsets: Array
    items: Array
    times: Array


class Folded(NamedTuple):
    rows: Array
    changes: RawChanges
    left_out: int  # the change in the number of sessions over the item limit


def gap_of(settings: Settings) -> int:
    return FOREVER if settings.gap_seconds is None else settings.gap_seconds * SECOND


def group_by_user(batches: Sequence[Clicks], items: Dictionary, seed: int) -> Iterator[UserClicks]:
    """Slices that can be folded independently. New items are added to `items`."""
    users = Dictionary()
    user_ids = [users.intern(batch.users) for batch in batches]
    click_counts = np.zeros(len(users), np.int64)
    for batch, ids in zip(batches, user_ids, strict=True):
        np.add.at(click_counts, ids, np.bincount(batch.user, minlength=len(ids)))
    clicked = np.flatnonzero(click_counts)
    keyed = np.sort(users.texts.hashes(seed)[clicked].astype(np.int64) << 32 | clicked)
    keys, order = (keyed >> 32).astype(np.int32), keyed.astype(np.int32)
    offsets = np.concatenate([[0], np.cumsum(click_counts[order])])

    next_place = np.empty(len(users), np.int64)
    next_place[order] = offsets[:-1]
    grouped = np.empty(offsets[-1], np.int32), np.empty(offsets[-1], np.int64)
    for batch, ids in zip(batches, user_ids, strict=True):
        _scatter(batch.user, ids, batch.item, items.intern(batch.items), batch.time, next_place, *grouped)

    for bounds in even_ranges(np.diff(offsets), _SLICE_CLICKS):
        # Users who share a key share a row, so they must share a slice.
        low, high = (np.searchsorted(keys, keys[bound]) if bound < len(keys) else bound for bound in bounds)
        if low < high:
            yield UserClicks(keys[low:high], users.texts.take(order[low:high]), offsets[low : high + 1], *grouped)


def fold(stored: Array, clicks: UserClicks, gap: int, max_items: int, item_count: int) -> Folded:
    """`stored` holds the rows that exist for `clicks.keys`, in key order, and is spoilt. Returns every key's row."""
    keys, users, offsets, items, times = clicks
    rows, members, heads, left_out = _fold(
        stored, keys, users.offsets, users.data, offsets, items, times, gap, max_items, item_count
    )
    return Folded(rows, RawChanges(members, *heads.T), left_out)


def expire(sessions: Sessions, kept_members: Array, max_items: int) -> tuple[Sessions, list[RawChanges]]:
    """Drop members: each session that loses one is taken back, and what is left of it is added."""
    sizes = sessions.sizes_with(kept_members)
    changed = sizes != sessions.sizes

    def whole(chosen: Array, members: Array, sizes: Array, sign: int) -> RawChanges:
        count = np.count_nonzero(chosen)
        listed = sessions.members[sessions.for_members(chosen) & members]
        return RawChanges(listed, sizes[chosen], np.zeros(count, np.int32), np.full(count, sign, np.int32))

    taken_back = whole(changed & (sessions.sizes <= max_items), np.ones_like(kept_members), sessions.sizes, -1)
    added = whole(changed & (sizes > 0) & (sizes <= max_items), kept_members, sizes, +1)
    return sessions.keeping(kept_members), [taken_back, added]


@kernel
def _scatter(
    user: Array,
    user_ids: Array,
    item: Array,
    item_ids: Array,
    time: Array,
    next_place: Array,
    items: Array,
    times: Array,
) -> None:
    for click in range(len(user)):
        if click + 32 < len(user):
            prefetch(next_place, user_ids[user[click + 32]])
            prefetch(items, next_place[user_ids[user[click + 16]]])
            prefetch(times, next_place[user_ids[user[click + 16]]])
        place = next_place[user_ids[user[click]]]
        next_place[user_ids[user[click]]] = place + 1
        items[place], times[place] = item_ids[item[click]], time[click]


@inline
def _sort_by_time(items: Array, times: Array, start: int, end: int) -> None:
    """Shell sort: in place, and quick on the short, nearly sorted runs that most users have."""
    stride = 1
    while 9 * stride < end - start:
        stride = 3 * stride + 1
    while stride > 0:
        for unsorted in range(start + stride, end):
            item, time, at = items[unsorted], times[unsorted], unsorted
            while at - stride >= start and times[at - stride] > time:
                items[at], times[at] = items[at - stride], times[at - stride]
                at -= stride
            items[at], times[at] = item, time
        stride //= 3


@inline
def _next_session(
    stored: Array, session: int, stored_end: int, times: Array, click: int, click_end: int, gap: int
) -> tuple[int, int, int, int]:
    """Join stored sessions and clicks until a gap. Returns the next of each, and the first and last time."""
    first = last = min(
        get_time(stored, session + FIRST) if session < stored_end else FOREVER,
        times[click] if click < click_end else FOREVER,
    )
    while True:
        if session < stored_end and get_time(stored, session + FIRST) - last <= gap:
            last = max(last, get_time(stored, session + LAST))
            session = session_end(stored, session)
        elif click < click_end and times[click] - last <= gap:
            last = max(last, times[click])
            click += 1
        else:
            return session, click, first, last


@inline
def _largest_counted(stored: Array, session: int, end: int, max_items: int) -> int:
    largest = -1
    while session < end:
        if stored[session] <= max_items and (largest < 0 or stored[session] > stored[largest]):
            largest = session
        session = session_end(stored, session)
    return largest


@inline
def _add_member(items: Array, latest: Array, places: Array, size: int, item: int, time: int) -> int:
    """Add to the set being built. `places` maps an item to its place in it plus one, or to 0."""
    if places[item] == 0:
        items[size], latest[size], places[item] = item, time, size + 1
        return size + 1
    latest[places[item] - 1] = max(latest[places[item] - 1], time)
    return size


@inline
def _add_stored(items: Array, latest: Array, places: Array, size: int, stored: Array, session: int) -> int:
    for member in range(session + SESSION_HEADER, session_end(stored, session), MEMBER):
        size = _add_member(items, latest, places, size, stored[member], get_time(stored, member + 1))
    return size


@inline
def _emit(members: Array, heads: Array, totals: Array, words: Array, session: int, counted: int, sign: int) -> None:
    """Add a change for the session at `words[session]`."""
    for member in range(words[session]):
        members[totals[_MEMBERS] + member] = words[session + SESSION_HEADER + MEMBER * member]
    change = totals[_CHANGES]
    heads[change, 0], heads[change, 1], heads[change, 2] = words[session], counted, sign
    totals[_MEMBERS] += words[session]
    totals[_CHANGES] += 1


@inline
def _fold_user(
    old: tuple[Array, int, int],
    new: tuple[Array, Array, int, int],
    rules: tuple[int, int],
    scratch: tuple[Array, Array, Array],
    changes: tuple[Array, Array, Array],
    rows: Array,
    at: int,
) -> int:
    """Write one user's sessions at `rows[at]`, and return where they end."""
    (stored, session, stored_end), (clicked, times, click, click_end), (gap, max_items) = old, new, rules
    (items, latest, places), (members, heads, totals) = scratch, changes
    _sort_by_time(clicked, times, click, click_end)
    while click < click_end:
        next_session, next_click, first, last = _next_session(stored, session, stored_end, times, click, click_end, gap)
        if next_click == click:
            at, session = copy(stored, session, rows, at, next_session - session), next_session
            continue

        # The largest stored session stays counted, and the others join it.
        base = _largest_counted(stored, session, next_session, max_items)
        size = counted = _add_stored(items, latest, places, 0, stored, base) if base >= 0 else 0
        while session < next_session:
            if session != base:
                size = _add_stored(items, latest, places, size, stored, session)
                if stored[session] <= max_items:
                    _emit(members, heads, totals, stored, session, 0, -1)
                else:
                    totals[_LEFT_OUT] -= 1
            session = session_end(stored, session)
        while click < next_click:
            size = _add_member(items, latest, places, size, clicked[click], times[click])
            click += 1
        for member in range(size):
            places[items[member]] = 0

        if size > max_items:
            # Its latest items, one more than the limit, decide whether any window brings it back under.
            _sort_by_time(items, latest, 0, size)
            totals[_LEFT_OUT] += 1
            if base >= 0:
                _emit(members, heads, totals, stored, base, 0, -1)
        written, at = at, put_session(rows, at, first, last, items, latest, max(0, size - max_items - 1), size)
        if counted < size <= max_items:
            _emit(members, heads, totals, rows, written, counted, +1)
    return copy(stored, session, rows, at, stored_end - session)


@kernel
def _fold(
    stored: Array,
    keys: Array,
    name_offsets: Array,
    names: Array,
    offsets: Array,
    clicked: Array,
    times: Array,
    gap: int,
    max_items: int,
    item_count: int,
) -> tuple[Array, Array, Array, int]:
    click_count = offsets[-1] - offsets[0]
    most = click_count + len(stored) // MEMBER
    user_words = (HEADER + USER_HEADER + 1) * len(keys) + len(names) // 4
    rows = np.empty(len(stored) + user_words + (SESSION_HEADER + MEMBER) * click_count, np.int32)
    scratch = np.empty(most, np.int32), np.empty(most, np.int64), np.zeros(item_count, np.int32)
    members, heads, totals = np.empty(2 * most, np.int32), np.empty((most, 3), np.int32), np.zeros(3, np.int64)
    stored_bytes, row_bytes = stored.view(np.uint8), rows.view(np.uint8)

    at = row = old_start = old_end = 0
    for user, key in enumerate(keys):
        if user == 0 or key != keys[user - 1]:
            row, at, old_start = at, at + HEADER, old_end
            if old_end < len(stored) and stored[old_end] == key:
                old_start, old_end = old_end + HEADER, old_end + HEADER + stored[old_end + 1]

        name, length = name_offsets[user], name_offsets[user + 1] - name_offsets[user]
        old_user, old_sessions = old_start, (stored, old_end, old_end)
        while old_user < old_end:
            if stored[old_user] == length and same_bytes(
                stored_bytes, 4 * (old_user + USER_HEADER), names, name, length
            ):
                old_sessions = stored, sessions_start(stored, old_user), user_end(stored, old_user)
                stored[old_user + USER_HEADER] = _REPLACED
            old_user = user_end(stored, old_user)

        user_at, start = at, put_user(rows, row_bytes, at, names, name, length)
        new = clicked, times, offsets[user], offsets[user + 1]
        at = _fold_user(old_sessions, new, (gap, max_items), scratch, (members, heads, totals), rows, start)
        rows[user_at + 1] = at - start

        if user + 1 == len(keys) or key != keys[user + 1]:
            while old_start < old_end:
                if stored[old_start + USER_HEADER] != _REPLACED:
                    at = copy(stored, old_start, rows, at, user_end(stored, old_start) - old_start)
                old_start = user_end(stored, old_start)
            rows[row], rows[row + 1] = key, at - row - HEADER
    return rows[:at], members[: totals[_MEMBERS]].copy(), heads[: totals[_CHANGES]].copy(), totals[_LEFT_OUT]
