"""Cut a log at one moment into a past to count and later sessions to predict."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from stream_app.core.clicks import Clicks
from stream_app.core.dictionary import Dictionary
from stream_app.core.jit import Array, kernel
from stream_app.core.recommend import Prompts


def joined(batches: Sequence[Clicks]) -> Clicks:
    """One batch in time order, with each text listed once. Clicks at one time keep the log's order."""
    users, items = Dictionary(), Dictionary()
    user = np.concatenate([users.intern(batch.users)[batch.user] for batch in batches])
    item = np.concatenate([items.intern(batch.items)[batch.item] for batch in batches])
    time = np.concatenate([batch.time for batch in batches])
    order = slice(None) if np.all(time[1:] >= time[:-1]) else np.argsort(time, kind="stable")
    return Clicks(users.texts, items.texts, user[order], item[order], time[order])


class Timeline(NamedTuple):
    clicks: Clicks  # as `joined` gives them
    session: Array  # of each click; sessions are numbered in order of their start
    starts: Array  # each session's first click

    @classmethod
    def of(cls, clicks: Clicks, gap: int) -> Self:
        return cls(clicks, *_sessions(clicks.user, clicks.time, len(clicks.users), gap))

    @property
    def has_times(self) -> bool:
        return bool(self.clicks.time[0] < self.clicks.time[-1])

    def cut_at(self, time: int) -> int:
        """The number of clicks before `time`."""
        return int(np.searchsorted(self.clicks.time, time))

    def cut_before_last(self, part: float) -> int:
        """The number of clicks before that part of the sessions starts. Without times, the log's order stands in."""
        click = int(self.starts[-max(1, round(part * len(self.starts)))])
        return self.cut_at(self.clicks.time[click]) if self.has_times else click

    def later_sessions(self, cut: int, max_items: int) -> tuple[Array, Array]:
        """The sizes and items, in order of first click, of the counted sessions that start at or after `cut`."""
        first = np.searchsorted(self.starts, cut)
        later = cut + np.flatnonzero(self.session[cut:] >= first)
        later = later[np.argsort(self.session[later], kind="stable")]
        session, item = self.session[later] - first, self.clicks.item[later]
        is_new = _first_clicks(session, item, len(self.clicks.items))
        sizes = np.bincount(session[is_new])
        return sizes[sizes <= max_items], item[is_new & (sizes <= max_items)[session]]


def prompts_of(sizes: Array, items: Array, longest: int) -> Prompts:
    """A basket for each item but a session's first: the items before it, up to `longest`. The item is at its end."""
    places, firsts = np.arange(len(items)), np.repeat(np.cumsum(sizes) - sizes, sizes)
    ends = places[places > firsts]
    return Prompts(items, np.maximum(firsts[ends], ends - longest), ends)


@kernel
def _sessions(users: Array, times: Array, user_count: int, gap: int) -> tuple[Array, Array]:
    sessions, starts, size = np.empty(len(users), np.int32), np.empty(len(users), np.int64), 0
    next_clicks = np.zeros(user_count, np.int64)  # one past each user's latest click, or 0
    for click, user in enumerate(users):
        before = next_clicks[user] - 1
        if before >= 0 and times[click] - times[before] <= gap:
            sessions[click] = sessions[before]
        else:
            sessions[click], starts[size] = size, click
            size += 1
        next_clicks[user] = click + 1
    return sessions, starts[:size]


@kernel
def _first_clicks(sessions: Array, items: Array, item_count: int) -> Array:
    is_new, seen_in = np.empty(len(items), np.bool_), np.zeros(item_count, np.int64)
    for click, item in enumerate(items):
        is_new[click], seen_in[item] = seen_in[item] <= sessions[click], sessions[click] + 1
    return is_new
