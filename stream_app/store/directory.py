"""Tell the kinds of state directory apart, and keep out of any other directory."""

import fcntl
import re
from pathlib import Path
from typing import Self

from stream_app.errors import CooccurError
from stream_app.settings import Identity

# Written before anything else, so that a directory is known for ours even after a crash during its creation.
MODEL_MARK = "cooccur-model"
WORKER_MARK = "cooccur-worker"
# There until a restore has finished, so that half a model is never taken for a whole one.
RESTORING_MARK = "cooccur-restoring"


def no_model(path: Path) -> CooccurError:
    return CooccurError(f"{path} holds no model; make one with: cooccur replay FILE --state {path}")


def holds_model(path: Path) -> bool:
    if (path / WORKER_MARK).exists():
        raise CooccurError(f"{path} is a worker's directory, which holds only part of a model; ask a worker with --url")
    if (path / RESTORING_MARK).exists():
        raise CooccurError(f"{path} holds a restore that has not finished; wait for it, or run it again")
    return (path / MODEL_MARK).exists() and any(
        file.name == "CURRENT" or file.suffix == ".sst" for file in path.iterdir()
    )


def expect_model(path: Path) -> None:
    if not holds_model(path):
        raise no_model(path)


def prepare_model(path: Path) -> None:
    if not holds_model(path):
        _claim(path, MODEL_MARK)


def prepare_restore(path: Path) -> None:
    if not (path / RESTORING_MARK).exists() and holds_model(path):
        raise CooccurError(f"{path} already holds a model; restore into a new or empty directory")
    _claim(path, MODEL_MARK)
    (path / RESTORING_MARK).touch()


class WorkerDirectory:
    """Locked while it is open. Its mark holds the id of the model that it belongs to."""

    def __init__(self, path: Path) -> None:
        if (path / MODEL_MARK).exists():
            raise CooccurError(f"{path} holds an embedded model; give the worker a directory of its own")
        _claim(path, WORKER_MARK)
        self._path, self._mark = path, (path / WORKER_MARK).open("r+b")
        try:
            fcntl.flock(self._mark, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise CooccurError(f"another worker is using {path}; give each worker its own --state") from None
        # A mark that is damaged says nothing. Each partition's own id is checked as well.
        self._model = found[0].decode() if (found := re.fullmatch(rb"[0-9a-f]{16}", self._mark.read(64))) else None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._mark.close()

    def check_model(self, identity: Identity | None) -> None:
        if self._model not in (None, identity and identity.id):
            raise CooccurError(
                f"{self._path} belongs to another model: another --app or cluster, or this app before a reset. "
                "Give this worker an empty --state."
            )

    def claim_for(self, identity: Identity) -> None:
        self.check_model(identity)
        if self._model is None:
            (self._path / WORKER_MARK).write_text(identity.id)


def _claim(path: Path, mark: str) -> None:
    """RocksDB deletes files that look like its own, such as `000123.log`, so it never shares a directory."""
    path.mkdir(mode=0o700, parents=True, exist_ok=True)
    strangers = sorted(file.name for file in path.iterdir() if file.name != "lost+found" and file.name[0] != ".")
    if strangers and mark not in strangers:
        raise CooccurError(f"{path} holds other files, such as {strangers[0]}; give --state a new or empty directory")
    (path / mark).touch()
