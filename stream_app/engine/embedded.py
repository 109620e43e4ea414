"""Both tables in one RocksDB, with no broker between them. A batch's sessions and counts are saved in one write."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from copy import copy
from functools import cached_property
from pathlib import Path
from typing import Self

from stream_app.codec import pack, unpack
from stream_app.core.messages import SessionMessage
from stream_app.engine.shards import Answer, Flow, Question, Shards
from stream_app.errors import CooccurError, Unavailable
from stream_app.inputs.tally import Tally
from stream_app.settings import Identity, Settings, Wanted
from stream_app.store import directory
from stream_app.store.database import Store, Version
from stream_app.tables.counts import CountTable
from stream_app.tables.sessions import SessionTable
from stream_app.timings import COMMITS


class _Moment:
    """The model between two batches. A table is loaded when first used, as most commands need only one."""

    def __init__(self, version: Version) -> None:
        self.version, self.identity = version, unpack(version.notes["identity"], Identity)
        self.epoch = object()  # Not the moment itself: whoever held that would keep its runs on disk.

    @cached_property
    def sessions(self) -> SessionTable:
        return SessionTable.load(self.version, self.identity)

    @cached_property
    def counts(self) -> CountTable:
        return CountTable.load(self.version)

    @property
    def tally(self) -> Tally:
        return unpack(self.version.notes["tally"], Tally)


class Embedded(Shards):
    def __init__(self, store: Store, read_only: bool) -> None:
        self._store, self._read_only, self._writing = store, read_only, threading.Lock()
        self._now, self._must_reopen, self._is_closed = _Moment(store.version), False, False

    @classmethod
    def read(cls, path: Path) -> Self:
        """The model as it is now, whether or not another process is writing to it."""
        directory.expect_model(path)
        store = Store.read_only(path)
        if "identity" not in store.version.notes:
            store.close()
            raise directory.no_model(path)
        return cls(store, read_only=True)

    @staticmethod
    def settings_at(path: Path) -> Settings | None:
        """None if there is no model yet."""
        if not directory.holds_model(path):
            return None
        with closing(Store.read_only(path)) as store:
            return _Moment(store.version).identity.settings if "identity" in store.version.notes else None

    @classmethod
    def open(cls, path: Path, wanted: Wanted | None = None) -> Self:
        """For writing. With `wanted`, a new model is created if there is none."""
        if wanted is None:
            directory.expect_model(path)
        else:
            wanted.check()
            directory.prepare_model(path)
        store = Store(path)
        try:
            if "identity" in store.version.notes:
                (wanted or Wanted()).settle(unpack(store.version.notes["identity"], Identity).settings)
            elif wanted is None:
                raise directory.no_model(path)
            else:
                _start_afresh(store, Identity.create(wanted.settle()))
            store.finish_erasing()
            return cls(store, read_only=False)
        except BaseException:
            store.close()
            raise

    @classmethod
    @contextmanager
    def restoring(cls, path: Path, identity: Identity) -> Iterator[Self]:
        """A new model that nothing else opens until the block has ended well."""
        directory.prepare_restore(path)
        with closing(Store(path)) as store:
            _start_afresh(store, identity)
            yield cls(store, read_only=False)
        (path / directory.RESTORING_MARK).unlink()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        with self._writing:
            self._is_closed = True
            self._store.close()

    @property
    def identity(self) -> Identity:
        return self._now.identity

    def load(self) -> tuple[SessionTable, CountTable]:
        """Now, rather than on first use."""
        return self._now.sessions, self._now.counts

    def epoch(self) -> object:
        return self._now.epoch

    def ask(self, partition: int, question: Question[Answer]) -> Answer:
        return question.answer(getattr(self._now, question.table))

    @contextmanager
    def frozen(self) -> Iterator[Shards]:
        yield copy(self)

    def flow(self) -> Flow:
        return Flow(self._now.tally)

    def submit(self, messages: Sequence[SessionMessage], tally: Tally | None = None) -> None:
        if self._read_only:
            raise CooccurError(f"{self._store.path} is open for reading only")
        with self._writing, COMMITS.time("embedded"):
            if self._is_closed:
                raise Unavailable("the state has just been closed")
            if self._must_reopen:
                self._store = self._store.reopened()
                self._now, self._must_reopen = _Moment(self._store.version), False
            try:
                self._fold(messages, tally or Tally())
            except Unavailable:
                self._must_reopen = True
                raise

    def _fold(self, messages: Sequence[SessionMessage], tally: Tally) -> None:
        before, write = self._now, self._store.write_run
        sessions, told = before.sessions.fold(messages, write)
        counts, total = before.counts.fold(told, write), before.tally
        total.add(tally)
        after = _Moment(before.version | sessions.version | counts.version | Version(notes={"tally": pack(total)}))
        after.sessions, after.counts = sessions, counts
        erasing = sessions.totals.erasures > before.sessions.totals.erasures
        self._store.save(after.version, sync=True, erasing=erasing)
        self._now = after
        self._store.finish_erasing()


def _start_afresh(store: Store, identity: Identity) -> None:
    store.save(Version(notes={"identity": pack(identity), "tally": pack(Tally())}), sync=True)
