"""/healthz fails while a stage cannot go on, and says why."""

import pytest

from stream_app.errors import Unavailable
from tests.cluster import eventually
from tests.faults.launcher import Traps
from tests.recount import counts_in, random_clicks, recount


def test_a_full_disk_a_stuck_stage_and_a_dead_one(app, tmp_path):
    traps, clicks = Traps(tmp_path / "traps"), random_clicks(1, 900)
    worker = app.worker("--partitions", 1, **traps.launch("be_impatient"))
    worker.settled()
    assert worker.health() == ""

    traps.set("committed", "fill-disk")
    app.produce(clicks[:300])
    eventually(lambda: "cannot go on" in worker.health() and "File too large" in worker.health())
    with pytest.raises(Unavailable):
        worker.status()
    traps.release("committed")
    worker.settled()
    eventually(lambda: worker.health() == "")
    assert counts_in(worker.client) == recount(clicks[:300])
    assert 1 <= worker.log.count("File too large") <= 8 and "Traceback" not in worker.log

    traps.set("counted", "hang")
    app.produce(clicks[300:600])
    eventually(lambda: worker.health().startswith(f"{app.name}-pairs[0] has been on one batch for over"))
    assert worker.status()["lag"] > 0
    traps.release("counted")
    worker.settled()
    assert worker.health() == ""
    assert counts_in(worker.client) == recount(clicks[:600])

    traps.set("counted", "panic")
    app.produce(clicks[600:])
    eventually(lambda: worker.health() == f"the task of {app.name}-pairs[0] has died")
    eventually(lambda: "Panic" in worker.log)
