"""From the paths that the user gave to streams of bytes: directories, globs, pipes and compression."""

import bz2
import glob
import gzip
import lzma
import os
import shutil
import sys
import tempfile
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from io import BufferedReader
from pathlib import Path, PurePosixPath
from typing import IO, Any, NamedTuple

from stream_app.errors import CooccurError

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

_DAMAGE = (
    OSError,
    UnicodeError,
    EOFError,
    zlib.error,
    lzma.LZMAError,
    zipfile.BadZipFile,
    zstd.ZstdError,
    NotImplementedError,
)
_UNPACKERS: dict[bytes, Any] = {
    b"\x1f\x8b": gzip.open,
    **{b"BZh%d1AY" % level: bz2.open for level in range(1, 10)},
    b"\xfd7zXZ\x00": lzma.open,
    b"\x28\xb5\x2f\xfd": zstd.open,
    b"\x50\x2a\x4d\x18": zstd.open,
}


class Opened(NamedTuple):
    content: IO[bytes]
    stored: IO[bytes]  # its position is the progress made


@dataclass(frozen=True)
class Source:
    """One file, or one member of a zip archive. It can be read any number of times."""

    name: str
    path: Path
    size: int
    member: str | None = None
    modified: int = 0  # tells a file from an earlier one at the same path
    named: bool = True  # by the user, and not just found in a directory or an archive
    spool: IO[bytes] | None = None  # keeps a temporary file alive

    @classmethod
    def unstored(cls, name: str) -> "Source":
        """Names input that is already in memory."""
        return cls(name, Path(os.devnull), 0)

    @contextmanager
    def open(self) -> Iterator[Opened]:
        try:
            with ExitStack() as stack:
                stored: IO[bytes] = stack.enter_context(self.path.open("rb"))
                if self.member is not None:
                    stored = stack.enter_context(stack.enter_context(zipfile.ZipFile(stored)).open(self.member))
                start = stored.read(8)
                stored.seek(0)
                unpack = next((unpack for magic, unpack in _UNPACKERS.items() if start.startswith(magic)), None)
                yield Opened(stack.enter_context(BufferedReader(unpack(stored))) if unpack else stored, stored)
        except _DAMAGE as error:
            raise CooccurError(f"cannot be read: {getattr(error, 'strerror', None) or error}") from None

    def on_disk(self) -> "Source":
        """The content as a plain file, for formats that are read out of order."""
        with self.open() as (content, stored):
            return self if content is stored and self.member is None else _spooled(self.name, content)


def find_sources(paths: Sequence[str]) -> list[Source]:
    sources: list[Source] = []
    for given in dict.fromkeys(map(os.fspath, paths)):
        try:
            found = [member for source in _files(given) for member in _members(source)]
        except (OSError, zipfile.BadZipFile) as error:
            raise CooccurError(f"{given} cannot be read: {getattr(error, 'strerror', None) or error}") from None
        if not found:
            raise CooccurError(f"{given} holds no files")
        sources += found
    return sources


def _files(given: str, named: bool = True) -> Iterator[Source]:
    path = Path(given).expanduser() if given.startswith("~/") else Path(given)
    if given == "-":
        yield _spooled("standard input", sys.stdin.buffer)
    elif path.is_dir():
        for child in sorted(path.iterdir()):
            if not _is_clutter(child.name) and (child.is_file() or (child.is_dir() and not child.is_symlink())):
                yield from _files(str(child), named=False)
    elif path.is_file():
        yield Source(given, path, path.stat().st_size, modified=path.stat().st_mtime_ns, named=named)
    elif path.exists():
        with path.open("rb") as pipe:
            yield _spooled(given, pipe)
    elif matches := sorted(glob.glob(str(path), recursive=True)):  # noqa: PTH207 - Path.glob takes no absolute pattern
        for match in matches:
            if "**" not in given or not Path(match).is_dir():
                yield from _files(match, named=False)
    else:
        raise CooccurError(f"there is no file {given}")


def _members(source: Source) -> Iterator[Source]:
    with source.path.open("rb") as file:
        if file.read(4) != b"PK\x03\x04":
            yield source
            return
    with zipfile.ZipFile(source.path) as archive:
        entries = archive.infolist()
    if any(entry.filename in ("xl/workbook.xml", "xl/workbook.bin", "content.xml") for entry in entries):
        yield source
        return
    for entry in entries:
        if entry.flag_bits & 1:
            raise CooccurError(f"{source.name} is encrypted; unpack it first")
        if not entry.is_dir() and not any(map(_is_clutter, PurePosixPath(entry.filename).parts)):
            name = f"{source.name}/{entry.filename}"
            yield Source(
                name, source.path, entry.file_size, entry.filename, source.modified, named=False, spool=source.spool
            )


def _is_clutter(name: str) -> bool:
    """Hidden files, Spark's markers, Office's locks and a data set's notes."""
    return name.startswith((".", "_", "~$")) or name.lower().startswith(("readme", "license", "licence"))


def _spooled(name: str, stream: IO[bytes]) -> Source:
    """A pipe can be read only once, and a file is checked before it is counted."""
    spool = tempfile.TemporaryFile(prefix="cooccur-") if sys.platform == "linux" else tempfile.NamedTemporaryFile()  # noqa: SIM115
    shutil.copyfileobj(stream, spool, 1 << 20)
    spool.flush()
    # On Linux the file has no name, so not even a killed process leaves it behind.
    path = f"/proc/self/fd/{spool.fileno()}" if sys.platform == "linux" else spool.name
    return Source(name, Path(path), spool.tell(), spool=spool)
