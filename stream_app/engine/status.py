"""The model's totals, and how counting is going."""

import time
from datetime import UTC, datetime
from typing import Annotated, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
from msgspec import Meta

from stream_app.core.clicks import EARLIEST_TIME, SECOND
from stream_app.engine.query import Query, Reply
from stream_app.engine.shards import CountQuestion, SessionQuestion, Shards
from stream_app.tables.counts import CountTable
from stream_app.tables.sessions import SessionTable

# While there is lag, distinct pairs are counted again only after this many times as long as it last took.
_PAIRS_PAUSE = 20
_recent_pairs: WeakKeyDictionary[Shards, tuple[int, float]] = WeakKeyDictionary()


class Status(Query, frozen=True):
    """The totals of the whole model, its lag and its rejects."""

    pairs: Annotated[bool, Meta(description="False leaves out the distinct pairs, which take a scan to count")] = True

    def run(self, shards: Shards) -> Reply:
        flow = shards.flow()  # First: once it shows no lag, the totals read after it are complete.
        counts, sessions = shards.ask_all(_CountFigures()), shards.ask_all(_SessionFigures())
        settings, newest = shards.identity.settings, max(part.newest for part in sessions)
        return {
            "sessions": counts[0].sessions,
            "items": counts[0].items,
            **({"pairs": _distinct_pairs(shards, exact=not flow.lag)} if self.pairs else {}),
            "cooccurrences": counts[0].cooccurrences,
            "left_out": sum(part.left_out for part in sessions),
            "lag": flow.lag,
            "stale_seconds": round(flow.stale_seconds, 3),
            "accepted": flow.tally.accepted,
            "filtered": flow.tally.filtered,
            "rejected": flow.tally.rejected,
            "rejected_at": flow.tally.places,
            "gaps": flow.gaps,
            "newest_click": show_time(newest) if settings.needs_time else None,
            "horizon": show_time(max(part.horizon for part in sessions)),
            "hidden": counts[0].hidden,
            "forgotten": max(part.forgotten for part in sessions),
            "state_bytes": sum(part.state_bytes for part in counts) + sum(part.state_bytes for part in sessions),
            "settings": {
                "session_gap": settings.flags()["session-gap"],
                "max_session_items": settings.max_items,
                "keep": settings.flags()["keep"],
            },
            "partitions": shards.partitions,
            "workers": flow.workers,
        }


def show_time(nanoseconds: int) -> str | None:
    if nanoseconds == EARLIEST_TIME:
        return None
    moment = datetime.fromtimestamp(nanoseconds // SECOND, UTC).replace(microsecond=nanoseconds % SECOND // 1000)
    return moment.isoformat().replace("+00:00", "Z")


def _distinct_pairs(shards: Shards, exact: bool) -> int:
    started = time.monotonic()
    pairs, good_until = _recent_pairs.get(shards, (0, 0.0))
    if exact or started > good_until:
        pairs = sum(shards.ask_all(_Entries())) // 2
        _recent_pairs[shards] = pairs, time.monotonic() + _PAIRS_PAUSE * (time.monotonic() - started)
    return pairs


class _Entries(CountQuestion[int], frozen=True):
    def answer(self, view: CountTable) -> int:
        return view.entry_count()


class _CountPart(NamedTuple):
    sessions: int
    items: int
    cooccurrences: int
    hidden: int
    state_bytes: int


class _CountFigures(CountQuestion[_CountPart], frozen=True):
    def answer(self, view: CountTable) -> _CountPart:
        totals, items = view.totals, int(np.count_nonzero(view.held))
        return _CountPart(totals.sessions, items, totals.cooccurrences, len(view.catalog.hidden), view.version.nbytes)


class _SessionPart(NamedTuple):
    left_out: int
    newest: int
    horizon: int
    forgotten: int
    state_bytes: int


class _SessionFigures(SessionQuestion[_SessionPart], frozen=True):
    def answer(self, view: SessionTable) -> _SessionPart:
        totals = view.totals
        return _SessionPart(
            totals.left_out, totals.newest, view.horizon, len(view.forgotten.digests), view.version.nbytes
        )
