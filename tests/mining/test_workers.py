"""Every worker answers as an embedded model does."""

from stream_app.engine.mining_results import results_of
from stream_app.errors import CooccurError
from tests.cluster import succeeds
from tests.mining.partitioned import random_sessions


def outcome(source, name, parameters):
    try:
        reply = source.query(name, **parameters)
    except CooccurError as error:
        return str(error)
    return reply | {"results": results_of(reply)}


def test_two_workers_equal_one_partition(app, model_of):
    sessions = [*random_sessions(1, sessions=1500, items=40, longest=9), [f"rare {number}" for number in range(100)]]
    embedded, (hidden, about, *basket) = model_of(sessions), max(sessions[:-1], key=len)
    app.produce([(f"u{user}", item, 1_700_000_000) for user, items in enumerate(sessions) for item in items])
    workers = app.worker(), app.worker()
    for worker in workers:
        worker.settled(workers=2)
    for source in embedded, workers[0].client:
        source.query("hide", items=[hidden])
        source.query("catalog", entries=[{"item": about, "label": "A label"}])

    for name, parameters in [
        ("itemsets", {"min_support": 0.02}),  # by shares of the threshold
        ("itemsets", {"min_count": 2}),  # pooled
        ("itemsets", {"min_count": 1}),  # refused
        ("rules", {"min_count": 15, "min_confidence": 0.5, "prune": True}),
        ("rules", {"min_count": 15, "with": about, "k": 20, "sort": "lift"}),
        ("recommend", {"item": basket, "k": 30, "exclude": [about]}),
        ("recommend", {"item": ["unknown"]}),
    ]:
        expected = outcome(embedded, name, parameters)
        assert "min_count 2;" in expected if parameters.get("min_count") == 1 else expected["results"]
        assert [outcome(worker.client, name, parameters) for worker in workers] == [expected, expected]
    assert "A label" in succeeds("rules", "--url", workers[1].url, "--min-count", 15, "--with", about)
