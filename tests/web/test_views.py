import logging
from concurrent.futures import ThreadPoolExecutor

import pytest

from stream_app.engine.query import MAX_K
from stream_app.engine.recommend import MAX_BASKET
from stream_app.web import views
from stream_app.web.client import Client
from stream_app.web.views import MOST_HEAVY_QUERIES


def ranked(reply, field="count"):
    return [(result["item"], result[field]) for result in reply.json["results"]]


def test_top_ranks_cuts_and_filters(site):
    reply = site.get("/v1/top", item="tea")
    assert (reply.json["item"], reply.json["sessions"]) == ("tea", 7)
    assert ranked(reply, "probability") == [("milk", 5 / 7), ("cake", 3 / 7)]
    assert ranked(site.get("/v1/top", item=" cake ", by="lift", k=1), "lift") == [("jam", 2.5)]
    assert ranked(site.get("/v1/top", item="cake", by="lift", k=1, min_count=2)) == [("tea", 3)]
    assert site.get("/v1/top", item="unheard of").json == {"item": "unheard of", "sessions": 0, "results": []}


def test_pairs_items_and_status(site):
    best = site.get("/v1/pairs", k=1).json["results"]
    assert [(pair["item"], pair["other"], pair["count"]) for pair in best] == [("milk", "tea", 5)]
    assert site.get("/v1/pair", item="milk", other="tea").json["probability"] == 5 / 6
    assert ranked(site.get("/v1/items", q="A", k=3), "sessions") == [("tea", 7), ("cake", 4), ("jam", 1)]
    status = site.get("/v1/status").json
    assert [status[key] for key in ("sessions", "items", "pairs", "cooccurrences", "lag")] == [10, 5, 4, 11, 0]
    assert "pairs" not in site.get("/v1/status", pairs="false").json


@pytest.mark.parametrize(
    "item", ["https://a.example/p?id=7&x=a+b%20c#top", "чай 茶 🍵 \ufffd", "a\"b'c\\d", "007", "x" * 2048]
)
def test_an_item_travels_unchanged(start, item):
    site = start().fill([[item, "7"]])
    assert ranked(site.get("/v1/top", item=item)) == [("7", 1)]
    assert ranked(site.get("/v1/top", item="7")) == [(item, 1)]


def test_the_replies_used_last_are_kept_within_their_budget(site, monkeypatch):
    asked, ask = [], site.model.ask
    monkeypatch.setattr(site.model, "ask", lambda number, what: asked.append(what.top.item) or ask(number, what))
    monkeypatch.setattr(site.model, "epoch", lambda: "unchanged")
    monkeypatch.setattr(views, "_RECENT_BYTES", 600)  # room for two
    for item in "abacab":
        assert site.get("/v1/top", item=item).json["item"] == item
    assert asked == list("abcb")


def test_a_bad_parameter_is_refused_with_its_cause(site):
    causes = {
        "top": "missing parameter item",
        "top?item=": "item:",
        "top?item=tea&k=0": "k:",
        "top?item=tea&k=ten": "k:",
        f"top?item=tea&k={MAX_K + 1}": str(MAX_K),
        "top?item=tea&by=luck": "by must be one of count, probability",
        f"top?item=tea&min_count={10**30}": "min_count:",
        "top?item=tea&item=milk": "item is given twice",
        "top?item=tea&kk=3": "unknown parameter kk",
        "top?item=%ff": "UTF-8",
        "top?%ff=tea": "UTF-8",
        "pair?item=tea&other=tea": "two different items",
        "rules": "min_support",
        "rules?min_support=2": "min_support:",
        "rules?min_support=nan": "min_support:",
        "recommend?" + "&".join(f"item={number}" for number in range(MAX_BASKET + 1)): str(MAX_BASKET),
    }
    for query, cause in causes.items():
        reply = site.get(f"/v1/{query}")
        assert (reply.status, cause in reply.json["error"]) == (400, True), (query[:50], reply.json)


def test_a_bad_command_is_refused_and_changes_nothing(site):
    for body in b"", b"{", b"[]", b"\xff", b"[" * 100_000, {"items": "tea"}, {"items": ["tea", " "]}, {"item": ["tea"]}:
        assert site.post("/v1/hide", body).status == 400
    assert site.get("/v1/status").json["hidden"] == 0


def test_a_full_basket_of_long_urls_fits(site):
    basket = [f"https://shop.example/{'c' * 150}/{number}" for number in range(MAX_BASKET - 1)]
    assert site.get("/v1/recommend", item=[*basket, "tea"]).json["items"][-1] == "tea"


def test_a_url_s_encoding_is_checked_once(site, monkeypatch):
    checked = []
    monkeypatch.setattr(views, "_check_encoding", checked.append)
    assert site.get("/v1/recommend", item=[f"\ufffd{number}" for number in range(5)]).status == 200
    assert len(checked) == 1


def test_a_url_beyond_the_limit_is_refused(site):
    assert site.get("/v1/top", item="x" * (256 << 10)).status == 400


def test_a_large_reply_arrives_whole(start):
    items = [f"{number:02}" + "x" * 2000 for number in range(40)]
    reply = start().fill([items]).get("/v1/pairs", k=MAX_K)
    assert len(reply.body) == int(reply.headers["Content-Length"]) > 3_000_000
    assert len(reply.json["results"]) == 40 * 39 // 2


def test_unknown_paths_and_methods(site):
    for path in "/v1/nothing", "/table", "/router", "/dashboard/__init__.py", "/dashboard/../guard.py":
        assert site.get(path).status == 404
    reply = site.get("/v1/forget")
    assert (reply.status, reply.headers["Allow"], reply.json) == (405, "POST", {"error": "this view takes POST"})


def test_a_moving_partition_gives_503_and_no_part_of_an_answer(site):
    site.model.trouble = "partition 2 is restoring"
    replies = [site.get(path) for path in ("/v1/top?item=tea", "/v1/status", "/v1/export", "/readyz")]
    for reply in *replies, site.post("/v1/clicks", {"user": "u", "item": "i", "time": 1714557600}):
        assert (reply.status, reply.headers["Retry-After"], reply.json) == (503, "1", {"error": site.model.trouble})
    assert site.get("/healthz").status == 200


def test_heavy_queries_beyond_the_limit_are_refused_at_once(site):
    def mine():
        return site.get("/v1/itemsets", min_support=0.5)

    with ThreadPoolExecutor() as threads:
        with site.model.stalled():
            running = [threads.submit(mine) for _ in range(MOST_HEAVY_QUERIES)]
            assert all(site.model.held_up.acquire(timeout=30) for _ in running)
            refused = mine()
        assert [query.result().status for query in running] == [200] * MOST_HEAVY_QUERIES
    assert (refused.status, refused.headers["Retry-After"]) == (429, "1")
    assert mine().status == 200


def test_a_stream_reaches_the_client_whole(site):
    assert sum(page.frame()["count"].sum() for page in Client(site.url).pages("export")) == 2 * 11


def test_an_internal_error_is_logged_without_the_query(site, caplog, monkeypatch):
    monkeypatch.setattr(site.model, "ask", lambda *_: 1 / 0)
    with caplog.at_level(logging.INFO):
        reply = site.get("/v1/sessions", user="shopper-3")
    assert reply.status == 500
    assert "ZeroDivisionError" in caplog.text
    assert "shopper-3" not in caplog.text
    assert b"ZeroDivisionError" not in reply.body
