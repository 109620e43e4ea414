"""A model of several partitions in one process. Questions and answers are encoded as they are between workers."""

import random
from contextlib import nullcontext
from typing import get_type_hints

from stream_app.codec import pack, unpack
from stream_app.core.clicks import Clicks
from stream_app.engine.mining_results import results_of
from stream_app.engine.shards import Shards
from stream_app.engine.source import Local
from stream_app.settings import Identity, Settings
from stream_app.store.database import Version
from stream_app.tables.counts import CountTable
from stream_app.tables.sessions import SessionTable


class Partitioned(Shards):
    def __init__(self, store, parts):
        """`parts` has the sessions of each partition, as lists of items."""
        self._write, self._identity = store.write_run, Identity.create(Settings(None, 10_000), len(parts))
        self.counts = [CountTable.load(Version(), partition, len(parts)) for partition in range(len(parts))]
        self.sessions = [SessionTable.load(Version(), self._identity) for _ in parts]
        for partition, sessions in enumerate(parts):
            rows = [(f"u{user}", item, 0) for user, items in enumerate(sessions) for item in items]
            self.submit([Clicks.of(rows)], partition=partition)

    @property
    def identity(self):
        return self._identity

    def submit(self, messages, tally=None, partition=0):
        self.sessions[partition], told = self.sessions[partition].fold(messages, self._write)
        self.counts = [table.fold(told, self._write) for table in self.counts]

    def ask(self, partition, question):
        answer = unpack(pack(question), type(question)).answer(getattr(self, question.table)[partition])
        return unpack(pack(answer), get_type_hints(question.answer)["return"])

    def frozen(self):
        return nullcontext(self)

    def flow(self):
        raise NotImplementedError

    def query(self, name, **parameters):
        return Local(self).query(name, **parameters)

    def results(self, name, **parameters):
        return results_of(self.query(name, **parameters))


def random_sessions(seed, sessions=120, items=14, longest=7):
    rng = random.Random(seed)
    names = rng.sample([f"{start}{number}" for start in ("", "é", "/p?id=", "Z,") for number in range(items)], items)
    weights = [1 / (1 + place) for place in range(items)]
    return [list(dict.fromkeys(rng.choices(names, weights, k=rng.randint(1, longest)))) for _ in range(sessions)]


def dealt(sessions, weights, seed=0):
    """Sessions spread at random over partitions of uneven size."""
    rng, parts = random.Random(seed), [[] for _ in weights]
    for session in sessions:
        rng.choices(parts, weights)[0].append(session)
    return parts
