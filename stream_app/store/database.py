"""One RocksDB directory, which moves from one version of its tables to the next in a single atomic write.

The default column family holds the list of runs, their indexes, the small runs and the notes. Each large run is a
column family of its own, ingested as one file: RocksDB never rewrites it, and dropping it frees its disk as soon as
the last reader lets go. A run is invisible until the list names it, so a crash leaves at most an orphan to drop.
"""

import secrets
import time
import weakref
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path
from tempfile import TemporaryFile
from typing import Self

import numpy as np
import rocksdict
from rocksdict import Rdict

from stream_app.codec import pack, unpack
from stream_app.core import rows
from stream_app.core.jit import Array
from stream_app.errors import CooccurError, Damaged, Unavailable
from stream_app.settings import FORMAT_VERSION, check_format
from stream_app.store.runs import Run, RunIndex

BLOCK_WORDS = 2048
SMALL_RUN_WORDS = 1 << 18

_FORMAT, _CONTENTS, _ERASING = b"format", b"contents", b"erasing"
_INCOMING = "incoming-run"
_OPEN_ATTEMPTS = 50
_ROOM_TO_OPEN = 16 << 20  # An opening turns the log into a file.


class InUse(CooccurError):
    """Another process is writing to the directory."""


@dataclass(frozen=True)
class Version:
    """Everything in a store at one moment: tables of rows, and small named values."""

    tables: Mapping[str, tuple[Run, ...]] = field(default_factory=dict)
    notes: Mapping[str, bytes] = field(default_factory=dict)

    def __or__(self, other: "Version") -> "Version":
        return Version({**self.tables, **other.tables}, {**self.notes, **other.notes})

    @property
    def runs(self) -> dict[str, Run]:
        return {run.name: run for run in chain.from_iterable(self.tables.values())}

    @property
    def nbytes(self) -> int:
        return 4 * sum(run.words for run in self.runs.values()) + sum(map(len, self.notes.values()))


class Store:
    def __init__(self, path: Path, read_only: bool = False) -> None:
        self.path, self.version = path, Version()
        self._handles: weakref.WeakSet[_Family] = weakref.WeakSet()
        if not exists(path) and any(path.glob("*.sst")):
            raise Damaged(f"{path} is damaged: CURRENT is missing")  # RocksDB would start afresh, and delete the rest.
        with _explained(path):
            self._families = set(Rdict.list_cf(str(path))) - {"default"} if exists(path) else set()
            access = rocksdict.AccessType.read_only(False) if read_only else rocksdict.AccessType.read_write()
            self._db = Rdict(str(path), _options(), {name: _options() for name in self._families}, access)
            try:
                self.version = self._load()
            except BaseException:
                self.close()
                raise

    @classmethod
    def read_only(cls, path: Path) -> Self:
        """A consistent view, even beside a writer.

        RocksDB can silently miss committed writes when the writer flushes during the opening.
        Every flush changes the MANIFEST, so an opening that saw it change is tried again.
        """
        for _ in range(_OPEN_ATTEMPTS):
            before = _manifests(path)
            try:
                store = cls(path, read_only=True)
            except OSError as error:  # rocksdict rewrites its own small file at every opening.
                raise CooccurError(f"cannot open {path}: {error}; even reading it takes write access") from None
            except CooccurError:
                time.sleep(0.05)
                if _manifests(path) == before:
                    raise
                continue
            if _manifests(path) == before:
                return store
            store.close()
        raise Unavailable(f"{path} is changing too quickly to read; ask the process that writes it, with --url")

    def _load(self) -> Version:
        if (stored_format := self._db.get(_FORMAT)) is None:
            return Version()
        check_format(int(stored_format), self.path)
        tables, notes = unpack(self._get(_CONTENTS), tuple[dict[str, list[str]], list[str]])
        return Version(
            {table: tuple(self._load_run(name) for name in names) for table, names in tables.items()},
            {name: self._get(_note_key(name)) for name in notes},
        )

    def _get(self, key: bytes) -> bytes:
        if not isinstance(value := self._db.get(key), bytes):
            raise Damaged(f"{self.path} is damaged: {key.decode()} is missing")
        return value

    def _load_run(self, name: str) -> Run:
        index = unpack(self._get(_run_key(name)), RunIndex)
        if index.words is None and name not in self._families:
            raise Damaged(f"{self.path} is damaged: run {name} is missing")
        return Run(name, index, self._reader(self._db.get_column_family(name)) if index.words is None else None)

    def _reader(self, handle: Rdict) -> Callable[[int], bytes]:
        family = _Family(handle, self.path)
        self._handles.add(family)
        return family.read

    def write_run(self, slices: Iterable[Array]) -> Run | None:
        """Write rows, given in key order. They become part of the store when a version that lists them is saved."""
        name, rest, small, size = secrets.token_hex(8), (words for words in slices if len(words)), [], 0
        for words in rest:
            small.append(words)
            if (size := size + len(words)) > SMALL_RUN_WORDS:
                return self._write_large_run(name, chain(small, rest))
        if not small:
            return None
        words = np.concatenate(small)
        return Run(name, _index(rows.cut_blocks(words, BLOCK_WORDS), words))

    def _write_large_run(self, name: str, slices: Iterable[Array]) -> Run:
        incoming, blocks, number, size = str(self.path / _INCOMING), [], 0, 0
        with _explained(self.path):
            writer = rocksdict.SstFileWriter(_options())
            writer.open(incoming)
            for words in slices:
                cuts, start = rows.cut_blocks(words, BLOCK_WORDS), 0
                for end in cuts[:, 2].tolist():
                    writer[number.to_bytes(4)] = words[start:end].tobytes()
                    number, start = number + 1, end
                cuts[:, 2] += size
                blocks.append(cuts)
                size += len(words)
            writer.finish()
            handle = self._db.create_column_family(name, _options())
            self._families.add(name)
            moving = rocksdict.IngestExternalFileOptions()
            moving.set_move_files(True)
            handle.ingest_external_file([incoming], moving)
        return Run(name, _index(np.concatenate(blocks), None), self._reader(handle))

    def save(self, version: Version, sync: bool, erasing: bool = False) -> None:
        """Make `version` the store's contents, all at once. With `erasing`, `finish_erasing` has work to do."""
        batch, old_runs, runs = rocksdict.WriteBatch(raw_mode=True), self.version.runs, version.runs
        for name in runs.keys() - old_runs.keys():
            batch.put(_run_key(name), pack(runs[name].index))
        for name in old_runs.keys() - runs.keys():
            batch.delete(_run_key(name))
        for name, note in version.notes.items():
            if note != self.version.notes.get(name):
                batch.put(_note_key(name), note)
        for name in self.version.notes.keys() - version.notes.keys():
            batch.delete(_note_key(name))
        tables = {table: [run.name for run in listed] for table, listed in version.tables.items()}
        batch.put(_CONTENTS, pack((tables, list(version.notes))))
        batch.put(_FORMAT, b"%d" % FORMAT_VERSION)
        if erasing:
            batch.put(_ERASING, b"")

        unused = self._families - runs.keys()
        durability = rocksdict.WriteOptions()
        durability.sync = sync or bool(unused)  # The old list must not outlive the runs that it names.
        with _explained(self.path):
            self._db.write(batch, durability)
            self.version = version
            for name in unused:
                self._db.drop_column_family(name)
                self._families.remove(name)

    def finish_erasing(self) -> None:
        """Remove what earlier versions left on disk, if a save asked for that, even one before a crash."""
        with _explained(self.path):
            if self._db.get(_ERASING) is None:
                return
            self.save(self.version, sync=True)  # Drops the runs that a crash left behind.
            everything = rocksdict.CompactOptions()
            everything.set_bottommost_level_compaction(rocksdict.BottommostLevelCompaction.force())
            (self.path / _INCOMING).unlink(missing_ok=True)
            self._db.flush()
            self._db.compact_range(None, None, everything)
            self._db.delete(_ERASING)

    def reopened(self) -> "Store":
        """After one failed write, as on a full disk, RocksDB refuses every other until it is opened again.

        While there is no room for that, this store stays open for reading.
        """
        try:
            with TemporaryFile(dir=self.path) as probe:
                probe.write(bytes(_ROOM_TO_OPEN))
        except OSError as error:
            raise Unavailable(f"cannot use {self.path}: {error.strerror}") from None
        self.close()
        return Store(self.path)

    def close(self) -> None:
        # The directory stays locked while any handle is open. Closing flushes, which fails on a full disk
        # and loses nothing, since the log has it all.
        for handle in [*(family.handle for family in self._handles), self._db]:
            with suppress(Exception):
                handle.close()


class _Family:
    def __init__(self, handle: Rdict, path: Path) -> None:
        self.handle, self._path = handle, path

    def read(self, number: int) -> bytes:
        try:
            return self.handle[number.to_bytes(4)]  # type: ignore[return-value]
        except Exception:
            with _explained(self._path):
                raise


def exists(path: Path) -> bool:
    return (path / "CURRENT").is_file()


@contextmanager
def _explained(path: Path) -> Iterator[None]:
    """rocksdict raises a bare Exception for everything, so its text is all there is to go by."""
    try:
        yield
    except rocksdict.DbClosedError:
        raise Unavailable("the state has just been closed") from None
    except KeyError as error:
        raise Damaged(f"{path} is damaged: {error}") from None
    except Exception as error:
        if type(error) is not Exception:
            raise
        if "/LOCK" in str(error) and "denied" not in str(error):
            raise InUse(f"{path} is being written by another process; if it is a server, use --url") from None
        if str(error).startswith(("Corruption", "Invalid argument", "NotFound")) or "No such file" in str(error):
            raise Damaged(f"{path} is damaged: {error}") from None
        raise Unavailable(f"cannot use {path}: {error}") from None


def _options() -> rocksdict.Options:
    blocks = rocksdict.BlockBasedOptions()
    blocks.disable_cache()  # The operating system caches the files, and that memory is given back when needed.
    blocks.set_block_size(256)  # One value a block, so that a read takes no neighbours along.
    options = rocksdict.Options(raw_mode=True)
    options.set_block_based_table_factory(blocks)
    options.set_compression_type(rocksdict.DBCompressionType.none())
    options.set_write_buffer_size(4 << 20)
    options.set_max_bytes_for_level_base(16 << 20)
    options.set_manifest_preallocation_size(1 << 16)
    options.set_keep_log_file_num(2)
    options.set_max_log_file_size(1 << 20)
    # The default would silently drop everything after damage in the middle of the log.
    options.set_wal_recovery_mode(rocksdict.DBRecoveryMode.tolerate_corrupted_tail_records())
    return options


def _index(blocks: Array, words: Array | None) -> RunIndex:
    return RunIndex(blocks[:, 0].astype(np.int32), blocks[:, 1].astype(np.int32), np.append(0, blocks[:, 2]), words)


def _manifests(path: Path) -> list[tuple[str, int]]:
    with suppress(FileNotFoundError):
        return sorted((file.name, file.stat().st_size) for file in path.glob("MANIFEST-*"))
    return [("replaced meanwhile", time.monotonic_ns())]


def _run_key(name: str) -> bytes:
    return b"run/" + name.encode()


def _note_key(name: str) -> bytes:
    return b"note/" + name.encode()
