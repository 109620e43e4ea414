from prometheus_client.parser import text_string_to_metric_families

from stream_app.engine.shards import Flow
from stream_app.inputs.tally import Tally
from stream_app.timings import BOUNDS, Histogram
from stream_app.web import metrics


def scraped(site):
    reply = site.get("/metrics")
    assert reply.status == 200
    samples = (sample for family in text_string_to_metric_families(reply.body.decode()) for sample in family.samples)
    return {" ".join([sample.name, *sample.labels.values()]): sample.value for sample in samples}


def of_model(figures):
    return {name.removeprefix("cooccur_model_"): value for name, value in figures.items() if "_model_" in name}


def test_the_model_figures_are_those_of_status(site):
    site.post("/v1/clicks", [{"user": "ann", "item": "NA", "time": 1714557600}] * 2)
    figures = of_model(scraped(site))
    assert figures.pop("state_bytes") == site.get("/v1/status").json["state_bytes"] > 0
    assert {name: value for name, value in figures.items() if value} == {
        "accepted_clicks": 19,
        "rejected_records no_item": 2,
        "sessions": 10,
        "items": 5,
        "cooccurrences": 11,
        "newest_click_timestamp_seconds": 1714557600,
        "partitions": 1,
    }
    assert figures["lag_records"] == figures["stale_seconds"] == figures["rejected_records bad_time"] == 0


def test_commits_and_queries_are_timed(site):
    site.get("/v1/top", item="tea")
    before = scraped(site)
    site.fill([["a", "b"]])
    for _ in range(3):
        site.get("/v1/top", item="tea")
    grown = {name: value - before.get(name, 0) for name, value in scraped(site).items()}
    assert grown["cooccur_commit_seconds_count embedded"] == 1
    assert grown["cooccur_request_seconds_count 200 /v1/top"] == 3
    assert grown["cooccur_request_seconds_sum 200 /v1/top"] > 0


def test_what_callers_send_never_becomes_a_label(site):
    def call(text):
        site.get(f"/v1/{text}")
        site.get("/v1/sessions", user=text)
        site.get("/v1/top", item=text)
        site.post("/v1/clicks", [{"user": text, "item": text, "time": text}])

    call("first")
    scraped(site)
    before = scraped(site)
    call("second")
    assert scraped(site).keys() == before.keys()


def test_what_is_unknown_is_left_out(site, monkeypatch):
    monkeypatch.setattr(site.model, "flow", lambda: Flow(Tally(), lag=None, stale_seconds=42))
    figures = of_model(scraped(site))
    assert ("lag_records" in figures, figures["stale_seconds"], figures["sessions"]) == (False, 42, 10)

    site.model.trouble = "restoring"
    figures = scraped(site)
    assert (of_model(figures), figures["cooccur_ready"], figures["cooccur_answering"]) == ({}, 0, 0)
    assert figures["cooccur_commit_seconds_count embedded"] > 0


def test_a_scrape_does_not_wait_for_a_model_that_hangs(site, monkeypatch):
    assert scraped(site)["cooccur_answering"] == 1
    with site.model.stalled(), monkeypatch.context() as patched:
        patched.setattr(metrics, "_PATIENCE_SECONDS", 0.05)
        assert [of_model(scraped(site)) for _ in range(3)] == [{}] * 3
    assert scraped(site)["cooccur_answering"] == 1


def test_a_bucket_holds_its_own_bound():
    histogram = Histogram()
    for seconds in 0, 1, 1000:
        histogram.observe(("a",), seconds)
    [(labels, counts, total)] = histogram.read()
    assert (labels, total, counts[-1]) == (("a",), 1001, 3)
    assert counts[BOUNDS.index(1) - 1 : BOUNDS.index(1) + 1] == [1, 2]
