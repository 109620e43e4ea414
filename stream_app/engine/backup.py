"""A backup holds sessions, not counts: restoring is a recount, so it fits any engine and partition count."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, ClassVar

import msgspec

from stream_app.codec import END_OF_FRAMES, frame, read_frames
from stream_app.core.dictionary import renumber
from stream_app.core.messages import Advance, Describe, Forget, Hide, SessionMessage
from stream_app.core.session_rows import Sessions
from stream_app.core.sessions import gap_of
from stream_app.core.texts import Texts
from stream_app.engine.query import Stream
from stream_app.engine.shards import CountQuestion, SessionQuestion, Shards
from stream_app.errors import CooccurError
from stream_app.files import replacing
from stream_app.settings import FORMAT_VERSION, Settings, check_format
from stream_app.tables.counts import CountTable
from stream_app.tables.sessions import SessionTable

_MAGIC = b"cooccur backup "
_PAGE_WORDS = 1 << 20


class Head(msgspec.Struct, frozen=True, tag=True):
    settings: Settings
    key: bytes
    forgotten: Forget
    newest: Advance
    hidden: Hide
    catalog: Describe


class SessionPage(msgspec.Struct, frozen=True, tag=True):
    items: Texts
    sessions: Sessions


class Backup(Stream, frozen=True):
    """Sessions, settings, forgotten hashes, hidden items and catalog, packed for `cooccur backup`."""

    page: ClassVar[Any] = Head | SessionPage

    def pages(self, shards: Shards) -> Iterator[Head | SessionPage]:
        with shards.frozen() as still:
            ranges, digests, newest = zip(*still.ask_all(_Outline()), strict=True)
            forgotten = Forget(sorted(set().union(*digests)))
            identity = still.identity
            yield Head(identity.settings, identity.key, forgotten, Advance(max(newest)), *still.ask(0, _WholeCatalog()))
            for partition, pages in enumerate(ranges):
                for low, high in pages:
                    yield still.ask(partition, _ReadSessions(low, high))


class _Outline(SessionQuestion[tuple[list[tuple[int, int]], frozenset[bytes], int]], frozen=True):
    def answer(self, view: SessionTable) -> tuple[list[tuple[int, int]], frozenset[bytes], int]:
        return view.rows.key_ranges(_PAGE_WORDS), view.forgotten.digests, view.totals.newest


class _WholeCatalog(CountQuestion[tuple[Hide, Describe]], frozen=True):
    def answer(self, view: CountTable) -> tuple[Hide, Describe]:
        return Hide(view.catalog.hidden, "replace"), view.catalog.entries


class _ReadSessions(SessionQuestion[SessionPage], frozen=True):
    low: int
    high: int

    def answer(self, view: SessionTable) -> SessionPage:
        sessions = Sessions.from_rows(view.rows.between(self.low, self.high))
        members, used = renumber(sessions.members, len(view.items))
        return SessionPage(view.items.take(used), msgspec.structs.replace(sessions, members=members))


def write_backup(pages: Iterable[Head | SessionPage], out: Path) -> int:
    """Returns the number of sessions. The file appears whole or not at all, and only its owner can read it."""
    sessions = 0
    with replacing(out, mode=0o600) as file:
        file.write(b"%s%d\n" % (_MAGIC, FORMAT_VERSION))
        for page in pages:
            file.write(frame(page))
            sessions += len(page.sessions.sizes) if isinstance(page, SessionPage) else 0
        file.write(END_OF_FRAMES)
    return sessions


class BackupFile:
    """Opening it reads it through, so that damage is found before anything is restored."""

    def __init__(self, path: Path) -> None:
        self._path, self.sessions = path, 0
        for page in self._pages():
            if isinstance(page, Head):
                self.head = page
            else:
                self.sessions += len(page.sessions.sizes)

    def _pages(self) -> Iterator[Head | SessionPage]:
        with self._path.open("rb") as file:
            line = file.readline(len(_MAGIC) + 10)
            if not line.startswith(_MAGIC) or not line[len(_MAGIC) :].strip().isdigit():
                raise CooccurError(f"{self._path} is not a cooccur backup")
            check_format(int(line[len(_MAGIC) :]), self._path)
            yield from read_frames(file.read, Backup.page, self._path)

    def messages(self) -> Iterator[SessionMessage]:
        """What rebuilds the model when it is folded."""
        for page in self._pages():
            if isinstance(page, Head):
                yield from (page.forgotten, page.newest, page.hidden, page.catalog)
            else:
                yield page.sessions.to_clicks(page.items, gap_of(self.head.settings))
