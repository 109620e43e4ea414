"""Commands on a cluster: they hold by the time that they return, on every worker, and across a lost disk."""

import shutil
import signal

from stream_app.kafka.sample import sample_topic
from stream_app.kafka.topics import Topics
from tests.cluster import cooccur, eventually, succeeds, write_clicks
from tests.recount import DAY, START, counts_in, random_clicks, recount


def test_forget_and_a_window_equal_a_recount_and_move_through_a_backup(app, new_app, tmp_path):
    clicks = sorted(random_clicks(5, 4000, users=80, items=120, seconds=6 * DAY), key=lambda click: click[2] // DAY)
    rules = {"gap": 4 * 3600, "max_items": 6, "keep_days": 2, "forgotten": set()}
    flags = "--session-gap", "4h", "--max-session-items", 6, "--keep", "2d"
    workers = [app.worker(*flags), app.worker(*flags)]
    for step, end in enumerate(range(1100, 4401, 1100)):
        app.produce(clicks[end - 1100 : end] + clicks[:50])
        asked, other = workers[step % 2], workers[1 - step % 2]
        asked.settled(workers=2)
        user = clicks[end - 1][0]
        assert asked.client.query("sessions", user=user)["sessions"]
        succeeds("forget", user, "--url", asked.url)
        rules["forgotten"].add(user)
        assert counts_in(other.client) == recount(clicks[:end], **rules)
    assert workers[0].client.query("verify")["ok"]

    # One click moves the window of every partition.
    app.produce(last := [("late", "i1", clicks[-1][2] + DAY)])
    workers[0].settled()
    assert counts_in(workers[1].client) == (expected := recount(clicks + last, **rules))

    succeeds("backup", "--url", workers[1].url, "--out", tmp_path / "backup")
    app.close()
    moved = new_app().create_topic()
    succeeds("restore", tmp_path / "backup", *moved.where, "--partitions", 3)
    assert "exists" in cooccur("restore", tmp_path / "backup", *moved.where).stderr
    worker = moved.worker()
    assert worker.settled()["partitions"] == 3
    assert counts_in(worker.client) == expected
    succeeds("replay", write_clicks(tmp_path / "all.jsonl", clicks), "--url", worker.url)
    worker.settled()
    assert counts_in(worker.client) == expected


def test_hidden_items_and_the_catalog_reach_every_partition_and_forgotten_users_leave_none(app):
    items = [f"i{number}" for number in range(12)]
    app.produce(
        [("u", item, START) for item in items] + [("private-user", item, START) for item in ("private-item", "i1")]
    )
    first, second = app.worker(), app.worker()
    first.settled(workers=2)

    # Large enough to span records.
    first.client.query("hide", items=["i0", *(f"/sold-out/{number}" for number in range(60_000))])
    second.client.query("catalog", entries=[{"item": "i1", "label": "One", "category": "odd"}])
    first.client.query("forget", users=["private-user"])

    def check(worker):
        for item in items[2:]:
            reply = worker.client.query("top", item=item, k=20)
            assert {row["item"] for row in reply["results"]} == set(items) - {item, "i0"}
            assert reply["labels"] == {"i1": "One"}
            assert [row["item"] for row in worker.client.query("top", item=item, category="odd")["results"]] == ["i1"]

    check(first)
    check(second)
    internal = app.kafka.address, Topics(app.name).every, 10**6
    eventually(lambda: not any(b"private" in value for value in sample_topic(*internal).values))

    first.stop(signal.SIGTERM)
    second.stop(signal.SIGTERM)
    shutil.rmtree(first.state)
    assert first.start().settled(workers=1)["forgotten"] == 1
    check(first)
    first.stop()  # Else RocksDB could delete a file that is about to be read.
    assert not any(b"private" in file.read_bytes() for file in first.state.rglob("*") if file.is_file())
