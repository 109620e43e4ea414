"""Check the counts against the sessions, by arithmetic that shares nothing with the count fold.

Each item gets a random 62-bit weight. For an item x, the sessions that hold it give the sum of their other members'
weights, and its row gives the sum of c(x,y) times y's weight. Any wrong count makes the two differ, but for a chance
of about one in a billion, and no pair has to be listed.
"""

import secrets
from typing import NamedTuple

import numpy as np

from stream_app.core import counts
from stream_app.core.dictionary import Dictionary
from stream_app.core.jit import Array
from stream_app.core.texts import Texts
from stream_app.engine.query import Query, Reply
from stream_app.engine.shards import CountQuestion, SessionQuestion, Shards
from stream_app.errors import CooccurError
from stream_app.tables.counts import CountTable
from stream_app.tables.sessions import SessionTable

_EXAMPLES = 10


class _Sums(NamedTuple):
    sessions: int
    cooccurrences: int
    items: Texts
    held: np.ndarray  # int64, like the next
    weighed: np.ndarray  # Sums wrap around.


class Verify(Query, frozen=True):
    """Recount an idle model from its sessions, and compare."""

    def run(self, shards: Shards) -> Reply:
        seed, before = secrets.randbits(60), shards.flow()
        if before.lag != 0:
            raise _busy()
        with shards.frozen() as still:
            recounted, stored = still.ask_all(_FromSessions(seed)), still.ask_all(_FromRows(seed))
        items = Dictionary.of(Texts.concat([part.items for part in recounted + stored]))

        def total(parts: list[_Sums], column: str) -> Array:
            sums = np.zeros(len(items), np.int64)
            for part in parts:
                sums[items.find(part.items)] += getattr(part, column)
            return sums

        held, wrong = total(recounted, "held"), total(recounted, "weighed") != total(stored, "weighed")
        for part in stored:
            wrong |= total([part], "held") != held
        totals = sum(part.sessions for part in recounted), sum(part.cooccurrences for part in recounted)
        is_right = not wrong.any() and all((part.sessions, part.cooccurrences) == totals for part in stored)
        if not is_right and before.workers and self._has_moved(shards, seed, recounted, stored):
            raise _busy()
        return {
            "ok": is_right,
            "sessions": totals[0],
            "items": int(np.count_nonzero(held)),
            "cooccurrences": totals[1],
            "differing_items": int(np.count_nonzero(wrong)),
            "examples": items.texts.pick(np.flatnonzero(wrong)[:_EXAMPLES]),
        }

    @staticmethod
    def _has_moved(shards: Shards, seed: int, recounted: list[_Sums], stored: list[_Sums]) -> bool:
        """Whether clicks arrived meanwhile, so that the two tables were read at different moments."""
        if shards.flow().lag != 0:
            return True
        now = shards.ask_all(_FromSessions(seed)) + shards.ask_all(_FromRows(seed))
        return [part[:2] for part in now] != [part[:2] for part in recounted + stored]


def _busy() -> CooccurError:
    return CooccurError("verify needs an idle model, and clicks are still being counted; try again at lag 0")


def _weights(items: Texts, seed: int) -> Array:
    return np.asarray(items.hashes(seed).astype(np.int64) << 31 | items.hashes(seed + 1))


class _FromSessions(SessionQuestion[_Sums], frozen=True):
    seed: int

    def answer(self, view: SessionTable) -> _Sums:
        weights, sessions, cooccurrences = _weights(view.items, self.seed), 0, 0
        held, weighed = np.zeros_like(weights), np.zeros_like(weights)
        for part in view.scan():
            counted = part.keeping(part.for_members(part.sizes <= view.settings.max_items))
            sizes, own = counted.sizes.astype(np.int64), weights[counted.members]
            of_session = np.diff(np.cumsum(own)[np.cumsum(sizes) - 1], prepend=0)
            np.add.at(held, counted.members, 1)
            np.add.at(weighed, counted.members, counted.for_members(of_session) - own)
            sessions, cooccurrences = sessions + len(sizes), cooccurrences + int((sizes * (sizes - 1)).sum()) // 2
        return _Sums(sessions, cooccurrences, view.items, held, weighed)


class _FromRows(CountQuestion[_Sums], frozen=True):
    seed: int

    def answer(self, view: CountTable) -> _Sums:
        weights = _weights(view.items, self.seed)
        weighed = np.zeros_like(weights)
        for words in view.rows.scan():
            items, others, together = counts.entries_of(words)
            np.add.at(weighed, items, together * weights[others])
        return _Sums(view.totals.sessions, view.totals.cooccurrences, view.items, view.held.astype(np.int64), weighed)
