"""A short run of what `scripts/chaos` runs long, and the proof that it can fail."""

import pytest

from tests.faults.chaos import Chaos, own_cluster, run
from tests.faults.launcher import COMMIT_STEPS, RESTORE_STEPS, SNAPSHOT_STEPS

# Every fault once. Traps are set several at a time, so that the workers' restarts overlap.
SHORT_RUN = [
    ("time_out_at", "keyed", "sent", "committed", "named"),
    ("kill_at", *COMMIT_STEPS),
    ("kill_at", *SNAPSHOT_STEPS, *RESTORE_STEPS),
    ("pause_at", "half-sent"),
    ("full_disk",),
    ("terminate",),
    ("come_and_go_during_a_restore",),
    ("foreign_directory",),
    ("stale_directory",),
    ("lose_a_broker",),
    ("damaged_directory",),
    ("lose_disks_and_offsets",),
]


@pytest.mark.timeout(1200)
def test_every_row_is_exact_after_every_fault(tmp_path, compiled):
    with own_cluster(tmp_path, 3) as (kafka, brokers), Chaos(kafka, brokers, tmp_path, seed=1) as chaos:
        for topic, described in kafka.topics().items():
            if topic.startswith(f"{chaos.app.name}-"):
                assert {len(partition.replicas) for partition in described.partitions.values()} == {3}
                assert topic.endswith("-model") or kafka.config(topic)["min.insync.replicas"] == "2"
        outcome = run(chaos, SHORT_RUN)
    assert (outcome.differing_rows, outcome.wrong) == (0, [])
    assert outcome.rows > 300 and all(outcome.answers.get(kind) for kind in (200, 503))
    assert all(map(chaos.traps.has_seen, ["large run", "message that spans records", "message that spans fetches"]))


def test_rows_differ_when_the_protocol_is_broken(kafka, tmp_path):
    with Chaos(kafka, [], tmp_path, seed=1, workers=1, changes="forget_what_was_sent") as chaos:
        outcome = run(chaos, [("kill_at", "committed")])
    print(f"{outcome.differing_rows} of {outcome.rows} rows differ", *outcome.wrong[:10], sep="\n")
    assert outcome.differing_rows > 0
