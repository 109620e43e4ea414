"""What stops a command is told in one line, and `reset` deletes only what is the app's own."""

import signal
import socket

import pytest

from stream_app.errors import Unavailable
from tests.cluster import cooccur, eventually, free_port, refusal, succeeds, write_clicks
from tests.recount import counts_in, random_clicks, recount


def test_a_broker_that_is_not_there(tmp_path):
    port = free_port()
    worker = "worker", "--broker", f"127.0.0.1:{port}", "--app", "a", "--topic", "t", "--state", tmp_path / "state"
    worker += "--port", 0
    assert refusal(*worker) == f"cannot use Kafka at 127.0.0.1:{port}: Connection refused"
    with socket.create_server(("127.0.0.1", port)):
        assert "no answer in PLAINTEXT; is it a broker" in refusal(*worker)
    assert not (tmp_path / "state").exists()


def test_a_missing_topic_and_a_name_that_is_taken(app, kafka, tmp_path):
    worker = "worker", *app.where, "--port", 0, "--state", tmp_path / "state", "--topic"
    assert refusal(*worker, "typo") == f"there is no topic typo at {kafka.address}; create it, or check --topic"
    theirs = kafka.create(f"{app.name}-clicks")
    assert refusal(*worker, app.topic).startswith(f"--app {app.name} needs the topic name {theirs} for itself")
    assert refusal("reset", *app.where, "--yes") == f"there is no app {app.name} at {kafka.address}"
    assert {topic for topic in kafka.topics() if topic.startswith(app.name)} == {app.topic, theirs}


def test_a_wrong_first_backfill_is_redone_after_a_reset(app, kafka, tmp_path):
    # Users are placed by a random key, so it takes many to be sure of some in partition 0.
    wrong, live = random_clicks(1, 1000, users=100), random_clicks(2, 300)
    app.produce(live)
    succeeds("replay", write_clicks(tmp_path / "wrong.jsonl", wrong), *app.where, "--session-gap", "1m")
    other = "worker", *app.where, "--topic", app.topic, "--port", 0, "--state"
    assert refusal(*other, tmp_path / "other", "--session-gap", "30m").startswith(
        "this model was created with --session-gap 1m, and cannot change to 30m."
    )
    assert refusal(*other, tmp_path / "other", "--partitions", 2).startswith(
        f"{app.name} was created with --partitions 4, and cannot change to 2."
    )

    worker = app.worker()
    worker.settled()
    assert counts_in(worker.client) == recount(wrong + live, gap=60)
    assert refusal("reset", *app.where, "--yes").startswith(f"{app.name} still has workers (1); stop them first.")
    assert worker.stop(signal.SIGTERM) == 0

    def topics():
        return {topic for topic in kafka.topics() if topic.startswith(app.name)}

    def groups():
        return {group.group_id for group in kafka.admin.list_consumer_groups().result().valid}

    own = topics() - {app.topic}
    asked = cooccur("reset", *app.where, env={"COOCCUR_YES": "1"})
    assert asked.returncode == 1 and all(topic in asked.stderr for topic in own)
    assert topics() == {*own, app.topic} and app.name in groups()
    assert succeeds("reset", *app.where, "--yes").startswith(f"Deleted 7 topics and the group {app.name}.")
    eventually(lambda: topics() == {app.topic} and app.name not in groups())

    assert refusal(*other, worker.state).startswith(f"{worker.state} belongs to another model")
    again = app.worker()
    assert again.settled()["accepted"] == len(live)
    assert counts_in(again.client) == recount(live)

    # Records that the model needs are deleted behind its back: it stops rather than undercount.
    again.stop()
    succeeds("replay", tmp_path / "wrong.jsonl", *app.where)
    kafka.trim(f"{app.name}-clicks", 0, kafka.bounds(f"{app.name}-clicks", 0)[1])
    again.start()
    eventually(lambda: f"{app.name}-clicks[0] cannot go on: the topic has lost records" in again.health())
    with pytest.raises(Unavailable):
        again.status()
    assert "Traceback" not in again.log
