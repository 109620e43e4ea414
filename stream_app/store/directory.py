"""Tell the kinds of state directory apart, and keep out of any other directory."""

from pathlib import Path

from stream_app.errors import CooccurError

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


def prepare_worker(path: Path) -> None:
    if (path / MODEL_MARK).exists():
        raise CooccurError(f"{path} holds an embedded model; give the worker a directory of its own")
    _claim(path, WORKER_MARK)


def _claim(path: Path, mark: str) -> None:
    """RocksDB deletes files that look like its own, such as `000123.log`, so it never shares a directory."""
    path.mkdir(mode=0o700, parents=True, exist_ok=True)
    strangers = sorted(file.name for file in path.iterdir() if file.name != "lost+found" and file.name[0] != ".")
    if strangers and mark not in strangers:
        raise CooccurError(f"{path} holds other files, such as {strangers[0]}; give --state a new or empty directory")
    (path / mark).touch()
