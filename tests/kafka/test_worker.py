"""Workers on a real broker, when nothing goes wrong with the machines."""

import signal

from tests.cluster import eventually, succeeds, write_clicks
from tests.recount import counts_in, random_clicks, recount


def test_live_clicks_equal_a_recount_across_a_kill_and_a_second_worker(app, tmp_path):
    clicks = random_clicks(1, 6000, users=300, items=200)
    app.produce(clicks[:2000])
    first = app.worker("--max-session-items", 12)
    first.settled()
    assert counts_in(first.client) == recount(clicks[:2000], max_items=12)

    app.produce(clicks[2000:4000])
    first.stop(signal.SIGKILL)
    first.start()
    second = app.worker()
    # A backfill that overlaps the live topic.
    succeeds("replay", write_clicks(tmp_path / "log.jsonl", clicks[3000:]), *app.where)
    for worker in first, second:
        assert worker.settled(workers=2)["accepted"] == 4000
        assert counts_in(worker.client) == recount(clicks, max_items=12)

    assert first.stop(signal.SIGTERM) == 0
    eventually(lambda: second.status()["workers"] == [second.url])
    assert counts_in(second.client) == recount(clicks, max_items=12)
    assert "Traceback" not in first.log + second.log
