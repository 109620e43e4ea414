"""Write a file so that it appears whole or not at all."""

import os
import secrets
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from stream_app.errors import CooccurError


@contextmanager
def replacing(out: Path | None, mode: int = 0o666) -> Iterator[IO[bytes]]:
    """None or `-` is standard output. A new file gets `mode`, less the umask; one that exists gets no more."""
    if out is None or str(out) == "-":
        yield sys.stdout.buffer
        sys.stdout.buffer.flush()
        return
    try:
        if out.exists() and not out.is_file():
            with out.open("wb") as device:
                yield device
            return
        target = out.resolve()
        partial = target.with_name(f".{target.name[:100]}.{secrets.token_hex(4)}.partial")
        try:
            with open(partial, "xb", opener=lambda path, flags: os.open(path, flags, mode)) as file:
                if target.exists():
                    partial.chmod(target.stat().st_mode & mode)
                yield file
                file.flush()
                os.fsync(file.fileno())
            partial.replace(target)
        finally:
            partial.unlink(missing_ok=True)
    except BrokenPipeError:
        raise
    except OSError as error:
        raise CooccurError(f"cannot write {out}: {error.strerror or error}") from None
