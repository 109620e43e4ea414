"""Source topics as real clusters have them."""

import json
from itertools import count

from confluent_kafka.admin import NewPartitions

from tests.cluster import COMPACT_AT_ONCE, as_json, eventually, succeeds, write_clicks
from tests.recount import START, counts_in, random_clicks, recount

_seeds = count()


def new_clicks():
    return random_clicks(next(_seeds), 300, users=200, items=100)


def transact(producer, topic, clicks, end):
    producer.begin_transaction()
    for click in clicks:
        producer.produce(topic, as_json(click), key=click[0])
    assert producer.flush(60) == 0
    end()


def test_compressed_transactional_compacted_and_trimmed_topics(app, kafka):
    counted = []
    for codec in "gzip", "snappy", "lz4", "zstd":
        app.produce(clicks := new_clicks(), **{"compression.type": codec, "linger.ms": 100})
        counted += clicks

    trimmed = kafka.create(f"{app.name}.trimmed", 1)
    kafka.produce(trimmed, clicks := new_clicks(), **{"linger.ms": 100})
    kafka.trim(trimmed, 0, 123)  # In the middle of a producer's batch.
    counted += clicks[123:]

    transactional = kafka.create(f"{app.name}.transactional", 2)
    compacted = kafka.create(f"{app.name}.compacted", 1, **COMPACT_AT_ONCE, **{"cleanup.policy": "compact"})
    producer = kafka.producer(**{"transactional.id": app.name})
    producer.init_transactions()
    for _ in range(3):
        transact(producer, transactional, new_clicks(), producer.abort_transaction)
        transact(producer, transactional, clicks := new_clicks(), producer.commit_transaction)
        counted += clicks

    # Each user's last click survives, whole transactions vanish, and their markers are left as empty batches.
    last = [(f"kept{user}", "kept", START) for user in range(20)]
    transact(producer, compacted, [(user, "replaced", time) for user, _, time in last], producer.commit_transaction)
    transact(producer, compacted, new_clicks(), producer.abort_transaction)
    transact(producer, compacted, last, producer.commit_transaction)
    filler, cleanings = ("filler", "filler", START), set()

    def is_compacted():
        transact(producer, compacted, [filler], producer.commit_transaction)  # A write rolls the segment.
        records = kafka.records(compacted)
        cleanings.add(records[len(last)].offset())
        return b"replaced" not in records[0].value() and len(cleanings) > 2

    eventually(is_compacted, 200)
    counted += [*last, filler]

    worker = app.worker("--topic", f"{trimmed},{transactional}", "--topic", compacted)
    status = worker.settled()
    assert (status["rejected"], status["gaps"]) == ({}, [])
    assert counts_in(worker.client) == recount(counted)

    # An open transaction is lag, and counts once it commits.
    transact(producer, transactional, clicks := new_clicks(), lambda: None)
    assert worker.status()["lag"] > 0
    assert counts_in(worker.client) == recount(counted)
    producer.commit_transaction()
    counted += clicks

    kafka.admin.create_partitions([NewPartitions(app.topic, 5)])[app.topic].result()
    eventually(lambda: len(kafka.topics()[app.topic].partitions) == 5)
    app.produce(clicks := new_clicks())
    worker.settled()
    assert kafka.bounds(app.topic, 4)[1] > 0
    assert counts_in(worker.client) == recount(counted + clicks)
    assert " warning " not in worker.log and " error " not in worker.log, worker.log


def test_record_times_and_a_gap_that_replay_fills(new_app, kafka, tmp_path):
    app, clicks = new_app().create_topic(1), new_clicks()

    def produce(some):
        producer = kafka.producer()
        for user, item, time in some:
            producer.produce(app.topic, json.dumps({"user": user, "item": item}), timestamp=1000 * time)
        assert producer.flush(60) == 0

    produce(clicks[:100])
    worker = app.worker("--time", "@record")
    worker.settled()
    assert counts_in(worker.client) == recount(clicks[:100])

    worker.stop()
    produce(clicks[100:])
    kafka.trim(app.topic, 0, 250)
    told = (
        f"{app.topic}[0] dropped offsets 100 to 249 before they were read; replay the logs of that time to fill the gap"
    )
    assert worker.start().settled()["gaps"] == [told]
    assert worker.log.count(told) == 1
    assert counts_in(worker.client) == recount(clicks[:100] + clicks[250:])

    succeeds("replay", write_clicks(tmp_path / "log.jsonl", clicks), *app.where)
    worker.settled()
    assert counts_in(worker.client) == recount(clicks)
