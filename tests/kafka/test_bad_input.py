"""Whatever a topic holds costs bounded time and memory, and its neighbours are counted."""

import os
import re
import sys
import time
from pathlib import Path

from stream_app.settings import DEFAULT_MEMORY
from tests.cluster import eventually
from tests.recount import DAY, START, counts_in, random_clicks, recount

AVRO = b"\0\0\0\0\x07\x04u1\x04i1"
BAD = [
    ("tombstone", None),
    ("bad_encoding", b'{"user": "u\xff\xfe", "item": "a", "time": 1700000000}'),
    ("malformed", b'{"user": "u", "item": "a", "time": 1700000000, "x": ' + b"[" * 200_000 + b"]" * 200_000 + b"}"),
    ("malformed", AVRO),
    ("bad_encoding", b"\xff\xfe\x80"),
    ("id_too_long", ("u", "x" * 1_000_000, START)),
    ("future_time", ("u", "a", int(time.time()) + 2 * DAY)),
]


def peak_memory(worker):
    """In bytes. It may end the worker."""
    if sys.platform == "linux":  # Its ru_maxrss starts at the peak of the parent, which has run other tests.
        return 1024 * int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{worker.process.pid}/status").read_text())[1])
    worker.process.kill()
    return os.wait4(worker.process.pid, 0)[2].ru_maxrss


def test_bad_messages_are_counted_by_reason_and_a_million_clicks_of_one_user_are_left_out(new_app):
    app, clicks = new_app().create_topic(1), random_clicks(1, 700)
    app.produce([AVRO] * 10)
    worker = app.worker()
    assert worker.settled()["rejected"] == {"malformed": 10}
    assert f"rejected 10 of 10 from {app.topic}[0]. malformed: the messages look like Avro" in worker.log

    mixed = [*clicks]
    for number, (_, message) in enumerate(BAD):
        mixed.insert(100 * number + 50, message)
    app.produce(mixed, **{"message.max.bytes": 1_040_000})
    status = worker.settled()
    assert status["accepted"] == len(clicks)
    assert status["rejected"] == {
        "malformed": 12,
        "tombstone": 1,
        "bad_encoding": 2,
        "id_too_long": 1,
        "future_time": 1,
    }
    assert status["rejected_at"]["tombstone"] == [f"{app.topic}[0] offset 60"]
    assert counts_in(worker.client) == recount(clicks)

    crawl = (b'{"user":"crawler","item":"/page/%d","time":%d}' % (n, START + n * 7919 % 86_400) for n in range(10**6))
    app.produce(crawl, **{"queue.buffering.max.messages": 0})
    status = worker.settled()
    assert (status["accepted"], status["left_out"]) == (len(clicks) + 10**6, 1)
    assert counts_in(worker.client) == recount(clicks)
    assert "Traceback" not in worker.log and len(worker.log.splitlines()) < 10
    assert peak_memory(worker) < DEFAULT_MEMORY


def test_the_largest_legal_session_of_the_longest_urls(app):
    urls = [f"https://shop.example/{n:05}?".ljust(2048, "q") for n in range(10_000)]
    app.produce([("neighbour", "a", START), *(("collector", url, START) for url in urls), ("neighbour", "b", START)])
    worker = app.worker("--session-gap", "none")
    eventually(lambda: worker.client.query("status", pairs=False)["lag"] == 0, 240, lambda: worker.log)

    status = worker.status()
    assert (status["sessions"], status["pairs"], status["left_out"]) == (2, 10_000 * 9_999 // 2 + 1, 0)
    row = worker.client.query("top", item=urls[0], k=10_000)["results"]
    assert [(result["item"], result["count"]) for result in row] == [(url, 1) for url in urls[1:]]
    assert worker.client.query("pair", item="a", other="b")["count"] == 1
    assert peak_memory(worker) < DEFAULT_MEMORY
