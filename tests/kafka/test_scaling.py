"""What moves, what is read again, and what the internal topics hold."""

import asyncio
import os
import random
import re
import signal
import time
from types import SimpleNamespace

from stream_app.kafka.assignment import spread
from stream_app.kafka.log import Partition
from stream_app.kafka.node import LOST_PARTITION_SECONDS, Node
from stream_app.kafka.topics import Topics
from stream_app.settings import DEFAULT_MEMORY
from tests.cluster import eventually
from tests.faults.launcher import Traps
from tests.recount import counts_in, random_clicks, recount


def test_shares_are_even_and_only_what_must_move_does():
    rng = random.Random(1)
    for partitions in range(1, 20):
        held = spread({"first": set()}, partitions)
        for step in range(30):
            if len(held) > 1 and rng.random() < 0.45:
                del held[rng.choice(sorted(held))]
                shares = spread(held, partitions)
                assert all(shares[member] >= held[member] for member in held)
            else:
                shares = spread(held | {f"new{step}": set()}, partitions)
                assert all(shares[member] <= held[member] for member in held)
            sizes = [len(share) for share in shares.values()]
            assert max(sizes) - min(sizes) <= 1
            assert sorted(number for share in shares.values() for number in share) == list(range(partitions))
            held = shares


def test_a_partition_that_two_workers_claim_gets_one_owner():
    assert spread({"heir": {0, 1, 2, 3}, "woken": {0, 1}}, 4) in (
        {"heir": {0, 1}, "woken": {2, 3}},
        {"heir": {2, 3}, "woken": {0, 1}},
    )


def test_the_copy_of_a_lost_partition_is_deleted_after_a_while(tmp_path):
    node = Node(SimpleNamespace(state=tmp_path, topics=Topics("app")), DEFAULT_MEMORY, 10)
    node._running[Partition("app-pairs", 0)] = SimpleNamespace(done=lambda: False)
    for name, age in ("counts-0", 2), ("counts-1", 2), ("sessions-0", 2), ("sessions-1", 0.5), ("faust", 2):
        (tmp_path / name).mkdir()
        os.utime(tmp_path / name, 2 * (time.time() - age * LOST_PARTITION_SECONDS,))
    node._delete_lost_partitions()
    assert sorted(path.name for path in tmp_path.iterdir()) == ["counts-0", "faust", "sessions-1"]


def test_a_stopping_worker_takes_no_partition(tmp_path):
    node = Node(SimpleNamespace(state=tmp_path, topics=Topics("app")), DEFAULT_MEMORY, 10)
    asyncio.run(node.close())
    node.assign({Partition("app-pairs", 0)}, False)
    assert node.tasks == {}


def restored(worker):
    return sorted(re.findall(r"restoring \S+-(\w+\[\d\]) from its snapshot", worker.log))


def test_only_partitions_that_arrive_without_a_copy_are_downloaded(app, kafka):
    clicks = random_clicks(1, 3000, users=300, items=200)
    app.produce(clicks[:1000])
    first = app.worker()
    first.settled()
    tables = [(f"{app.name}-{table}", number) for table in ("clicks", "pairs") for number in range(4)]
    eventually(lambda: all(kafka.bounds(*partition)[0] > 0 for partition in tables))  # Trimmed, so each has a snapshot.
    openings = {path.name: {*path.glob("MANIFEST-*")} for path in first.state.glob("*-[0-9]")}

    second = app.worker("--memory", "500MB")  # It has one thread to fold with.
    second.settled(workers=2)
    assert restored(second) == ["clicks[2]", "clicks[3]", "pairs[2]", "pairs[3]"]
    for kept in "sessions-0", "sessions-1", "counts-0", "counts-1":
        assert {*(first.state / kept).glob("MANIFEST-*")} == openings[kept]  # RocksDB starts a new one when it opens.

    app.produce(clicks[1000:2000])
    second.settled()
    assert second.stop(signal.SIGTERM) == 0
    first.settled(workers=1)
    assert first.stop(signal.SIGTERM) == 0
    app.produce(clicks[2000:])
    downloads = restored(first)
    first.start().settled()
    assert restored(first) == downloads == []
    assert counts_in(first.client) == recount(clicks)


def test_commits_in_the_middle_of_a_rebalance_leave_no_ghost_in_the_group(new_app, kafka, tmp_path):
    def group():
        return kafka.admin.describe_consumer_groups([app.name])[app.name].result()

    app = new_app().create_topic(8)
    traps, clicks, patient = Traps(tmp_path / "traps"), random_clicks(3, 1000), ("--group-timeout", 60)
    committing, slow = app.worker(*patient, **traps.launch()), app.worker(*patient)
    committing.settled(workers=2)
    members = {member.member_id for member in group().members}
    traps.set("parsed", "hang")
    app.produce(clicks)
    eventually(lambda: traps.victim("parsed"))

    slow.process.send_signal(signal.SIGSTOP)  # It holds the rebalance open.
    app.worker(*patient)
    eventually(lambda: group().state.name == "PREPARING_REBALANCING")
    time.sleep(1.5)  # Three heartbeats, by which the first worker has asked to join again.
    traps.release("parsed")
    time.sleep(0.5)
    slow.process.send_signal(signal.SIGCONT)

    assert committing.settled(workers=3)["accepted"] == len(clicks)
    assert eventually(lambda: counts_in(committing.client)) == recount(clicks)
    after = group()
    assert (after.state.name, len(after.members)) == ("STABLE", 3)
    assert members < {member.member_id for member in after.members}


def test_internal_topics_follow_the_state_and_not_its_history(app, kafka):
    clicks, snapshot_bytes = random_clicks(2, 5000, users=300, items=100), 30_000
    worker = app.worker("--partitions", 1, "--snapshot-bytes", snapshot_bytes)
    for _ in range(12):
        app.produce(clicks)
        state_bytes = worker.settled()["state_bytes"]

    def held(suffix):
        return sum(len(record.value()) for record in kafka.records(f"{app.name}-{suffix}"))

    eventually(lambda: held("clicks") + held("pairs") <= 2 * snapshot_bytes)
    eventually(lambda: 0 < held("clicks-snapshots") + held("pairs-snapshots") < 2 * state_bytes)
    assert counts_in(worker.client) == recount(clicks)
    for suffix in "model", "clicks", "pairs", "clicks-snapshots", "pairs-snapshots", "clicks-positions":
        config = kafka.config(f"{app.name}-{suffix}")
        policy = "compact" if suffix.endswith("positions") else "delete"
        assert (config["retention.ms"], config["retention.bytes"], config["cleanup.policy"]) == ("-1", "-1", policy)
