"""`replay` and `serve`, killed at each step and at random."""

import random
import signal
import threading
import time
from itertools import count

import pytest

from stream_app.core.clicks import SECOND, Clicks
from stream_app.engine.embedded import Embedded
from stream_app.engine.source import Local
from stream_app.errors import CooccurError, Unavailable
from stream_app.web.client import Client
from tests.cluster import Process, Server, eventually, succeeds, write_clicks
from tests.faults.launcher import EMBEDDED_STEPS, Traps
from tests.recount import START, counts_in, random_clicks, recount

CLICKS = random_clicks(1, 12_000, users=600, items=200)
CHUNKS = [CLICKS[start::6] for start in range(6)]


@pytest.fixture
def logs(tmp_path, compiled):
    (tmp_path / "logs").mkdir()
    return [write_clicks(tmp_path / "logs" / f"{number}.jsonl", chunk) for number, chunk in enumerate(CHUNKS)]


def replay(traps, *arguments):
    launch = traps.launch("replay_in_small_chunks")
    return Process([*launch["program"], "replay", *arguments], traps.directory / "replay.log", launch["env"]).start()


def counts_at(state):
    with Embedded.read(state) as model:
        return counts_in(Local(model))


def test_a_killed_replay_leaves_whole_chunks_and_a_rerun_completes_it(logs, tmp_path):
    traps, state = Traps(tmp_path / "traps"), tmp_path / "state"
    whole_chunks = [recount(click for chunk in CHUNKS[:done] for click in chunk) for done in range(len(CHUNKS) + 1)]
    kills = [("claimed", 0), ("before-write", 0), ("sessions-folded", 1), ("run-written", 4)]
    progress = []
    for step, skip in [*kills, ("before-write", 3), ("after-write", 4)]:
        traps.set(step, skip=skip)
        killed = replay(traps, *logs, "--state", state)
        assert killed.process.wait(120) == -signal.SIGKILL, killed.log
        if Embedded.settings_at(state):
            progress.append(whole_chunks.index(counts_at(state)))
    assert progress == sorted(progress) and (progress[0], progress[-1], len(progress)) == (1, 5, 4)
    succeeds("replay", *logs, "--state", state)
    assert counts_at(state) == whole_chunks[-1]


def test_a_killed_replay_to_kafka_is_completed_by_a_rerun(logs, app, tmp_path):
    traps = Traps(tmp_path / "traps")
    for step, skip in ("model-written", 0), ("topics-created", 0), ("keyed", 2):
        traps.set(step, skip=skip)
        killed = replay(traps, *logs, *app.where)
        assert killed.process.wait(120) == -signal.SIGKILL, killed.log
    worker = app.worker()
    succeeds("replay", *logs, *app.where)
    worker.settled()
    assert counts_in(worker.client) == recount(CLICKS)


class Poster(threading.Thread):
    """Posts numbered batches. Each is one session of `tick` and `tock`, and others of items that only it has."""

    def __init__(self, url):
        super().__init__(daemon=True)
        self.client, self.acknowledged, self.is_wanted, self.refusal = Client(url), [], True, ""

    @staticmethod
    def batch(number):
        own = [(f"{number}-{user}", f"{number}/{item}", START) for user in range(2) for item in range(30)]
        return [(f"{number}", "tick", START), (f"{number}", "tock", START), *own]

    def run(self):
        for number in count():
            if not self.is_wanted:
                return
            try:
                self.client.submit([Clicks.of((user, item, at * SECOND) for user, item, at in self.batch(number))])
                self.acknowledged.append(number)
            except CooccurError as error:
                self.refusal = str(error)
                time.sleep(0.05)

    def get_further(self, batches=10):
        goal = len(self.acknowledged) + batches
        eventually(lambda: len(self.acknowledged) >= goal, explain=lambda: self.refusal)

    def check(self, state):
        """Every acknowledged batch is there, and no batch is there in part."""
        acknowledged = set(self.acknowledged)
        with Embedded.read(state) as model:
            source = Local(model)
            ticks = source.query("pair", item="tick", other="tock")["count"]
            status = source.query("status")
            assert (status["sessions"], status["items"], status["pairs"]) == (
                3 * ticks,
                30 * ticks + 2,
                435 * ticks + 1,
            )
            for number in acknowledged:
                assert source.query("pair", item=f"{number}/0", other=f"{number}/29")["count"] == 2


def test_serve_loses_no_acknowledged_click_and_readers_see_whole_batches(tmp_path, compiled):
    traps, rng = Traps(tmp_path / "traps"), random.Random(1)
    server = Server("serve", tmp_path / "state", **traps.launch()).start()
    poster = Poster(server.url)
    poster.start()
    try:
        poster.get_further()
        for _ in range(25):
            poster.check(server.state)

        traps.set("sessions-folded", "fill-disk")
        eventually(lambda: traps.victim("sessions-folded"))
        for _ in range(3):
            with pytest.raises(Unavailable, match="File too large"):
                Client(server.url).submit([Clicks.of([("0", "tick", START * SECOND)])])
        assert eventually(server.status)["sessions"] >= 3 * len(poster.acknowledged)
        poster.check(server.state)
        traps.release("sessions-folded")

        for step in *EMBEDDED_STEPS, None:
            poster.get_further()
            if step:
                traps.set(step)
            else:
                time.sleep(rng.random() / 4)
                server.stop()
            assert server.process.wait(120) == -signal.SIGKILL
            poster.check(server.state)
            if step:
                server.start()
    finally:
        poster.is_wanted = False
        server.stop()
    assert "Traceback" not in server.log
