"""A source as UTF-8 text, in pieces that hold whole lines."""

import codecs
import hashlib
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from stream_app.errors import CooccurError
from stream_app.inputs.records import MAX_RECORD_BYTES
from stream_app.inputs.sources import Source

HEAD_BYTES = 1 << 18
_ENCODINGS = ["utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1250", "cp1251", "cp1252", "cp932", "cp949", "gb18030"]


class Piece(NamedTuple):
    text: bytes  # ends with a newline
    line: int  # the number of its first line
    position: int  # in the stored file, once this piece is read
    overlong: bool = False  # stands for one line that is over the limit, and has no text


class Text:
    def __init__(self, source: Source, head: bytes, encoding: str | None) -> None:
        self.source = source
        self.encoding = _known(encoding) if encoding else _guess_encoding(head)
        sample = head.decode(self.encoding, "replace").lstrip("\ufeff")
        self._bare_returns = "\r" in sample.rstrip() and "\n" not in sample.rstrip()

    def head(self) -> str:
        """The first lines. Only a very long one is cut short."""
        block, _ = next(self.blocks(HEAD_BYTES), (b"", 0))
        if len(block) > HEAD_BYTES // 2:
            block = block[: block.rfind(b"\n") + 1] or block
        return block.decode(errors="replace")

    def blocks(self, size: int) -> Iterator[tuple[bytes, int]]:
        decoder = None if self.encoding == "utf-8" else codecs.getincrementaldecoder(self.encoding)("replace")
        with self.source.open() as (content, stored):
            first = True
            while block := content.read(size):
                if decoder:
                    # What could not be decoded stays undecodable, so that an id with it is rejected.
                    block = decoder.decode(block).encode().replace("\ufffd".encode(), b"\xff")
                if first:
                    block, first = block.removeprefix(codecs.BOM_UTF8), False
                yield block.replace(b"\r", b"\n") if self._bare_returns else block, stored.tell()

    def pieces(self, size: int, find_end: Callable[[bytes], int] | None = None) -> Iterator[Piece]:
        """`find_end` says how much of a text is whole records, where a record can have several lines."""
        rest, line, position, skipping = b"", 1, 0, False
        for block, position in self.blocks(size):
            if skipping:
                _, found, block = block.partition(b"\n")
                skipping = not found
            elif (
                len(rest) - (whole := rest.rfind(b"\n") + 1) + (block.find(b"\n") + 1 or len(block)) > MAX_RECORD_BYTES
            ):
                if whole:
                    yield Piece(rest[:whole], line, position)
                    line += rest.count(b"\n")
                yield Piece(b"", line, position, overlong=True)
                _, found, block = block.partition(b"\n")
                rest, line, skipping = b"", line + 1, not found
            end = block.rfind(b"\n") + 1
            if not end:
                rest += block
                continue
            text, rest = b"".join([rest, memoryview(block)[:end]]), block[end:]
            if find_end and (end := find_end(text)) < len(text):
                text, rest = text[:end], text[end:] + rest
            if text:
                yield Piece(text, line, position)
                line += count_lines(text)
        if rest.strip(b"\x1a"):  # DOS ended files with Ctrl-Z.
            yield Piece(rest.removesuffix(b"\n") + b"\n", line, position)

    def digest(self) -> str:
        """Names the content, however it is compressed, encoded or ends its lines."""
        digest = hashlib.sha256()
        for piece in self.pieces(1 << 20):
            digest.update(piece.text.replace(b"\r\n", b"\n") if b"\r" in piece.text else piece.text)
        return digest.hexdigest()[:16]


def count_lines(text: bytes) -> int:
    """Several times quicker than `bytes.count`."""
    return int(np.count_nonzero(np.frombuffer(text, np.uint8) == ord("\n")))


def _known(encoding: str) -> str:
    try:
        b"\xff".decode(encoding, "replace"), codecs.getincrementaldecoder(encoding)("replace").decode(b"\xff")
    except (LookupError, ValueError):
        raise CooccurError(f"--encoding takes a name such as utf-8, utf-16 or cp1252; got {encoding!r}") from None
    return codecs.lookup(encoding).name


def _guess_encoding(head: bytes) -> str:
    # A few damaged bytes among good UTF-8 must not garble the rest.
    text = codecs.getincrementaldecoder("utf-8")("replace").decode(head)
    damaged = text.count("\ufffd")
    if head.count(0) <= len(head) // 20 and 2 * damaged <= len(text) - len(text.encode("ascii", "ignore")):
        return "utf-8"
    import chardet

    return codecs.lookup(chardet.detect(head, include_encodings=_ENCODINGS)["encoding"] or "utf-8").name
