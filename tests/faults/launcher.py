"""`cooccur`, with a trap at every step that a crash could separate from the next. The product has no such hooks.

A trap is a file in the directory $TRAPS, named after its step. The first process to reach that step takes the file, and
does what it says. Sizes are scaled down too, so that a small test has large runs and messages that span records.
"""

import inspect
import io
import os
import resource
import signal
import subprocess
import sys
import threading
import time
from contextlib import suppress
from functools import wraps
from pathlib import Path

COMMIT_STEPS = ("keyed", "folded", "half-sent", "sent", "committed", "saved", "run-written", "counted", "erasing")
SNAPSHOT_STEPS = ("uploading", "uploaded", "named", "half-trimmed")
RESTORE_STEPS = ("fenced", "wiped", "downloading", "downloaded", "refolding")
EMBEDDED_STEPS = ("sessions-folded", "run-written", "before-write", "after-write")


class Traps:
    """The test's side."""

    def __init__(self, directory):
        self.directory = directory
        directory.mkdir(exist_ok=True)

    def launch(self, changes=""):
        """For a `Server`. `changes` names functions of this file, to call first."""
        return {"program": [sys.executable, __file__], "env": {"TRAPS": str(self.directory), "CHANGES": changes}}

    def set(self, step, action="kill", skip=0):
        """`action` names one of ACTIONS. It happens once the step has been passed `skip` times."""
        for left in step, f"{step}.sprung":
            (self.directory / left).unlink(missing_ok=True)
        (self.directory / "next").write_text(f"{action} {skip}")
        (self.directory / "next").rename(self.directory / step)

    def victim(self, step):
        """The id of the process that has sprung the trap, if one has."""
        with suppress(FileNotFoundError):
            return int((self.directory / f"{step}.sprung").readlink().name)
        return None

    def release(self, step):
        """End a full disk, or a hang."""
        (self.directory / f"{step}.sprung").unlink()

    def has_seen(self, event):
        return (self.directory / f"{event}.seen").exists()


def _until_released(sprung):
    while sprung.is_symlink():
        time.sleep(0.05)


def _fill_disk(sprung):
    """No file can grow: every write fails in the kernel, as on a full disk."""
    usual = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1, usual[1]))

    def free():
        _until_released(sprung)
        resource.setrlimit(resource.RLIMIT_FSIZE, usual)

    threading.Thread(target=free, daemon=True).start()


def _time_out(_):
    raise TimeoutError


class Panic(BaseException):
    """As a Rust library raises."""


def _panic(_):
    raise Panic


ACTIONS = {
    "kill": lambda _: os.kill(os.getpid(), signal.SIGKILL),
    "pause": lambda _: os.kill(os.getpid(), signal.SIGSTOP),
    "time-out": _time_out,
    "fill-disk": _fill_disk,
    "panic": _panic,
    "hang": _until_released,
}
_passes = {}


def _file(name):
    return Path(os.environ["TRAPS"], name)


def reach(step):
    try:
        action, skip = _file(step).read_text().split()
        _passes[step] = _passes.get(step, 0) + 1
        if _passes[step] <= int(skip):
            return
        # The link is the claim, so a trap is not lost if another thread kills the process between these two lines.
        _file(f"{step}.sprung").symlink_to(str(os.getpid()))
        _file(step).unlink()
    except (FileNotFoundError, FileExistsError):
        return
    ACTIONS[action](_file(f"{step}.sprung"))


def note(event):
    if not _file(f"{event}.seen").exists():
        _file(f"{event}.seen").touch()


def trap(owner, name, before=None, after=None, when=lambda *_, **__: True):
    original = getattr(owner, name)

    def at(step, arguments, named):
        if step and when(*arguments, **named):
            reach(step)

    def blocking(*arguments, **named):
        at(before, arguments, named)
        result = original(*arguments, **named)
        at(after, arguments, named)
        return result

    async def awaiting(*arguments, **named):
        at(before, arguments, named)
        result = await original(*arguments, **named)
        at(after, arguments, named)
        return result

    setattr(owner, name, wraps(original)(awaiting if inspect.iscoroutinefunction(original) else blocking))


def trap_store():
    from stream_app.store import database, directory
    from stream_app.tables.sessions import SessionTable

    database.SMALL_RUN_WORDS = 1 << 13
    trap(directory, "_claim", after="claimed")
    trap(SessionTable, "fold", after="sessions-folded")
    trap(database.Store, "_write_large_run", after="run-written", when=lambda *_: note("large run") or True)
    trap(database.Store, "save", before="before-write", after="after-write")
    trap(database.Store, "save", after="erasing", when=lambda *_, erasing=False, **__: erasing)


def trap_kafka():
    from stream_app.kafka import node, publisher, records, snapshots
    from stream_app.kafka.local_copy import LocalCopy
    from stream_app.kafka.log import Log
    from stream_app.kafka.sender import Sender
    from stream_app.kafka.source_task import SourceTask
    from stream_app.kafka.table_task import CountTask, SessionTask, TableTask
    from stream_app.kafka.topics import App

    records.RECORD_BYTES = publisher.RECORD_BYTES = 6000
    node._BATCH_BYTES = range(1 << 15, 1 << 16)

    def holding(topic):
        return lambda local, *_: local.place.partition.topic.endswith(topic)

    def once_no_other_hangs(*_):
        _until_released(_file("parsed.sprung"))
        return True

    def is_unfinished(local, table, place):
        return place.unfinished and note("message that spans fetches")

    trap(App, "_write", after="model-written")
    trap(App, "_write", before="topics-created", when=lambda app, key, value: not value)
    trap(SourceTask, "_parse", after="parsed", when=once_no_other_hangs)
    trap(publisher.Publisher, "send", after="keyed")
    trap(SessionTask, "_fold", after="folded")
    trap(SessionTask, "_fold", after="refolding", when=lambda task, fetched: fetched.start < task._mark.emitted_to)
    trap(SessionTask, "_commit", after="committed", when=lambda task, outputs, mark: outputs)
    trap(LocalCopy, "save", after="saved", when=holding("-clicks"))
    trap(LocalCopy, "save", before="saving", when=is_unfinished)
    trap(CountTask, "_fold", after="counted")
    trap(snapshots, "upload", after="uploaded")
    trap(TableTask, "_trim", before="named")
    trap(Log, "trim", before="half-trimmed", when=lambda log, partition, _: partition.topic.endswith("-snapshots"))
    trap(TableTask, "_read_mark", before="fenced")
    trap(LocalCopy, "wipe", after="wiped")
    trap(LocalCopy, "restore", before="downloaded", when=lambda local, version: version.notes)

    send, read_frames = Sender.send, snapshots.read_frames

    async def send_in_halves(sender, records):
        is_snapshot = bool(records) and records[0].partition.topic.endswith("-snapshots")
        if len(records) < 2 or not (is_snapshot or records[0].key == b"mark"):
            return await send(sender, records)
        if not is_snapshot and len({(record.partition, record.key) for record in records}) < len(records):
            note("message that spans records")
        offsets = await send(sender, records[: len(records) // 2])
        reach("uploading" if is_snapshot else "half-sent")
        offsets += await send(sender, records[len(records) // 2 :])
        if not is_snapshot:
            reach("sent")
        return offsets

    def read_frames_with_trap(*arguments):
        for number, frame in enumerate(read_frames(*arguments)):
            if number == 3:
                reach("downloading")
            yield frame

    Sender.send, snapshots.read_frames = send_in_halves, read_frames_with_trap


def forget_what_was_sent():
    """The protocol, broken on purpose: a new owner sends again whatever it folds again."""
    from stream_app.kafka.table_task import Mark, TableTask

    read_mark = TableTask._read_mark

    async def read_without_emitted_to(task, reader):
        snapshot = (await read_mark(task, reader)).snapshot
        return Mark(snapshot, snapshot.position if snapshot else 0)

    TableTask._read_mark = read_without_emitted_to


def be_impatient():
    """A stage counts as stuck after seconds, not minutes."""
    from stream_app.kafka import task

    task._STUCK_SECONDS = 2


def replay_in_small_chunks():
    from stream_app.engine import replay

    start = replay.Chunker.__init__
    replay.Chunker.__init__ = lambda chunker, destination, _: start(chunker, destination, 1)


if __name__ == "__main__":
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    from stream_app.cli import main
    from stream_app.engine import warm_up

    warm_up.warm_up = lambda: None  # It has a store of its own, which would spring the traps.

    # The log goes through another process, which a full disk spares.
    copier = subprocess.Popen(["cat"], stdin=subprocess.PIPE)
    sys.stderr = io.TextIOWrapper(copier.stdin, line_buffering=True)
    trap_store()
    if "--broker" in sys.argv:
        trap_kafka()
    for change in os.environ.get("CHANGES", "").split():
        globals()[change]()
    main()
